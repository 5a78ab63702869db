"""Submits a run's frozen function with other parameters. Nothing is unpickled, so it needs no kernel."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from ..freezing.freeze import Frozen
from ..grammar import values, words
from ..model.errors import ExpmanError, explaining, suggest
from ..model.manifest import Manifest
from ..model.spec import RunSpec
from ..search import grid, labels
from ..search.distributions import Distribution
from ..store import files
from ..store.code import Code
from ..store.project import Project
from ..store.run_folder import RunFolder
from . import budget, guards, launch, resume, submit
from .options import RunOptions, check


def as_typed(spec: RunSpec) -> dict[str, str]:
    """Return each parameter's values as the form shows them."""
    return {name: ",".join(map(labels.as_typed, given)) for name, given in spec.grid.items()}


def run_again(
    project: Project, run: RunFolder, typed: Mapping[str, str], changes: Mapping[str, Any]
) -> RunFolder:
    last, old = guards.launch_of(run, run.snapshot().state), run.spec
    code = Code(run.version_dir(last.version))
    manifest = code.manifest()
    typed = {name: text for name, text in typed.items() if text.strip()}
    _check_names(manifest, old, typed)
    ranked = {}
    if objective := old.objective:
        ranked = {
            "maximize"
            if objective.maximize
            else "minimize": f"{objective.metric}:{objective.statistic}"
        }
    kept = {"where": old.where, "prune": old.prune or None}
    options = check(RunOptions, {**last.options, **ranked, **kept, **changes})
    seed = options.seed_or_new()
    params = {name: _read(name, text, old) for name, text in typed.items()}
    is_bounded = options.max_trials or (old.is_search and options.max_time)
    strategy = (old.strategy if old.is_search else "random") if is_bounded else None
    sweep = grid.build(params, strategy, options.where)
    spec = submit.new_spec(project, run.experiment, old.function, sweep, seed, options)
    limit = budget.max_trials(spec, options)
    with explaining(f"run {run.id} again"):
        frozen = Frozen(
            manifest, code.function_file.read_bytes(), files.read(run.objects_file), code
        )
        planned = launch.plan(
            project,
            options,
            manifest,
            uid=spec.uid,
            chapter=1,
            trials=spec.size or limit,
            max_trials=limit,
            python=resume.interpreter(run, last, manifest),
            workdir=resume.workdir(run, manifest),
        )
    planned.warnings.extend(sweep.warnings)
    return submit.submit(project, submit.Prepared(run.experiment, spec, frozen, planned, options))


def _check_names(manifest: Manifest, old: RunSpec, typed: Mapping[str, str]) -> None:
    accepted = manifest.parameters
    for name in typed:
        if name == "trial" or not {name, "**"} & {*accepted, *old.grid, "seed"}:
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
    objects = {
        labels.as_typed(p): p
        for p in old.grid.get(name, [])
        if isinstance(p, dict) and not p.get("literal") and "draw" not in p
    }
    variables = {}
    for index, label in enumerate(sorted(objects, key=len, reverse=True)):
        text = text.replace(label, f"$object{index}")
        variables[f"object{index}"] = labels.Stored(objects[label])
    items = words.split_commas(text)
    if unknown := [item for item in items if item[:1] in ("<", "$") and item[1:] not in variables]:
        raise ExpmanError(
            f"In {name}, {unknown[0]} is none of this run's objects. A new one needs a notebook."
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
