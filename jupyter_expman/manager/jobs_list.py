"""What this user's runs hold on the clusters, across projects."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..clusters.schedulers.base import Job, JobState
from ..driver import pool_size
from ..files import NewerFormatError
from ..log import logged
from ..model.errors import ExpmanError
from ..model.status import Status
from ..store import registry
from ..store.run_folder import RunFolder
from ..store.transport import Transport, UnreachableError
from . import guards
from .refresh import refresh_all


class Holding(NamedTuple):
    key: str
    project: str
    run: str
    status: Status | Literal["unreadable"]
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
    return found


def _created(run: RunFolder) -> float:
    try:
        return run.spec.created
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
    live = {job.id: job for job in jobs if job.live}
    driver = snapshot.state.driver
    # A successor is meant to wait, and is left out. In format 1 it was a second driver.
    jobs = [job for job in jobs if not pool_size.is_blocked(job, live)]
    if driver and launch and not launch.per_job and driver.job_id in live:
        jobs = [job for job in jobs if job.role == "worker" or job.id == driver.job_id]
    running = [job for job in jobs if job.state is JobState.RUNNING]
    queued = [job for job in jobs if job.state is JobState.PENDING]
    return Holding(
        key=key,
        project=str(run.store.parent),
        run=run.id,
        status=snapshot.state.status,
        cluster=launch.cluster if launch else "",
        running_jobs=len(running),
        queued_jobs=len(queued),
        why_pending=", ".join(sorted({job.why_pending for job in queued} - {""})),
        time_left_s=min(
            (job.time_left_s for job in running if job.time_left_s is not None), default=None
        ),
        size=size,
        problem=str(error or snapshot.refreshed.error or ""),
    )
