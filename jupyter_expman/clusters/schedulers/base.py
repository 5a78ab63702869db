"""What every scheduler offers, be it Slurm, PBS or this machine's process table."""

from __future__ import annotations

import copy
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import TypeVar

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
    def role(self) -> ev.Role:
        return "driver" if self.name.endswith("-driver") else "worker"

    @property
    def slot(self) -> int | None:
        """Its place in the pool, where the scheduler does not keep the jobs apart."""
        return int(number) if (number := _part(r"-worker(\d+)$", self.name)) else None

    @property
    def size(self) -> str:
        return _part(r"-size(\w+)-", self.name)

    @property
    def after(self) -> str:
        """Of a successor, the job that it waits for."""
        return _part(r"-after([^-]+)-worker\d*$", self.name)


@lru_cache(maxsize=4096)
def _part(pattern: str, name: str) -> str:
    """A driver asks this of each job many times in each step."""
    return match[1] if (match := re.search(pattern, name)) else ""


Own = TypeVar("Own", bound="Scheduler")


class Scheduler(ABC):
    """The defaults are those of a cluster's batch scheduler."""

    name: str  # in a profile
    # With this command on PATH, or with "" always, `name` is a cluster that needs no profile.
    found_by: str | None = None

    poll_s = 20.0  # how often it is asked when nothing seems wrong
    tick_s = 1.0  # how often the job folder is looked at, by one who waits for something there
    server = ""  # which of a site's several it is

    has_queue = True  # jobs may wait, and asking about them is a load on the site
    spans_hosts = True  # so orders go over TLS, and a file may show late
    enforces_memory = True  # or else a worker does
    cleans_up_jobs = True  # it ends a job's processes with the job, and warns them first

    job_id_variable = ""
    scratch_variable = ""  # names a disk of the node's own
    job_variables: tuple[str, ...] = ()  # the prefixes of those that describe the enclosing job
    site_variables: tuple[str, ...] = ()  # of those, the ones that its commands need

    def as_for(self: Own, server: str, poll_s: float = 0) -> Own:
        own = copy.copy(self)
        own.server, own.poll_s = server, poll_s or self.poll_s
        return own

    @abstractmethod
    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        role: ev.Role,
        slots: Sequence[int],
        after: str = "",
    ) -> list[str]:
        """Queue a job for each slot, which waits for the jobs `after` to end (ids joined by colons). Return their ids.

        They are fewer if a limit was met on the way. It raises only if it knows of none.
        """

    def name_of(self, launch: ev.Launched, role: ev.Role, slot: int, after: str) -> str:
        return launch.job_name(role, after=after)

    @abstractmethod
    def jobs(self) -> list[Job]:
        """List this user's jobs of ours, with any that ended a short while ago."""

    def past(self, names: dict[str, str]) -> list[Job]:
        """Say how jobs ended that `jobs` no longer lists, as far as is known. Their names are by id."""
        return []

    @abstractmethod
    def cancel(self, job_ids: Collection[str]) -> None:
        """End jobs, with any processes that they left."""

    def release(self, job_id: str) -> None:
        """Let a job start without waiting for the jobs that it was queued after, if users can do that."""
        return None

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

    def chunks(self, launch: ev.Launched) -> list[int]:
        """In a job that can span nodes: return how many of its chunks are on each, the first first."""
        return [launch.chunks]

    def starter(self, launch: ev.Launched, node: int) -> list[str]:
        """In a job: return the words that start a program on a node, with all that the job has there."""
        return []

    def step_environment(self) -> dict[str, str]:
        return dict(os.environ)

    def cores_here(self) -> int | None:
        """In a job: return how many of this node's cores it holds."""
        return None

    @staticmethod
    def trial_variables(launch: ev.Launched) -> dict[str, str | None]:
        """Return what its variables should say to a trial. None removes one."""
        return {}

    def is_preempted(self, job_id: str) -> bool:
        """In a job that is being ended: tell whether that is why."""
        return False

    @abstractmethod
    def command(self, folder: JobFolder, launch: ev.Launched, role: ev.Role) -> list[str]:
        """Return what runs a role inside one of the launch's jobs."""

    def describe_end(self, job: Job) -> str:
        return job.state.value

    def why_never(self, why_pending: str) -> str:
        """If a job waits for what no amount of waiting brings, name the settings to change."""
        return ""

    def is_unreachable(self, error: SchedulerError) -> bool:
        """Tell a scheduler that did not answer from one that refused."""
        return False

    def is_at_limit(self, why_pending: str) -> bool:
        """Tell whether a job waits, or was refused, because the user has too many."""
        return False


SCHEDULERS: dict[str, Scheduler] = {}


def register(*schedulers: Scheduler) -> None:
    SCHEDULERS.update((scheduler.name, scheduler) for scheduler in schedulers)


def of_launch(jobs: Iterable[Job], launch: ev.Launched) -> list[Job]:
    return [job for job in jobs if job.name.startswith(f"{launch.name}-")]


def look_up(scheduler: Scheduler, listed: Iterable[Job], names: dict[str, str]) -> list[Job]:
    """Return these jobs, whose names are given by id, whether or not they are still listed."""
    found = {job.id: job for job in listed}
    if unlisted := {job_id: name for job_id, name in names.items() if job_id not in found}:
        found |= {job.id: job for job in scheduler.past(unlisted)}
    return [found.get(job_id) or Job(job_id, name, JobState.GONE) for job_id, name in names.items()]
