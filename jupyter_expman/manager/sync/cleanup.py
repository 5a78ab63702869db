"""Deletes a run's job folder, and never by surprise."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from ...files import LATE_FILE_S
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError, explaining, is_disk_full
from ...model.state import RunState
from ...model.units import format_size, plural
from ...store import claim_upkeep, evaluations, leases, leftovers, registry, table_cache, transfer
from ...store.job_folder import JobFolder
from ...store.run_folder import RunFolder, Snapshot
from .. import guards
from . import figures, keep_best
from .download import Progress
from .refresh import refresh

_LISTED = 12


class Loss(NamedTuple):
    """What one trial has in the job folder alone."""

    trial: int
    what: str
    size: int

    def __str__(self) -> str:
        return f"trial {self.trial}: {self.what} ({format_size(self.size)})"


class WouldLoseError(ExpmanError):
    def __init__(self, run: RunFolder, losses: list[Loss]) -> None:
        self.losses = losses
        lines = [f"  {loss}" for loss in losses[:_LISTED]]
        if len(losses) > _LISTED:
            lines.append(f"  …and {plural(len(losses) - _LISTED, 'more trial')}")
        total = format_size(sum(loss.size for loss in losses))
        self.listing = "\n".join(
            [f"Cleaning up {run.id} would lose {total} that was not downloaded:", *lines]
        )
        super().__init__(
            f"{self.listing}\nDownload it first, or delete it anyway with force=True (--force)."
        )


def keeping_the_best(
    run: RunFolder, count: int, *, force: bool = False, progress: Progress | None = None
) -> keep_best.Thinned:
    """Download the best settings, and delete all that the others saved. Then clean up."""
    with explaining(f"clean up {run.id}"):
        _check_ownership(run, refresh(run).state)
        due = keep_best.bring_home(run, count, force=force, progress=progress)
        with _safe_from_downloads(run):
            done = keep_best.thin(run, count, due)
    cleanup(run, force=force)
    return done


def _check_ownership(run: RunFolder, state: RunState) -> JobFolder:
    """Return the job folder, unless it is not this project's to delete."""
    folder = guards.own_folder(run, state)
    if not state.cleaned:
        folder.check_marker(run.submitted.uid)
        if not run.owns(folder):
            raise ExpmanError(
                f"This project may be a copy: the job folder of {run.id} was made for {folder.marker().get('owner')}. "
                f"Clean up there. If that project is gone, download the run, delete {folder} by hand, and clean up again."
            )
    return folder


def cleanup(run: RunFolder, *, force: bool = False, keeps_figures: bool = True) -> None:
    """Refresh, then delete the job folder. Raises `WouldLoseError` unless nothing is lost."""
    with explaining(f"clean up {run.id}"), _safe_from_downloads(run):
        while not (snapshot := last_refresh(run, force=force)).state.cleaned:
            guards.check_ended(run, snapshot, "cleaned up")
            if not force and (scoring := evaluations.live(run, snapshot.changes)):
                raise ExpmanError(
                    f"{scoring[0].id} is still evaluating {run.id}, and reads its job folder. Wait for that run, or cancel it."
                )
            folder = _check_ownership(run, snapshot.state)
            guards.end_leftover_jobs(run, snapshot.state)
            if not force and (losses := _losses(run, folder, snapshot)):
                raise WouldLoseError(run, losses)
            if keeps_figures:
                _keep_figures(run, folder, snapshot, force=force)
            with logged("forget the files of earlier trials that are gone", OSError):
                folder.call(claim_upkeep.sweep, folder.path)
            # Once this is recorded, a resume makes itself a new job folder.
            if run.add_chapter(snapshot.chapter + 1, [*snapshot.verdict, ev.CleanedUp()]):
                folder.remove(run.submitted.uid)
                for top in {run.path, run.kept.path}:
                    leftovers.remove_below(top, with_parts=True)
                table_cache.keep(run, run.snapshot())
                return registry.forget(run)
        _remove_if_ours(run, snapshot.state)  # an earlier cleanup may have been cut short


