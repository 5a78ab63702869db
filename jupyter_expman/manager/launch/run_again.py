"""Submits a run's frozen function with other parameters. Nothing is unpickled, so it needs no kernel."""

from __future__ import annotations

import ast
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ... import files
from ...freezing.capture.freeze import Frozen
from ...model import events as ev
from ...model.errors import ExpmanError, explaining, suggest
from ...model.manifest import Manifest
from ...model.names import check_experiment
from ...model.spec import RunSpec, as_options, is_distribution, shares_trials
from ...options.declarations import NO_PRUNING, RunOptions, check
from ...parameters import grid, labels, values, words
from ...parameters.distributions import Distribution
from ...parameters.tables.sheet import EMPTY, Callee, Sheet
from ...store.frozen_code import Code
from ...store.project import Project
from ...store.run_folder import RunFolder
from .. import guards, kinds
from . import launch, renamed_clusters, resume, start_from, submit
from .as_it_ran import as_it_ran
from .typed_values import check_commas

_BY_ROW = "<by row: "
_LABEL_LENGTH = 50
# These suit one cluster, so a run on another takes that profile's own.
RESOURCES = ("cores", "memory", "gpus", "per_job", "walltime", "queue", "account")


class Draft(NamedTuple):
    """The new run, as far as it is known without its cluster."""

    experiment: str
    spec: RunSpec
    sweep: grid.Sweep
    options: RunOptions


def as_typed(spec: RunSpec) -> dict[str, str]:
    """Return each parameter's values as the form shows them."""
    names = {**spec.grid, **spec.added}
    typed = {name: ",".join(map(labels.as_typed, spec.values(name))) for name in names}
    return typed | {name: _column_label(cells) for name, cells in _columns(spec).items()}


def _columns(spec: RunSpec) -> dict[str, list[Any]]:
    """Return the cells of each parameter that a table varies."""
    return {
        name: [
            EMPTY if (place := row[column]) is None else labels.Stored(values[place])
            for row in spec.rows or ()
        ]
        for column, (name, values) in enumerate(spec.grid.items())
        if spec.strategy == "table" and name in spec.swept
    }


def _column_label(cells: list[Any]) -> str:
    """It differs whenever the columns do, as a comparison of runs goes by it."""
    text = ", ".join("default" if cell is EMPTY else labels.as_typed(cell.param) for cell in cells)
    if len(text) > _LABEL_LENGTH:
        text = f"{text[:_LABEL_LENGTH]}… #{zlib.crc32(text.encode(errors='replace')):08x}"
    return f"{_BY_ROW}{text}>"


def _params(
    old: RunSpec, grown: RunSpec, id: str, typed: Mapping[str, str]
) -> dict[str, Any] | grid.Crossed:
    """A table's columns that are left as they are keep their rows. Other values are crossed with those."""
    columns = _columns(old)
    kept = {n: c for n, c in columns.items() if typed.get(n, "").strip() == _column_label(c)}
    params = {name: _read(name, text, grown) for name, text in typed.items() if name not in kept}
    if not kept:
        return params
    sheet = Sheet(id, kept, [f"trial {number}" for number in range(old.size)])
    return grid.Crossed(sheet if len(kept) == len(columns) else sheet.without_repeats(), params)


def carried(old: RunSpec, last: ev.Launched) -> dict[str, Any]:
    """Return the options that a new run takes over, unless they are changed."""
    kept = {
        # In a sequential mode, `pool` may have stood for the ranks.
        **(
            {"pool": None, "ranks": last.ranks}
            if shares_trials(last.mode) and last.ranks > 1
            else {}
        ),
        "where": old.where,
        "only_if": old.only_if,
        "start_from": old.start_from,
        "prune": old.prune or (NO_PRUNING if last.budget and old.is_search else None),
        "parse": old.parse,
        "capture": old.capture,
    }
    return {**last.options, **as_options(old.objectives), **kept}


