"""What this user's runs hold on the clusters, across projects."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ...clusters.places import transport_of
from ...clusters.schedulers.base import Job, JobState, of_launch
from ...control import pool_size
from ...files import NewerFormatError
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError, NotFoundError
from ...model.status import Status
from ...store import registry
from ...store.job_folder import JobFolder
from ...store.run_folder import RunFolder
from ...store.transport import Transport, UnreachableError
from .. import guards
from ..sync import job_listings
from ..sync.refresh import refresh_all
from . import requests


class Holding(NamedTuple):
    key: str
    project: str
    run: str
    status: Status | Literal["unreadable", "moved"]
    cluster: str = ""
    running_jobs: int = 0
    queued_jobs: int = 0
    why_pending: str = ""
    time_left_s: float | None = None  # of the running job that ends first
    size: int = 0  # of the job folder, in bytes
    problem: str = ""


def holdings(*, shared: bool = False) -> list[Holding]:
    """Refresh every run that has a job folder, asking each scheduler once. The newest comes first."""
    runs = registry.remembered()
    visits = {visit.run: visit for visit in refresh_all(list(runs.values()), shared=shared)}
    unreachable: dict[Transport, UnreachableError] = {}
    found = []
    for key, run in sorted(runs.items(), key=lambda item: -_created(item[1])):
        with logged(f"tell what {run.id} holds", ExpmanError):  # it was deleted just now, say
            try:
                size, error = _size(run, unreachable)
                visit = visits.get(run)
                jobs, error = (visit.jobs, visit.error or error) if visit else ([], error)
                found.append(_holding(key, run, jobs, size, error))
            except NewerFormatError as newer:
                project = str(run.store.parent)
                found.append(Holding(key, project, run.id, "unreadable", problem=str(newer)))
    for key, stray in registry.strays().items():
        found += _held_by_stray(key, stray, shared=shared)
    return found


def _held_by_stray(key: str, stray: registry.Stray, *, shared: bool) -> list[Holding]:
    run, launch = stray
    listing = (job_listings.recent([launch]) if shared else None) or job_listings.ask(launch)
    folder = JobFolder.of(launch, run.store, transport_of(launch.profile))
    held = Holding(key, str(run.store.parent), run.id, "moved", launch.cluster)
    problem = "Its project is no longer there. If it was moved, refresh the run in its new place."
    if isinstance(listing, ExpmanError):
        return [held._replace(problem=f"{problem} {listing}")]
    jobs, size = [job for job in of_launch(listing, launch) if job.live], 0
    with logged(f"measure {folder}", ExpmanError, OSError):
        size = folder.size()
    if jobs:
        problem += f" To end its jobs: `expman jobs --cancel {key}`."
    elif size:
        problem += f" Otherwise, you can delete its job folder, {folder}."
    return [_with_jobs(held, jobs)._replace(size=size, problem=problem)] if jobs or size else []


def cancel_stray(key: str) -> str:
    """End the jobs of a run whose project is gone. Return what to tell the user."""
    if not (stray := registry.strays().get(key)):
        raise NotFoundError(
            f"{key!r} is not the key of a run whose project is gone. `expman jobs` lists those keys. "
            "To cancel any other run, use `expman cancel` in its project."
        )
    run, launch = stray
    folder = JobFolder.of(launch, run.store, transport_of(launch.profile))
    with logged(f"ask {run.id} to end", OSError):
        if (
            launch.is_current and folder.exists()
        ):  # then the run reads as canceled, should its project turn up
            folder.send_request(
                launch.chapter, ev.Asked(request=requests.new_name(), action="cancel")
            )
    guards.end_jobs(launch)
    return f"The jobs of {run.id} were canceled."


def _created(run: RunFolder) -> float:
    try:
        return run.submitted.created
    except NewerFormatError:
        return 0


def _size(
    run: RunFolder, unreachable: dict[Transport, UnreachableError]
) -> tuple[int, ExpmanError | None]:
    folder = guards.folder_of(run, guards.launch_of(run, run.snapshot().state))
    try:
        if folder.transport not in unreachable:
            return folder.size(), None
    except UnreachableError as error:
        unreachable[folder.transport] = error
    return 0, unreachable[folder.transport]


def _holding(
    key: str, run: RunFolder, jobs: list[Job], size: int, error: ExpmanError | None
) -> Holding:
    snapshot = run.snapshot()
    launch = snapshot.state.launch
    driver = snapshot.state.driver
    if (
        driver
        and launch
        and not launch.per_job
        and any(j.id == driver.job_id and j.live for j in jobs)
    ):
        # In format 1 the successor is a second driver.
        jobs = [job for job in jobs if job.role == "worker" or job.id == driver.job_id]
    problem = str(error or snapshot.refreshed.error or "")
    held = Holding(
        key, str(run.store.parent), run.id, snapshot.state.status, launch.cluster if launch else ""
    )
    return _with_jobs(held, jobs)._replace(size=size, problem=problem)


def _with_jobs(held: Holding, jobs: list[Job]) -> Holding:
    """A successor is meant to wait, and is left out."""
    live = {job.id: job for job in jobs if job.live}
    running = [job for job in jobs if job.state is JobState.RUNNING]
    queued = [j for j in jobs if j.state is JobState.PENDING and not pool_size.is_blocked(j, live)]
    return held._replace(
        running_jobs=len(running),
        queued_jobs=len(queued),
        why_pending=", ".join(sorted({job.why_pending for job in queued} - {""})),
        time_left_s=min(
            (job.time_left_s for job in running if job.time_left_s is not None), default=None
        ),
    )
