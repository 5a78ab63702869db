"""The form that submits a run, as Run again fills and sends it. Extend starts from the same values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...manager import guards
from ...manager.launch import renamed_clusters, run_again, typed_values
from ...manager.launch.as_it_ran import as_it_ran
from ...model.errors import ExpmanError
from ...model.spec import SEED, Param, RunSpec, as_options, of_literal, original, parent_of
from ...model.state import RunState
from ...model.units import format_duration, plural
from ...options.declarations import RunOptions
from ...options.option import option_of
from ...parameters import grid, values
from ...store import rows
from ...store.project import Project
from ...store.run_folder import RunFolder
from ..new_run import line, size
from ..text import usage
from . import reply_types as rt
from . import requests as rq

OPTIONS = (
    *("experiment", "maximize", "minimize", "parse", "note"),
    *("strategy", "max_gpu_hours", "max_core_hours", "prune", "confirm", "where"),
    *(*run_again.RESOURCES, "max_memory", "retries", "trial_timeout", "keep_best"),
)
_FIELDS = ("mode", "cluster", "pool", "ranks", "max_trials", "max_time", "seed")
_JOINED_BY = {"maximize": ", ", "minimize": ", ", "parse": "\n"}
_MOST_TRIALS_ASKED = 20  # for the names of their metrics


def _text(name: str, value: object) -> str:
    if name in _JOINED_BY and isinstance(value, list):
        return _JOINED_BY[name].join(value)
    return "" if value is None else str(value)


def blank(project: Project, options: Mapping[str, Any], metrics: list[str]) -> rt.RunForm:
    return {
        "params": [],
        "takes_any": False,
        "mode": "batch-simultaneous",
        "cluster": "",
        "is_cluster_gone": False,
        "pool": None,
        "ranks": 1,
        "max_trials": None,
        "max_time": None,
        "strategy": "grid",
        "seed": "",
        "options": [(n, _text(n, options.get(n)), n in run_again.RESOURCES) for n in OPTIONS],
        "kept": [],
        "choices": {
            **{name: [*option_of(RunOptions, name).choices] for name in ("strategy", "prune")},
            "experiment": project.experiments(),
            "maximize": metrics,
            "minimize": metrics,
        },
        "remark": "",
    }


def with_seed(params: list[tuple[str, str, str | None]]) -> list[tuple[str, str, str | None]]:
    """Any code can be swept over seeds, also if it has no such parameter."""
    return params if any(name == SEED for name, _, _ in params) else [*params, (SEED, "", "")]


def _defaults(run: RunFolder) -> dict[str, str | None]:
    """Only its trials have seen a script's."""
    state = run.snapshot().state
    declared = run.manifest(guards.launch_of(run, state).version).parameters
    return {**state.seen_defaults, **declared}


def of_run(project: Project, request: rq.AboutRun) -> rt.RunForm:
    snapshot = (run := request.folder(project)).snapshot()
    launch, spec = guards.launch_of(run, state := snapshot.state), as_it_ran(snapshot)
    typed, defaults, carried = (
        run_again.as_typed(spec),
        _defaults(run),
        run_again.carried(spec, launch),
    )
    spelled = {name.replace("-", "_") for name in typed}
    names = [*typed, *(name for name in defaults if name not in {*spelled, "**"})]
    some = (rows.row(run, snapshot, n) for n in range(min(len(state.trials), _MOST_TRIALS_ASKED)))
    metrics = [n for row in some for n, value in row.metrics.items() if not isinstance(value, str)]
    shown = {"experiment": run.experiment, "strategy": spec.strategy if spec.is_search else None}
    cluster = renamed_clusters.name_now(project.root, launch)
    return {
        **blank(project, carried | shown, [*dict.fromkeys(metrics)]),
        "params": with_seed(
            [(n, typed.get(n, ""), defaults.get(n.replace("-", "_"), "")) for n in names]
        ),
        "takes_any": "**" in defaults,
        # A run in the notebook is sequential by default, which is no wish to stay so on a cluster.
        "mode": "batch-sequential" if launch.mode == "batch-sequential" else "batch-simultaneous",
        "cluster": cluster or launch.cluster,
        "is_cluster_gone": cluster is None,
        "pool": state.scaled_to or launch.pool,
        "ranks": launch.ranks,
        "max_trials": launch.options.get("max_trials") if spec.is_search else None,
        "max_time": format_duration(launch.max_time_s) if launch.max_time_s else None,
        "strategy": spec.strategy,
        "seed": str(spec.seed),
        "kept": _kept(spec, carried),
        "remark": _remark(spec, state),
    }


