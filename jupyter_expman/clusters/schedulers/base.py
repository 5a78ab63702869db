"""What every scheduler offers, be it Slurm, PBS or this machine's process table."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from ...model import events as ev
from ...model.errors import ExpmanError
from ...store.job_folder import JobFolder
from ...store.transport import UnreachableError

NAME_PREFIX = "expman-"


class SchedulerError(ExpmanError):
    """The scheduler refused, or could not be asked. This says nothing about any job."""


NO_ANSWER = SchedulerError, UnreachableError


class JobState(Enum):
    PENDING = "is waiting in the queue"
    RUNNING = "is running"
    ENDING = "is ending"
    COMPLETED = "ended by itself"
    FAILED = "failed or was killed"
    CANCELED = "was canceled"
    TIMEOUT = "reached its walltime"
    NODE_FAILED = "was lost when its node failed"
    OUT_OF_MEMORY = "ran out of memory"
    PREEMPTED = "was preempted"
    GONE = "is gone"  # and nothing tells how it ended


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    state: JobState
    why_pending: str = ""
    time_left_s: float | None = None

    @property
    def live(self) -> bool:
        return self.state in (JobState.PENDING, JobState.RUNNING, JobState.ENDING)

    @property
    def slot(self) -> int | None:
        return slot_in(self.name)


class Scheduler(Protocol):
    poll_s: float  # how often it may be asked when nothing seems wrong

    def site(self) -> str:
        """Return user@place: whose jobs `jobs` lists when it is called here."""

    def own_job_id(self) -> str:
        """Return the id of the job that this process is."""

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        slot: int | None = None,
        after: str | None = None,
    ) -> str:
        """Queue the worker of a slot, or a driver, which waits for the job `after` to end."""

    def jobs(self) -> list[Job]:
        """List this user's jobs of ours, with any that ended a short while ago."""

    def time_left_s(self, job_id: str) -> float | None:
        """Return what a running job has left of its walltime, if that can be found out."""

    def past(self, job_id: str, name: str) -> Job:
        """Say how a job ended that `jobs` no longer lists."""

    def cancel(self, job_ids: Collection[str]) -> None:
        """End jobs, with any processes that they left."""


def slot_in(name: str) -> int | None:
    """Return the slot of the pool that a job's name stands for; None for a driver."""
    role = name.rpartition("-")[2]
    return int(role.removeprefix("worker")) if role.startswith("worker") else None


def of_launch(jobs: Iterable[Job], launch: ev.Launched) -> list[Job]:
    return [job for job in jobs if job.name.startswith(f"{launch.name}-")]


def look_up(scheduler: Scheduler, listed: Iterable[Job], job_id: str, name: str) -> Job:
    return next((job for job in listed if job.id == job_id), None) or scheduler.past(job_id, name)