def last_refresh(run: RunFolder, *, force: bool) -> Snapshot:
    try:
        snapshot = refresh(run, verify=True)
    except ExpmanError as error:
        if not is_disk_full(error):
            raise
        if not force:
            raise ExpmanError(
                f"{error} Or clean up with force=True (--force), which loses all that was not downloaded."
            ) from None
        _make_room(run)
        snapshot = refresh(run, verify=True)
    if snapshot.refreshed.error and not snapshot.state.live and not force:
        raise ExpmanError(
            f"{run.id} was not cleaned up, as its last refresh failed. {snapshot.refreshed.error}"
        )
    return snapshot


def _keep_figures(run: RunFolder, folder: JobFolder, snapshot: Snapshot, *, force: bool) -> None:
    """They stay, as curves and logs do. With `force`, a full disk does not stand in the way."""
    state = snapshot.state
    with logged(f"copy the figures of {run.id}", *[OSError] * force):
        lacking = figures.copy_all(run, state, range(len(state.trials)))[1]
        late = [n for n in lacking if not state.was_cleaned(n)]
        if late and not force and _may_be_late(folder, snapshot):
            what = "figures or texts that cannot be seen yet"
            raise WouldLoseError(run, [Loss(number, what, 0) for number in late])


def _may_be_late(folder: JobFolder, snapshot: Snapshot) -> bool:
    """For a while, a file that the journal knows of may be there though it cannot be seen."""
    return folder.exists() and snapshot.refreshed.unchanged_for_s() < LATE_FILE_S


def _make_room(run: RunFolder) -> None:
    state = run.snapshot().state
    launch = guards.launch_of(run, state)
    folder = guards.folder_of(run, launch)
    if not run.owns(folder) or guards.live_jobs(launch):
        raise ExpmanError(
            f"The disk or your quota is full, and {run.id} is still in use. Cancel it first."
        )
    folder.remove_large_files(run.submitted.uid)


def _remove_if_ours(run: RunFolder, state: RunState) -> None:
    folder = guards.folder_of(run, guards.launch_of(run, state))
    if run.owns(folder):
        folder.remove(run.submitted.uid)


def _losses(run: RunFolder, folder: JobFolder, snapshot: Snapshot) -> list[Loss]:
    losses = []
    state, exists = snapshot.state, folder.exists()
    behind = snapshot.behind() if exists else {}
    may_be_late = _may_be_late(folder, snapshot)
    held = transfer.items(folder, run, state, (n for n, t in enumerate(state.trials) if t.attempts))
    for number, found in held.items():
        may_be_there = may_be_late and not state.was_cleaned(number)
        items = [i for i in found if (may_be_there or i.source) and not transfer.is_copied(i, run)]
        parts = [
            _describe(kind, list(group)) for kind, group in groupby(items, lambda item: item.kind)
        ]
        size = sum(item.size for item in items)
        if may_be_late and (
            late := [k for k in transfer.unseen(state, number, found) if k != "output"]
        ):
            parts.append(f"{' and '.join(late)} that cannot be seen yet")
        if number in behind:
            parts.append("logged points or lines that are late or damaged")
        if parts:
            losses.append(Loss(number, ", ".join(parts), size + behind.get(number, 0)))
    return losses


def _describe(kind: str, items: list[transfer.Item]) -> str:
    if kind != "file":
        return kind
    return items[0].name if len(items) == 1 else plural(len(items), "file")


@contextmanager
def _safe_from_downloads(run: RunFolder) -> Iterator[None]:
    with leases.holding(run.store, run.submitted.uid, "cleanup"):
        if leases.held(run.store, run.submitted.uid, "download"):
            raise ExpmanError(
                f"A download from {run.id} is under way. Try again when it has ended."
            )
        yield
