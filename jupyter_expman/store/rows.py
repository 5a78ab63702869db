"""What is known of each trial, as of the last refresh."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from .. import files
from ..model.spec import Drawn, Objective, RunSpec, Scalar, Suggestions, with_notes
from ..model.standings import Standings, is_ranked
from ..model.state import RunState, TrialState
from ..model.status import Status
from . import saved_paths
from .layout import Layout
from .run_folder import RunFolder, Snapshot


@dataclass
class Row:
    number: int
    status: Status
    reason: str = ""
    logged: dict[str, list[float]] = field(default_factory=dict)  # last, min, max
    returned: dict[str, Scalar] = field(default_factory=dict)
    info: dict[str, Scalar] = field(default_factory=dict)
    progress: list[float] | None = None
    warnings: list[str] = field(default_factory=list)
    version: int | None = None  # of its code, its data and its packages together
    elapsed_s: float | None = None
    reads_should_stop: bool = False
    is_ranked: bool = True
    drawn: Drawn | None = None
    suggested: Suggestions = field(default_factory=dict)  # by an attempt that has not ended

    @property
    def metrics(self) -> dict[str, Scalar]:
        """Each metric's last value. A returned scalar wins."""
        return {**{name: values[0] for name, values in self.logged.items()}, **self.returned}

    @property
    def fraction(self) -> float | None:
        """How far `trial.progress` has come, from 0 to 1."""
        done, whole = self.progress or (0, 0)
        share = done / whole if whole else math.nan
        return min(1.0, max(0.0, share)) if math.isfinite(share) else None

    def score(self, objective: Objective) -> float | None:
        return objective.score(self.logged, self.returned) if self.is_ranked else None


def rows(run: RunFolder, snapshot: Snapshot) -> list[Row]:
    return [row(run, snapshot, number) for number in range(len(snapshot.state.trials))]


def standings(spec: RunSpec, state: RunState, known: Iterable[Row]) -> Standings:
    objectives = spec.objectives
    return Standings(spec, state, {r.number: [r.score(o) for o in objectives] for r in known})


def row(run: RunFolder, snapshot: Snapshot, number: int) -> Row:
    trial = snapshot.state.trials[number]
    if trial.current is None or trial.status is Status.DISCARDED:
        return Row(number, trial.status, trial.reason, drawn=trial.drawn)
    start, end = trial.current
    if end:
        known = Row(
            number,
            trial.status,
            trial.reason,
            end.metrics,
            end.returned,
            end.info,
            end.progress,
            end.warnings
            + [
                f"Several trials write {path}, so they may corrupt or overwrite each other's file. "
                "Write it in trial.dir. "
                "For a script or a command, use a path that contains {trial.dir} or {trial.number}."
                for path in (() if end.has_own_files else end.wrote)  # so, before format 3
                if len(snapshot.state.writers.get(path, ())) > 1
            ],
        )
    else:
        path = run.attempt_file(number, start.attempt, "metrics")
        so_far = _so_far(run.path, run.submitted.uid, number, start.attempt, files.size_of(path))
        known = Row(**{**vars(so_far), "status": trial.status})
        known.reason = trial.reason or _pending_request(trial, known)
    for cell in snapshot.changes.of_trial(number, start.attempt) if trial.result else ():
        known.returned = {**known.returned, **cell.values}
        known.warnings = [*known.warnings, *filter(None, [cell.error])]
    if failed := trial.given_up:
        why = failed.reason or f"It was {failed.status}."
        text = f"It ran again and gave no result, so this is its earlier result. {why}"
        known.warnings = [*known.warnings, text]
    cells = (*known.returned.values(), *known.info.values())
    if str in map(type, cells) and snapshot.state.was_cleaned(number):
        known.returned, known.info = (
            saved_paths.relocated(dict(cells), number, lambda: run.kept.trial_dir(number))
            for cells in (known.returned, known.info)
        )
    known.is_ranked = not end or is_ranked(run.submitted, end)
    known.version, known.drawn = snapshot.state.conditions.mark(start, start.version), trial.drawn
    if text := snapshot.state.conditions.warning(start, snapshot.state.launch):
        known.warnings = [*known.warnings, text]
    if known.suggested:
        known.drawn = with_notes(trial.drawn, suggested=known.suggested)
    known.elapsed_s = _elapsed_s(trial, snapshot)
    if trial.status is Status.QUEUED and trial.reason:
        known.reason = f"It will run again. {trial.reason}"
    return known


@lru_cache(maxsize=4096)
def _so_far(run_path: Path, uid: str, number: int, attempt: int, size: int) -> Row:
    """Read an attempt that has no exit record. `uid` and `size` serve to renew the cache."""
    from ..metrics.reader import read_history

    history = read_history(Layout(run_path), number, attempt)
    return Row(
        number,
        Status.RUNNING,
        logged=history.summary(),
        returned=history.stated,
        info=history.info,
        progress=history.progress,
        warnings=history.warnings,
        reads_should_stop=history.reads_should_stop,
        suggested=history.suggested,
    )


def _pending_request(trial: TrialState, known: Row) -> str:
    if trial.asked == "stop" and not known.reads_should_stop:
        return "Asked to stop. As of the last refresh, the function had not read trial.should_stop. If it keeps running, Cancel ends it at once."
    return f"Asked to {trial.asked}." if trial.asked else ""


def _elapsed_s(trial: TrialState, snapshot: Snapshot) -> float:
    counted = trial.counted
    total = sum(end.time - start.time for start, end in counted if end)
    if trial.status is Status.RUNNING:
        total += (snapshot.refreshed.time or time.time()) - counted[-1].start.time
    return max(0.0, total)
