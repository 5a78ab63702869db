"""What every scheduler offers, be it Slurm, PBS or this machine's process table."""

from __future__ import annotations

from abc import ABC, abstractmethod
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


class JobControl(Protocol):
    """Starts, lists and ends the jobs of a pool."""

    poll_s: float  # how often it may be asked when nothing seems wrong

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


class Scheduler(JobControl, ABC):
    """The defaults are those of a cluster's batch scheduler."""

    name: str  # in a profile
    # With this command on PATH, or with "" always, `name` is a cluster that needs no profile.
    found_by: str | None = None

    has_queue = True  # jobs may wait, and asking about them is a load on the site
    spans_hosts = True  # so orders go over TLS, and a file may show late
    enforces_memory = True  # or else a worker does
    cleans_up_jobs = True  # it ends a job's processes with the job, and warns them first

    job_id_variable = ""
    scratch_variable = ""  # names a disk of the node's own
    job_variables: tuple[str, ...] = ()  # the prefixes of those that describe the enclosing job
    site_variables: tuple[str, ...] = ()  # of those, the ones that its commands need

    @abstractmethod
    def site(self) -> str:
        """Return user@place: whose jobs `jobs` lists when it is called here."""

    @abstractmethod
    def node_address(self) -> str:
        """Return the address under which the run's other jobs reach this one."""

    def dialect(self) -> str:
        """Name the scheduler whose commands `found_by` has found."""
        return self.name

    def fit(self, launch: ev.Launched, folder: JobFolder) -> ev.Launched:
        """Fill in what this scheduler decides about a launch, or refuse the launch."""
        return launch

    def starter(self, launch: ev.Launched, slot: int) -> tuple[list[str], int | None]:
        """Return what starts a program on a slot's share of this job.

        With it comes the slot's place among those of its node, if it has to pick its own GPUs.
        """
        return [], None

    @abstractmethod
    def command(self, folder: JobFolder, launch: ev.Launched, role: ev.Role) -> list[str]:
        """Return what runs a role inside one of the launch's jobs."""

    def wait_for_end(self, job_id: str, name: str) -> None:
        """In a successor: wait for the job before it, unless the scheduler has done that."""

    def describe_end(self, job: Job) -> str:
        return job.state.value

    def never_starts(self, why_pending: str) -> bool:
        """Tell whether a job waits for something that no amount of waiting brings."""
        return False

    def is_at_limit(self, why_pending: str) -> bool:
        """Tell whether a job waits because the user has too many."""
        return False


SCHEDULERS: dict[str, Scheduler] = {}


def register(*schedulers: Scheduler) -> None:
    SCHEDULERS.update((scheduler.name, scheduler) for scheduler in schedulers)


def slot_in(name: str) -> int | None:
    """Return the slot of the pool that a job's name stands for; None for a driver."""
    role = name.rpartition("-")[2]
    return int(role.removeprefix("worker")) if role.startswith("worker") else None


def of_launch(jobs: Iterable[Job], launch: ev.Launched) -> list[Job]:
    return [job for job in jobs if job.name.startswith(f"{launch.name}-")]


def look_up(scheduler: JobControl, listed: Iterable[Job], job_id: str, name: str) -> Job:
    return next((job for job in listed if job.id == job_id), None) or scheduler.past(job_id, name)
