"""The record of a launch: what its jobs ask for, and how they are named."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .event import FORMAT, Event
from .spec import shares_trials

Role = Literal["driver", "worker", "rank"]
AFTER_ALL = "all"  # in a job's name, in place of several ids that are joined by colons
AFTER_RUN = "run"  # likewise, and in front of them, if they are another run's jobs


def after_run(job_ids: Iterable[str]) -> str:
    return ":".join([AFTER_RUN, *job_ids])


def awaited(after: str) -> list[str]:
    """Return the ids of the jobs that a job waits for."""
    return [job_id for job_id in after.split(":") if job_id not in ("", AFTER_RUN)]


@dataclass(kw_only=True, eq=False, repr=False)
class Launched(Event):
    """A submission or a resume, with all that its driver and workers need to know."""

    chapter: int
    name: str  # starts the name of each of its jobs
    folder: str  # the job folder; a relative path is inside the project store
    version: int  # of the frozen function
    mode: str
    pool: int  # how many trials run at a time
    ranks: int = 0  # workers that share each trial: one job, with a leader that speaks for them
    cluster: str
    scheduler: str
    site: str  # user@place: only there does the scheduler list its jobs
    python: str
    workdir: str
    cores: int
    gpus: int = 0  # that each worker sees
    memory_bytes: int | None = None
    walltime_s: float | None = None
    driver_walltime_s: float | None = None
    grace_s: float = 0
    silence_s: float = 600  # how long a trial may give no sign of life before that is a warning
    interface: str | None = None
    devices: list[str] = field(default_factory=list)  # the GPUs that a local pool divides
    env: dict[str, str] = field(default_factory=dict)
    retries: int = 0
    trial_timeout_s: float | None = None
    max_trials: int = 0  # a search's driver draws until the run has this many
    max_time_s: float | None = None
    budget: dict[str, float] = field(default_factory=dict)  # the hours that are left, by unit
    first_jobs: int = 0  # with a budget: how many it begins with, counting those that wait
    may_lag: bool = False  # with a budget: whether its job folder may show a file late
    confirm: int = 0
    options: dict[str, Any] = field(default_factory=dict)  # as given; a resume starts from them
    profile: dict[str, Any] = field(default_factory=dict)  # as resolved
    worker_python: list[str] = field(default_factory=list)  # after its launcher; else `python`
    has_prologue: bool = False  # from the profile or from jobqueue.yaml, as are the next two
    skipped_directives: list[str] = field(default_factory=list)
    has_epilogue: bool = False  # the jobs' scripts go on after their workers have left
    per_job: int = 0  # workers; 0 in format 1, where each was a job and none could drive
    gpu_sharers: int = 0  # workers on each GPU, if they share
    fills_node: bool = False  # a job has a worker for each share of the GPUs that it finds
    whole_nodes: bool = False  # a job is billed for all of its nodes
    warns_steps: bool = False  # notice of a preemption does not reach the job's own script
    has_driver_job: bool = False
    server: str = ""  # where the scheduler has several: the one that has its jobs
    poll_s: float = 0  # how often the scheduler is asked, unless as is usual for it
    is_tracked: bool = False  # it has no job: its one trial runs in the user's own process
    withheld: list[str] = field(default_factory=list)  # names what only its private file has
    reads_format: int = 0  # the latest that its jobs can read; 0 before format 3
    # The conditions of `resources`, each as `parameters.rules` reads it. They are numbered from 1.
    rules: list[dict[str, Any]] = field(default_factory=list)
    # The sizes of job that it has besides its own, by name, smaller ones first. Each has the
    # "rule" whose trials it runs, or 0; what it "asks" for; and the "fields" here that differ.
    sizes: dict[str, dict[str, Any]] = field(default_factory=dict)
    size: str = ""  # never stored: which of them `sized` has made this
    # Where sizes share this machine's GPUs: the slots that those have, and that one job takes.
    all_slots: int = 0
    job_slots: int = 1
    # Of an evaluation that follows a live run: that "run", its job "folder", and by trial the
    # attempts that it "skips", as they have their scores.
    follows: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.ranks:  # earlier releases counted a sequential mode's ranks as its pool
            self.ranks = self.pool if shares_trials(self.mode) else 1
            self.pool //= self.ranks

    def sized(self, size: str) -> Launched:
        """Return the launch as the jobs of one size see it. The size "" is its own."""
        if not (own := self.sizes.get(size)):
            return self
        return replace(self, size=size, profile=self.profile | own["asks"], **own["fields"])

    @property
    def is_current(self) -> bool:
        """Whether its jobs read what this release writes."""
        return self.reads_format >= FORMAT

    @property
    def has_other_python(self) -> bool:
        """Whether the workers' Python may differ from the one that submitted it."""
        return bool(self.profile.keys() & {"ssh", "python", "launcher"})

    @property
    def report_margin_s(self) -> float:
        """How long before the walltime an attempt must be over, so that it can be reported."""
        return min(10, self.grace_s / 10)

    @property
    def pool_may_grow(self) -> bool:
        """With no pool given, it is as large as one job makes it."""
        return "pool" not in self.options and not (self.size or shares_trials(self.mode))

    @property
    def chunks(self) -> int:
        """Of a job that can span nodes: its parts, each of which must be on one node."""
        return self.ranks if self.ranks > 1 else -(-self.pool // (self.gpu_sharers or 1))

    def job_name(self, role: Role = "worker", slot: int | None = None, after: str = "") -> str:
        """A successor's name says which job it waits for. A slot is a local job's place in the pool."""
        if ":" in after:
            after = AFTER_RUN if after.startswith(AFTER_RUN) else AFTER_ALL
        waits = f"-after{after}" if after else ""
        size = f"-size{self.size}" if self.size else ""
        return f"{self.name}{size}{waits}-{role}{'' if slot is None else slot}"
