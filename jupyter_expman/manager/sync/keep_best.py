"""`cleanup(keep_best=…)`: brings the best settings home, and deletes the downloads of the others."""

from __future__ import annotations

from typing import NamedTuple

from ...model import thinned
from ...model.errors import ExpmanError
from ...model.status import Status
from ...model.units import first_few, format_size, plural
from ...store import evaluations, rows, table_cache, thinning
from ...store.job_folder import JobFolder
from ...store.run_folder import RunFolder, Snapshot
from .. import guards
from . import download
from .refresh import refresh


class Thinned(NamedTuple):
    taken: list[int]  # the trials, by this call
    kept: list[int]
    freed: int  # bytes of downloads


def _checked(run: RunFolder, keep_best: int) -> tuple[Snapshot, list[int]]:
    """Return the run as it is now, and the trials that can go."""
    snapshot = refresh(run)
    thinned.check(snapshot.spec, keep_best)
    guards.check_ended(run, snapshot, "cleaned up")
    if scoring := evaluations.live(run, snapshot.changes):
        raise ExpmanError(
            f"{scoring[0].id} is still evaluating {run.id}, and needs the outputs that keep_best would delete. "
            "Wait for that run, or cancel it."
        )
    if isinstance(run.kept, JobFolder) and not run.owns(run.kept):
        raise ExpmanError(
            f"The downloads of {run.id} are in {run.kept}, which another copy of this project may use too. "
            "So keep_best deletes nothing there. Clean up without it."
        )
    standings = rows.standings(snapshot.spec, snapshot.state, rows.rows(run, snapshot))
    if not standings.starred:
        raise ExpmanError(
            f"No trial of {run.id} has a score for {snapshot.spec.objectives[0].label}, so keep_best cannot tell which are best. "
            "Choose another metric with `rank`."
        )
    return snapshot, thinned.due(standings, keep_best)


def _kept(snapshot: Snapshot, due: list[int]) -> list[int]:
    state, taken = snapshot.state, set(due)
    return [
        number
        for number, trial in enumerate(state.trials)
        if thinned.has_saved(trial) and trial.status is not Status.DISCARDED
        if number not in taken and not state.was_thinned(number)
    ]


def bring_home(
    run: RunFolder, keep_best: int, *, force: bool, progress: download.Progress | None
) -> list[int]:
    """Download what is to stay, with the rest of every long log. Return the trials that can go then."""
    snapshot, due = _checked(run, keep_best)
    try:
        download.download(run, _kept(snapshot, due), progress=progress)
    except download.GoneError as error:
        if not force:
            raise ExpmanError(
                f"{error}\nNothing was deleted, as keep_best would leave you with less than you asked for. "
                "To go on anyway, add force=True (--force)."
            ) from None
    download.download(run, progress=progress, kind="log")
    return due


def thin(run: RunFolder, keep_best: int, agreed: list[int]) -> Thinned:
    """The caller holds the cleanup's lease. Once this is recorded, a cleanup counts none of it as a loss."""
    while True:
        snapshot, due = _checked(run, keep_best)
        taken = sorted({*due} & {*agreed})
        record = thinned.record(snapshot.state, taken, keep_best)
        if not taken or run.add_chapter(snapshot.chapter + 1, [*snapshot.verdict, record]):
            break
    trials = thinned.to_delete((snapshot := run.snapshot()).state)
    run.forget_downloads(trials)
    freed = thinning.remove(run.kept, trials)
    table_cache.keep(run, snapshot)
    return Thinned(taken, _kept(snapshot, []), freed)


def describe(run: RunFolder, done: Thinned) -> str:
    kept = f"It keeps the outputs and files of {plural(len(done.kept), 'trial')}"
    kept += f": {first_few([*map(str, done.kept)], 12)}." if done.kept else "."
    freed = f" That frees {format_size(done.freed)} of downloads." * bool(done.freed)
    taken = f" Those of {plural(len(done.taken), 'other')} are deleted." * bool(done.taken)
    return f"Cleaned up {run.id}. {kept}{taken}{freed}"
