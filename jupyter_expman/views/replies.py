"""Runs, trials and curves as the JSON that the view draws. labextension/src/view/protocol.ts mirrors it."""

from __future__ import annotations

import math
from typing import Any

from ..manager import profiles
from ..manager.checking import Check
from ..manager.monitor import Holding
from ..model.errors import ExpmanError
from ..model.spec import Scalar
from ..model.state import TrialState
from ..model.status import LIVE, Status
from ..search import grid
from ..store.logs import read_log
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot
from . import rows, summary, table
from .curves import Curves, thinned

Json = dict[str, Any]

_LOG_TAIL = 20_000
_EXACT_INTEGERS = 2**53


def wire(value: Scalar) -> Any:
    """JSON has no NaN or infinity, and JavaScript no large integer. Each travels as tagged text."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
    return (
        {"number": str(value)} if isinstance(value, int) and abs(value) > _EXACT_INTEGERS else value
    )


def runs(project: Project) -> Json:
    listed = []
    for run in project.runs():
        try:
            listed.append(_heading(run, run.snapshot()))
        except ExpmanError as error:
            listed.append({"id": run.id, "experiment": run.experiment, "unreadable": str(error)})
    return {"project": project.root.name, "runs": listed}


def _heading(run: RunFolder, snapshot: Snapshot) -> Json:
    state = snapshot.state
    return {
        "id": run.id,
        "uid": run.spec.uid,
        "experiment": run.experiment,
        "created": run.spec.created,
        "status": state.status.value,
        "size": run.spec.size,
        "counts": {status.value: count for status, count in summary.counts(state).items()},
        "refreshed_at": snapshot.refreshed.time,
    }


def run_table(run: RunFolder) -> Json:
    snapshot = run.snapshot()
    state, known = snapshot.state, rows.rows(run, snapshot)
    columns = table.columns(run.spec, known)
    objective = run.spec.objective
    best = rows.best(objective, known)
    downloaded = run.downloaded()
    return {
        **_heading(run, snapshot),
        "plan": grid.describe(run.spec),
        "note": run.spec.note,
        "cluster": state.launch.cluster if state.launch else "",
        "reason": summary.reason(snapshot),
        "problems": summary.problems(run, snapshot, known),
        "remarks": summary.remarks(known, 3),
        "cleaned": state.cleaned,
        "objective": objective and objective.metric,
        "best": best and best.number,
        "best_score": wire(best.score(objective)) if best and objective else None,
        "drawn": summary.worth_drawing(run.spec, known),
        "columns": [{"name": column.name, "kind": column.kind} for column in columns],
        "trials": [
            {
                "number": r.number,
                "status": r.status.value,
                "progress": _fraction(r.progress),
                "elapsed_s": r.elapsed_s,
                "warned": bool(r.warnings),
                "download": _download(r.number, state.trials[r.number], downloaded, state.cleaned),
                "values": [wire(column.values[r.number]) for column in columns],
            }
            for r in known
        ],
    }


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


def curves(run: RunFolder, trials: list[int]) -> Json:
    source = Curves(run, run.snapshot())
    lines = []
    for number, name, series in source.read(trials):
        chosen = thinned(series.value)
        lines.append(
            {
                "trial": number,
                "metric": name,
                "label": summary.label(run.spec, number),
                "steps": series.step[chosen].tolist(),
                "values": [wire(value) for value in series.value[chosen].tolist()],
            }
        )
    return {"curves": lines, "problem": source.problem}


def trial(run: RunFolder, number: int) -> Json:
    snapshot = run.snapshot()
    known, attempts = rows.row(run, snapshot, number), snapshot.state.trials[number].attempts
    start, end = attempts[-1] if attempts else (None, None)
    log = read_log(run, number, start.attempt) if start else ""
    return {
        "number": number,
        "label": summary.label(run.spec, number),
        "status": known.status.value,
        "reason": known.reason,
        "warnings": known.warnings,
        "error": end.error if end else "",
        "attempts": len(attempts),
        "host": start and start.host,
        "job_id": start and start.job_id,
        "log": as_on_screen(log[-_LOG_TAIL:]),
    }


def as_on_screen(log: str) -> str:
    """Keep only the last state of each line that a progress bar drew again and again."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))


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
