"""Brings runs up to date: copies what is new, and asks each scheduler once."""

from __future__ import annotations

from collections.abc import Sequence

from ...log import logged
from ...model.errors import ExpmanError
from ...store import evaluations
from ...store.run_folder import RunFolder, Snapshot
from ...store.transport import Transport
from .. import kinds
from . import visits
from .visits import Depth, Visit


def refresh(
    run: RunFolder,
    *,
    ask_scheduler: bool = True,
    verify: bool = False,
    shared: bool = False,
    only_ended: bool = False,
    is_poll: bool = False,
) -> Snapshot:
    """Refresh one run. With `shared`, what the scheduler told another caller just now will do."""
    for scoring in evaluations.live(run, run.changes()):
        with logged(f"refresh {scoring.id}", ExpmanError):  # it shows there
            refresh(
                scoring,
                ask_scheduler=ask_scheduler,
                shared=shared,
                only_ended=only_ended,
                is_poll=is_poll,
            )
    return kinds.refreshed(run, Depth(ask_scheduler, verify, only_ended, is_poll), shared=shared)


def refresh_all(runs: Sequence[RunFolder], *, shared: bool = False) -> list[Visit]:
    """Refresh the runs that can still change. One's failure is noted, and holds up no other."""
    by_machine: dict[Transport, list[Visit]] = {}
    for run in runs:
        with logged(f"refresh {run.id}", ExpmanError):  # a listing shows it
            before = run.snapshot()
            if (kind := kinds.of(run, before.recorded)).may_change(before):
                visit = kind.visit(before, Depth())
                by_machine.setdefault(visit.transport, []).append(visit)
    for planned in by_machine.values():
        with visits.surveyed(planned, shared):
            for visit in planned:
                try:
                    visits.pay(visit)
                except ExpmanError as error:
                    visit.error = error
    return [visit for planned in by_machine.values() for visit in planned]


def raise_failures(done: list[Visit], others: Sequence[str] = ()) -> None:
    if errors := [*others, *(str(visit.error) for visit in done if visit.error)]:
        raise ExpmanError("\n".join(errors))
