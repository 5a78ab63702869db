"""Runs, trials and curves as the JSON that the view draws. labextension/src/view/protocol.ts mirrors it."""

from __future__ import annotations

import math
from typing import Any
from weakref import WeakKeyDictionary

from ..manager import profiles
from ..manager.cluster_check import Check
from ..manager.jobs_list import Holding
from ..model.errors import ExpmanError
from ..model.state import RunState, TrialState
from ..model.status import LIVE, Cause, Status
from ..model.units import format_value
from ..parameters import grid
from ..store import rows, table
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot
from . import ranking, search_progress, seeds, summary
from .json_values import Json, wire


def runs(project: Project) -> Json:
    experiments = []
    for name in project.experiments():
        listed = [_listed(run) for run in project.runs(name)]
        ranked = [run for run in listed if run.get("best")]
        # Only runs with the latest one's objective can be compared with it.
        alike = [
            run for run in ranked if run["best"]["objective"] == ranked[-1]["best"]["objective"]
        ]
        best = min(alike, key=lambda run: run["best"]["rank"], default=None)
        experiments.append(
            {
                "name": name,
                "output_path": project.output_path(name) or f"{project.store.name}/{name}",
                "best": best and f"{best['best']['text']} ({best['id']}:{best['best']['trial']})",
                "runs": [
                    {**run, "best": run.get("best") and run["best"]["text"]} for run in listed
                ],
            }
        )
    return {"project": project.root.name, "experiments": experiments}


_bests: WeakKeyDictionary[RunState, Json | None] = WeakKeyDictionary()  # a state never changes


def _listed(run: RunFolder) -> Json:
    try:
        snapshot, objective = run.snapshot(), run.spec.objective
        if objective and snapshot.state not in _bests:
            ended = (n for n, trial in enumerate(snapshot.state.trials) if trial.result)
            best = ranking.best(objective, [rows.row(run, snapshot, number) for number in ended])
            score = best.score(objective) if best else None
            _bests[snapshot.state] = (
                None
                if best is None
                else {
                    "objective": objective,
                    "trial": best.number,
                    "rank": objective.loss(score or 0),
                    "text": f"{objective.label} {format_value(score)}",
                }
            )
        return {**_heading(run, snapshot), "best": _bests.get(snapshot.state)}
    except ExpmanError as error:
        return {"id": run.id, "experiment": run.experiment, "unreadable": str(error)}


def _heading(run: RunFolder, snapshot: Snapshot) -> Json:
    state = snapshot.state
    return {
        "id": run.id,
        "uid": run.spec.uid,
        "experiment": run.experiment,
        "created": run.spec.created,
        "status": state.status.value,
        "size": state.planned,
        "time_limit": _time_limit(snapshot),
        "counts": {status.value: count for status, count in summary.counts(state).items()},
        "refreshed_at": snapshot.refreshed.time,
    }


def _time_limit(snapshot: Snapshot) -> Json | None:
    state, launch = snapshot.state, snapshot.state.launch
    if not (state.live and launch and launch.max_time_s):
        return None
    return {
        "spent_s": max(0.0, state.spent_s(snapshot.refreshed.time)),
        "limit_s": launch.max_time_s,
        "alone": state.planned < len(state.trials) + state.to_draw,
    }


def run_table(run: RunFolder) -> Json:
    snapshot = run.snapshot()
    state, known = snapshot.state, rows.rows(run, snapshot)
    columns = table.columns(run.spec, known)
    logged = list(dict.fromkeys(name for r in known for name in r.logged))
    objective = run.spec.objective
    best = ranking.best(objective, known)
    downloaded, notes = run.downloaded(), run.notes()
    return {
        **_heading(run, snapshot),
        "plan": grid.describe(run.spec, state.launch),
        "note": run.spec.note,
        "cluster": state.launch.cluster if state.launch else "",
        "reason": summary.reason(snapshot),
        "problems": summary.problems(run, snapshot, known),
        "remarks": summary.remarks(known, 3),
        "cleaned": state.cleaned,
        "objective": objective and objective.metric,
        "statistic": objective.statistic if objective else "last",
        "objective_label": objective and objective.label,
        "best": best and best.number,
        "best_score": wire(best.score(objective)) if best and objective else None,
        "drawn": summary.worth_drawing(run.spec, known),
        "columns": [
            {
                "name": c.name,
                "kind": c.kind,
                "key": c.key,
                "swept": c.kind == "param" and c.key in run.spec.swept,
                "lower": ranking.is_better_low(c.key, objective),
            }
            for c in columns
        ],
        "metrics": logged,
        "trials": [
            {
                "number": r.number,
                "status": r.status.value,
                "progress": _fraction(r.progress),
                "elapsed_s": r.elapsed_s,
                "warned": bool(r.warnings),
                "download": _download(r.number, state.trials[r.number], downloaded, state.cleaned),
                "note": notes.get(r.number, ""),
                "values": [wire(column.values[r.number]) for column in columns],
                "extremes": [[*map(wire, r.logged.get(name, ())[1:])] for name in logged],
                **_where_true(columns, r.number, state.trials[r.number]),
            }
            for r in known
        ],
        "seeds": seeds.as_json(run.spec, state, known, columns, logged),
        "search": search_progress.as_json(run.spec, known, columns),
    }


def _where_true(columns: list[table.Column], number: int, trial: TrialState) -> Json:
    """Most rows have neither, and there can be 100,000 rows."""
    facts = {
        "lacks": [n for n, column in enumerate(columns) if number in column.absent],
        "pruned": trial.result and trial.result.cause == Cause.PRUNED,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _fraction(progress: list[float] | None) -> float | None:
    fraction = progress[0] / progress[1] if progress and progress[1] else math.nan
    return min(1.0, max(0.0, fraction)) if math.isfinite(fraction) else None


def _download(
    number: int, trial: TrialState, downloaded: set[tuple[int, int]], cleaned: bool
) -> str:
    if trial.current is None or trial.status in LIVE or trial.status is Status.DISCARDED:
        return "nothing"
    start, end = trial.current
    if end and not (end.output == "file" or end.checkpoint or "files" in end.sizes):
        return "nothing"
    if (number, start.attempt) in downloaded:
        return "done"
    return "gone" if cleaned else "available"


def jobs(holdings: list[Holding]) -> Json:
    shown = ("key", "project", "run", "status", "problem")
    return {
        "jobs": [
            {**{name: getattr(h, name) for name in shown}, "summary": summary.holding(h)}
            for h in holdings
        ]
    }


def clusters(project: Project) -> Json:
    def shown(settings: dict[str, Any]) -> Json:
        # The variables in `env` can be secrets, and the form has no use for them.
        return {
            k: v if isinstance(v, list) else str(v)
            for k, v in settings.items()
            if not isinstance(v, dict)
        }

    return {
        "file": str(profiles.file_for("", project.root)),
        "clusters": [
            {**c._asdict(), "file": str(c.file), "settings": shown(c.settings), "own": shown(c.own)}
            for c in profiles.clusters_of(project.root)
        ],
    }


def check(found: Check | None) -> Json:
    found = found or Check(running=False)
    return {**vars(found), "stages": [stage._asdict() for stage in found.stages]}