def _remark(spec: RunSpec, state: RunState) -> str:
    """Say how Run again differs from what the run has done."""
    added = state.added - sum(original(trial.drawn) is not None for trial in state.trials)
    if spec.is_search and added > 0:
        return f"This is the search as it was submitted, without the {plural(added, 'trial')} that Extend added."
    if any(parent_of(trial.drawn) for trial in state.trials):
        return "Every trial trains from the start, also those that continued from a checkpoint."
    return ""


def _kept(spec: RunSpec, carried: dict[str, Any]) -> list[tuple[str, str]]:
    texts = {
        **{n: _text(n, value) for n, value in carried.items() if n not in (*OPTIONS, *_FIELDS)},
        "only_if": "\n".join(f"{name}: {test}" for name, test in spec.only_if.items()),
        "start_from": ", ".join(spec.start_from),
        "resources": "\n".join(usage.rules(carried.get("resources") or {})),
        "env": ", ".join(carried.get("env") or ()),  # their values can be secrets
        "capture": "" if spec.capture else "off",
        "setup": "the same function" * bool(spec.setup),
    }
    return [(name, text) for name, text in texts.items() if text]


def options_in(request: rq.Filled, before: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a form gives. One that it has emptied is None."""
    left_out = {"max_time", "pool", "ranks"} - request.model_fields_set
    given = request.model_dump(include={*_FIELDS} - left_out)
    for name, text in request.options.items():
        if name not in OPTIONS:
            raise rq.BadRequestError(f"options can have {', '.join(OPTIONS)}, not {name!r}.")
        if name not in _JOINED_BY:
            given[name] = text.strip() or None
        elif text.strip() != _text(name, before.get(name)).strip():  # a name may have a comma
            parts = text.split(_JOINED_BY[name][0])
            given[name] = [part.strip() for part in parts if part.strip()] or None
    return given


def _changes(run: RunFolder, request: rq.Again) -> dict[str, Any]:
    snapshot = run.snapshot()
    return options_in(
        request, as_options(snapshot.spec.objectives) | {"parse": snapshot.spec.parse}
    )


def again(project: Project, request: rq.Again) -> rt.Submitted:
    earlier = request.folder(project)
    run = run_again.run_again(project, earlier, request.params, _changes(earlier, request))
    return {"id": run.id, "message": submitted(run)}


def submitted(run: RunFolder) -> str:
    return f"Submitted {run.id}: {grid.describe(run.submitted, run.snapshot().state.launch)}."


def _doubts(run: RunFolder, typed: Mapping[str, str]) -> list[str]:
    spec, defaults = run.snapshot().spec, _defaults(run)

    def known(name: str) -> list[Param]:
        default = defaults.get(name.replace("-", "_")) or "0" * (name == SEED)
        return spec.values(name) or ([of_literal(default)] if default else [])

    return [*filter(None, (typed_values.doubt(n, text, known(n)) for n, text in typed.items()))]


def added_values(run: RunFolder, typed: Mapping[str, str]) -> dict[str, list[Any]]:
    """Read the fields of Extend. Nothing is pickled."""
    typed = {name: text for name, text in typed.items() if text.strip()}
    for name, text in typed.items():
        typed_values.check_commas(name, text)
    for doubt in _doubts(run, typed):
        raise ExpmanError(doubt)
    return values.parse_params([f"{name}={text}" for name, text in typed.items()], None)


def plan(project: Project, request: rq.Again) -> rt.Plan:
    run = request.folder(project)
    draft = run_again.draft(project, run, request.params, _changes(run, request))
    trials, jobs = size.describe(project.root, draft.spec, draft.options)
    plain = {name: text for name, text in request.params.items() if "<" not in text}
    manifest = run.manifest(guards.launch_of(run, run.snapshot().state).version)
    text, about = line.of_frozen(manifest, draft, request.params)
    warnings = _doubts(run, plain) or draft.sweep.warnings
    return {"trials": trials, "jobs": jobs, "warnings": warnings, "line": text, "about_line": about}
