"""Changes or sets a run's objectives."""

from __future__ import annotations

from dataclasses import asdict

from ..model import events as ev
from ..model.errors import ExpmanError, explaining
from ..model.spec import Objective, objectives_of
from ..model.status import WITH_RESULT
from ..store import changes, evaluations, rows, table_cache
from ..store.run_folder import RunFolder
from . import control, guards
from .options import RunOptions, check
from .refresh import refresh


def rank(run: RunFolder, maximize: str | None, minimize: str | None) -> None:
    """A live run's pruning and search follow, from its next trial on."""
    check(RunOptions, {"maximize": maximize, "minimize": minimize})
    if not (objectives := objectives_of(maximize, minimize)):
        raise ExpmanError("Name a metric to maximize or to minimize, or one of each.")
    with explaining(f"rank {run.id}"):
        snapshot = run.snapshot()
        snapshot = refresh(run) if snapshot.state.live or snapshot.changes.evaluations else snapshot
        known, state = rows.rows(run, snapshot), snapshot.state
        # Until a trial has finished, more metrics may come.
        if not state.live or any(r.status in WITH_RESULT for r in known):
            for objective in objectives:
                _check_known(run, objective, known, snapshot.changes)
        # The driver of an earlier release would not know the request.
        if state.live and (launch := guards.launch_of(run, state)).per_job:
            request = ev.Ranked(
                objectives=[asdict(o) for o in objectives], request=control.request_name()
            )
            guards.own_folder(run, state).send_request(launch.chapter, request)
        changes.write_objectives(run.path, objectives)
        table_cache.keep(run, run.snapshot())


def _check_known(
    run: RunFolder, objective: Objective, known: list[rows.Row], changed: changes.Changes
) -> None:
    names = dict.fromkeys(
        name for r in known for name, value in r.metrics.items() if isinstance(value, int | float)
    )
    if objective.metric not in names:
        raise ExpmanError(
            f"{run.id} has no metric {objective.not_among(names)} Nothing was changed."
            + "".join(
                f" {one.id} is still evaluating this run. If it adds that metric, wait for it first."
                for one in evaluations.live(run, changed)
            )
        )
