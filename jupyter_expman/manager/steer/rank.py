"""Changes or sets a run's objectives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from ...model import events as ev
from ...model.errors import ExpmanError, explaining
from ...model.spec import Metrics, Objective, objectives_of
from ...model.state import RunState
from ...model.status import WITH_RESULT
from ...options.declarations import RunOptions, check
from ...store import changes, evaluations, rows, table_cache
from ...store.run_folder import RunFolder
from .. import kinds
from ..sync.refresh import refresh
from . import requests


def rank(run: RunFolder, maximize: Metrics, minimize: Metrics) -> None:
    """A live run's pruning and search follow, from its next trial on."""
    check(RunOptions, {"maximize": maximize, "minimize": minimize})
    if not (objectives := objectives_of(maximize, minimize)):
        raise ExpmanError("Name a metric to maximize or to minimize, or two.")
    _rank(run, objectives)


def as_submitted(run: RunFolder) -> bool:
    """Go back to the objectives of the run's own cell, and tell whether that changed them.

    A mistyped objective that `rank` has corrected stays corrected.
    """
    wanted = run.submitted.objectives
    known = rows.rows(run, snapshot := run.snapshot())
    if not wanted or wanted == snapshot.spec.objectives:
        return False
    if _unknown(wanted, known, snapshot.state):
        return False
    _rank(run, wanted)
    return True


def _rank(run: RunFolder, objectives: Sequence[Objective]) -> None:
    with explaining(f"rank {run.id}"):
        snapshot = run.snapshot()
        snapshot = refresh(run) if snapshot.state.live or snapshot.changes.evaluations else snapshot
        known, state = rows.rows(run, snapshot), snapshot.state
        (kind := kinds.of(run, state)).check("rank", state)
        if unknown := _unknown(objectives, known, state):
            raise ExpmanError(
                f"{run.id} has no metric {unknown} Nothing was changed."
                + "".join(
                    f" {one.id} is still evaluating this run. If it adds that metric, wait for it first."
                    for one in evaluations.live(run, snapshot.changes)
                )
            )
        ranked = ev.Ranked(objectives=[*map(asdict, objectives)], request=requests.new_name())
        if state.live and kind.has_jobs and kind.owns_jobs(state):
            requests.send(run, snapshot, ranked, until=lambda _: True)
        changes.write_ranking(run.path, ranked)
        table_cache.keep(run, run.snapshot())


def _unknown(objectives: Sequence[Objective], known: list[rows.Row], state: RunState) -> str:
    """Word an objective that no trial has. Until a trial has finished, more metrics may come."""
    if state.live and not any(r.status in WITH_RESULT for r in known):
        return ""
    names = dict.fromkeys(
        name for r in known for name, value in r.metrics.items() if isinstance(value, int | float)
    )
    return next((o.not_among(names) for o in objectives if o.metric not in names), "")
