"""What must hold before a run, or its job folder, is changed."""

from __future__ import annotations

import os
import time
from pathlib import Path

from ..clusters.places import scheduler_of, transport_of
from ..clusters.schedulers.base import NO_ANSWER, Job, of_launch
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError, NotFoundError
from ..model.state import RunState
from ..store import transfer
from ..store.job_folder import JobFolder
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot

_JOBS_GONE_S = 45.0  # Slurm kills a canceled job after 30 s


def launch_of(run: RunFolder, state: RunState) -> ev.Launched:
    if state.launch is None:
        raise ExpmanError(
            f"The record of {run.id}'s submission ({run.segment(1, 0)}) is damaged, so its job "
            "folder cannot be found. Restore that file, or delete the run."
        )
    return run.whole(state.launch)


def folder_of(run: RunFolder, launch: ev.Launched) -> JobFolder:
    return run.job_folder(launch, transport_of(launch.profile))


def was_frozen_here(run: RunFolder, workdir: str) -> bool:
    """Tell whether the folder where a function was frozen is one of this run's project."""
    return os.path.isdir(workdir) and Project.find(Path(workdir)).root == run.store.parent.resolve()


def left_behind(run: RunFolder, folder: JobFolder) -> str:
    """If the run was copied here without its job folder, say so: its owner may still have that."""
    if run.origin or not run.contains(folder) or folder.exists():
        return ""
    if not was_frozen_here(run, workdir := run.manifest(1).workdir):
        return (
            f"The run was made in {workdir}, and its job folder was not copied with it. "
            "Ask its owner to send it with `expman export`, which includes everything."
        )
    return ""


def check_trial(run: RunFolder, number: object) -> int:
    size = len(run.snapshot().state.trials)
    if (
        isinstance(number, bool)
        or not hasattr(number, "__index__")
        or not 0 <= number.__index__() < size
    ):
        known = f"Its trials are 0 to {size - 1}." if size else "It had none at its last refresh."
        raise NotFoundError(f"{run.id} has no trial {number!r}. {known}")
    return int(number.__index__())


def check_ended(run: RunFolder, snapshot: Snapshot, doing: str) -> None:
    if snapshot.state.live:
        unsure = f" {snapshot.refreshed.error}" if snapshot.refreshed.error else ""
        raise ExpmanError(
            f"{run.id} is still {snapshot.state.status}, so it cannot be {doing}. "
            f"Wait for it to end, or cancel it.{unsure}"
        )


def own_folder(run: RunFolder, state: RunState) -> JobFolder:
    """Return the run's job folder, unless that or its jobs belong to the project this one copies."""
    folder = folder_of(run, launch_of(run, state))
    was_copied_along = run.contains(folder) and not state.live
    if not was_copied_along and not state.cleaned and (original := run.original(folder)):
        raise ExpmanError(
            "This project is a copy. "
            f"The job folder and jobs of {run.id} belong to the original, {original}. "
            "Do this in the original project."
        )
    return folder


def listed_jobs(launch: ev.Launched) -> list[Job]:
    return of_launch(scheduler_of(launch).jobs(), launch)


def live_jobs(launch: ev.Launched) -> set[str]:
    return {job.id for job in listed_jobs(launch) if job.live}


def end_jobs(launch: ev.Launched) -> None:
    """Cancel whatever jobs a launch still has, and wait until they have let go of its folder."""
    scheduler = scheduler_of(launch)
    give_up = time.monotonic() + _JOBS_GONE_S
    pause_s = scheduler.poll_s / 100
    canceled: set[str] = set()
    while (ids := live_jobs(launch)) and time.monotonic() < give_up:
        scheduler.cancel(sorted(ids - canceled))
        canceled |= ids
        time.sleep(pause_s := pause_s * 1.5)


def end_leftover_jobs(run: RunFolder, state: RunState) -> None:
    """Cancel any jobs that an ended run still has. A failure is only logged."""
    with logged(f"cancel any jobs that {run.id} has left", *NO_ANSWER):
        if state.launch and not state.cleaned and not run.original(folder_of(run, state.launch)):
            end_jobs(state.launch)


def fence(run: RunFolder, folder: JobFolder) -> None:
    """Upload the run's end, so that any job that is still alive exits."""
    with logged(f"tell the jobs of {run.id} that it has ended", OSError):
        if folder.exists():
            transfer.upload_chapters(run, folder)