def draft(
    project: Project, run: RunFolder, typed: Mapping[str, str], changes: Mapping[str, Any]
) -> Draft:
    snapshot = run.snapshot()
    kinds.of(run, state := snapshot.state).check("repeat", state)
    last, old = guards.launch_of(run, state), as_it_ran(snapshot)
    manifest = run.manifest(last.version)
    typed = {name: text for name, text in typed.items() if text.strip()}
    _check_names(manifest, snapshot.spec, typed)
    kept = carried(old, last)
    cluster = renamed_clusters.name_now(project.root, last) or last.cluster
    if changes.get("cluster", cluster) != cluster:
        kept = {name: value for name, value in kept.items() if name not in RESOURCES}
    elif cluster != last.cluster:
        kept["cluster"] = cluster
    kept["only_if"] = {name: test for name, test in old.only_if.items() if name in typed}
    options = check(RunOptions, {**kept, **changes})
    experiment = check_experiment(options.experiment or run.experiment)
    params = _params(old, snapshot.spec, run.id, typed)
    strategy = options.strategy or _strategy(old, params, options)
    callee = Callee.frozen(manifest.name, manifest.parameters)
    sweep = grid.build(params, strategy, options.where, callee, only_if=options.only_if)
    sweep.check_gaps(manifest.name, manifest.parameters)
    spec = submit.new_spec(project, experiment, old.function, sweep, options.seed_or_new(), options)
    nested = [name for name in old.nested if name in sweep.grid]
    spec = replace(spec, setup=old.setup, nested=nested, suggests=old.suggests)
    return Draft(experiment, spec, sweep, options)


def run_again(
    project: Project, run: RunFolder, typed: Mapping[str, str], changes: Mapping[str, Any]
) -> RunFolder:
    experiment, spec, sweep, options = draft(project, run, typed, changes)
    last = guards.launch_of(run, run.snapshot().state)
    code = Code(run.version_dir(last.version))
    manifest = code.manifest()
    starts = options.start_from if spec.is_search else []  # the form cannot take them away
    spec, doubts = start_from.applied(project, spec, starts, manifest)
    limit = launch.max_trials(spec, options)
    with explaining(f"run {run.id} again"):
        frozen = Frozen(
            manifest, code.function_file.read_bytes(), files.read(run.objects_file), code
        )
        planned = launch.plan(
            project,
            options,
            manifest,
            spec,
            chapter=1,
            trials=spec.size or limit,
            max_trials=limit,
            python=resume.interpreter(run, last, manifest),
            workdir=resume.workdir(run, manifest),
        )
    planned.warnings.extend([*sweep.warnings, *doubts])
    return submit.submit(project, submit.Prepared(experiment, spec, frozen, planned, options, run))


def _strategy(
    old: RunSpec, params: dict[str, Any] | grid.Crossed, options: RunOptions
) -> str | None:
    """Where none is chosen, a number to draw makes a search, which is of the earlier kind."""
    if isinstance(params, grid.Crossed):
        return None
    has_ranges = any(isinstance(v, Distribution) for given in params.values() for v in given)
    has_limit = options.max_time or options.has_budget
    if options.max_trials or has_ranges or (old.is_search and has_limit):
        is_bayes = has_ranges and options.has_budget and options.objectives()
        return old.strategy if old.is_search else "bayes" if is_bayes else "random"
    return None


def _check_names(manifest: Manifest, old: RunSpec, typed: Mapping[str, str]) -> None:
    accepted = manifest.parameters
    for name in typed:
        if name == "trial" or not {name, "**"} & {*accepted, *old.names, "seed"}:
            raise ExpmanError(
                f"{manifest.name} has no parameter {name!r}.{suggest(name, accepted)}"
            )
    given = {name.replace("-", "_") for name in typed}
    if missing := [
        name for name, default in accepted.items() if default is None and name not in given
    ]:
        raise ExpmanError(f"{manifest.name} still needs {', '.join(missing)}. Give it a value.")


def _read(name: str, text: str, old: RunSpec) -> list[Any]:
    """A label in angle brackets stands for the earlier run's object, which stays pickled."""
    if _BY_ROW in text:
        raise ExpmanError(
            f"The rows of {name} cannot be edited here. Leave them as they were, or replace them with values to sweep."
        )
    objects = {
        labels.as_typed(p): p
        for p in old.values(name)
        if isinstance(p, dict) and not p.get("literal") and not is_distribution(p)
    }
    variables = {}
    for index, label in enumerate(sorted(objects, key=len, reverse=True)):
        text = text.replace(label, f"$object{index}")
        variables[f"object{index}"] = labels.Stored(objects[label])
    items = words.split_commas(text)
    check_commas(name, text)
    if unknown := [item for item in items if item[:1] in ("<", "$") and item[1:] not in variables]:
        raise ExpmanError(
            f"In {name}, {unknown[0]} is not an object of this run. To pass a new object, submit from a notebook."
        )
    return [
        _stored(name, value) for value in values.parse_params([f"{name}={text}"], variables)[name]
    ]


def _stored(name: str, value: Any) -> Any:
    if isinstance(value, labels.Stored | Distribution | bool | int | float | str | None):
        return value
    try:
        ast.literal_eval(repr(value))
    except ValueError:
        raise ExpmanError(
            f"In {name}, {value!r} cannot be given here. Give it from a notebook."
        ) from None
    return labels.Stored({"show": repr(value), "literal": True})
