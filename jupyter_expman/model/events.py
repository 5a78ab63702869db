"""The facts that a run's journal records. Their names and fields are part of the format."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Literal

from . import clock
from .spec import Drawn, Param, Scalar, Suggestions, shares_trials
from .status import Status

FORMAT = 3
Action = Literal["stop", "cancel", "restart", "discard"]
Role = Literal["driver", "worker", "rank"]
# The codes of an attempt's end.
WRONG_TYPE = "wrong-type"  # it raised a TypeError
NAME_TAKEN = "name-taken"  # an evaluation returned a column that the table has
CUT_OFF = "cut-off"  # it was pruned, and did not get to return
GPU_FULL = "gpu-full"  # the memory that it ran out of was a GPU's
AFTER_ALL = "all"  # in a job's name, in place of several ids that are joined by colons


@dataclass(kw_only=True, eq=False, repr=False)
class Event:
    time: float = field(default_factory=clock.now)

    # Generated for each kind, these two would be compiled at the start of every job.
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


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
        waits = f"-after{AFTER_ALL if ':' in after else after}" if after else ""
        size = f"-size{self.size}" if self.size else ""
        return f"{self.name}{size}{waits}-{role}{'' if slot is None else slot}"


@dataclass(kw_only=True, eq=False, repr=False)
class Requeued(Event):
    """A resume put these trials back in the queue."""

    trials: list[int]
    # Those that were stopped at a trial_timeout which is now longer.
    timed_out: list[int] = field(default_factory=list)


@dataclass(kw_only=True, eq=False, repr=False)
class Suggested(Event):
    """A search added trials, numbered from `first`."""

    first: int
    trials: list[Drawn]


@dataclass(kw_only=True, eq=False, repr=False)
class Extended(Event):
    """A user added trials, each with all its parameters. In a request they have no numbers yet."""

    request: str
    key: str  # the same for the same call
    trials: list[Drawn]
    first: int | None = None
    defaults: dict[str, Param] = field(default_factory=dict)  # of the function, for what it varies
    defaults_of: dict[str, dict[str, str]] = field(default_factory=dict)  # by earlier version


@dataclass(kw_only=True, eq=False, repr=False)
class DataChanged(Event):
    """A user went on although these files had changed. The trials from here on are another version."""

    request: str
    paths: list[str]


@dataclass(kw_only=True, eq=False, repr=False)
class Deferred(Event):
    """Once no trial is left to run, the `top` settings are extended by these rows."""

    request: str
    key: str  # which the `Extended` will have
    rows: list[Drawn]
    top: int
    objective: dict[str, Any]
    where: str = ""
    defaults: dict[str, Param] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False, repr=False)
class Ranked(Event):
    """From now on, pruning and the search go by these objectives."""

    objectives: list[dict[str, Any]]
    request: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class SearchEnded(Event):
    """This launch begins no further trial."""

    reason: str
    is_fault: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class Judged(Event):
    """A trial's objective had this score after `points` points, and was compared with the others'."""

    trial: int
    points: int
    score: float
    step: int | None = None  # of the last of those points; format 1 does not have it


@dataclass(kw_only=True, eq=False, repr=False)
class JobSubmitted(Event):
    job_id: str
    role: Role
    after: str = ""  # of a successor, the job that it waits for
    size: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class JobStarted(Event):
    """A job has reached a driver."""

    job_id: str
    workers: int  # how many trials it can run at a time; 0 for the driver's own job
    size: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class JobEnded(Event):
    """A job no longer counts. It may have been told to go, and not yet be gone."""

    job_id: str
    role: Role
    failure: str = ""  # why it ran no trial, if it was needed


@dataclass(kw_only=True, eq=False, repr=False)
class Scaled(Event):
    """The pool has this size from now on: on request, or as jobs were canceled by hand."""

    pool: int
    request: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class DriverStarted(Event):
    generation: int
    job_id: str
    host: str
    # The last generation that it read, and how many bytes of it. What that driver wrote later is void.
    follows: list[int] = field(default_factory=list)


@dataclass(kw_only=True, eq=False, repr=False)
class DriverLeft(Event):
    """The driver left a live run to another job."""

    signaled: bool = False
    preempted: bool = False  # which is then why it got the signal
    is_done: bool = False  # the run ends once the jobs' epilogues have


@dataclass(kw_only=True, eq=False, repr=False)
class Warned(Event):
    """The run goes on, but not as it was asked to."""

    text: str
    code: str = ""  # for those that are given only once, or that other code asks about


@dataclass(kw_only=True, eq=False, repr=False)
class Asked(Event):
    """A user's request, about one trial or, with none, about the whole run."""

    request: str
    action: Action
    trial: int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class AttemptStarted(Event):
    trial: int
    attempt: int
    version: int
    job_id: str
    host: str
    device: str = ""
    whole_walltime: bool = False  # it began with its job
    worker: str = ""  # which of the job's
    size: str = ""  # of that job


@dataclass(kw_only=True, eq=False, repr=False)
class AttemptEnded(Event):
    """How an attempt ended, with all that a table shows of it."""

    trial: int
    attempt: int
    status: Status
    cause: str = ""
    code: str = ""  # finer than the cause, where other code needs that
    reason: str = ""
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    metrics: dict[str, list[float]] = field(default_factory=dict)  # last, min, max
    info: dict[str, Scalar] = field(default_factory=dict)
    progress: list[float] | None = None  # done, total
    returned: dict[str, Scalar] = field(default_factory=dict)
    # "none"; "dict" or "number", which `returned` holds whole; "file"; or "dropped".
    output: str = "none"
    output_sha256: str = ""
    output_has_code: bool = False
    python_version: str = ""  # which compiled that code
    sizes: dict[str, int] = field(default_factory=dict)  # bytes, by file suffix, and of "files"
    checkpoint: int = 0  # changes whenever the trial's checkpoint does; 0 if it has none
    ignored_checkpoint: bool = False  # it started over, and wrote over the one that it had
    wrote: list[str] = field(default_factory=list)  # files outside its own folder
    saved_at: float = 0  # when the newest file of its own was written, if it was interrupted
    resumed_from: float = 0  # likewise, the newest that it went on from
    has_own_files: bool = False  # no other trial's writes to those could reach it
    points: int = 0  # in the trial's longest curve
    setup_s: float = 0  # of its time, what the run's setup took
    judged_points: int = 0  # of the objective, where trials are pruned
    # What was measured; docs/storage.md lists the keys.
    usage: dict[str, float] = field(default_factory=dict)
    retry: bool = False  # the driver's decision
    # If that is to give it more: the memory_bytes, or the gpu_sharers, that were not enough.
    outgrew: dict[str, int] = field(default_factory=dict)
    may_still_run: bool = False  # it was given up, and its own job did not see it exit
    is_late: bool = False  # it finished all the same, and this replaces that record
    files_stamp: int = 0  # when the newest file in `trial.dir` was written
    goes_on_from: list[int] = field(default_factory=list)  # an attempt, and bytes of its metrics
    judged_step: int | None = None  # of the last of its `judged_points`
    suggested: Suggestions = field(default_factory=dict)
    # Its receipt. A driver leaves out what the run's `conditions` with this index have already.
    conditions: int = 0
    read: dict[str, list[Any]] = field(default_factory=dict)  # each file's stamp
    folders: dict[str, list[float]] = field(default_factory=dict)  # when each pattern was read
    packages: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)  # that its code read
    defaults: dict[str, str] = field(default_factory=dict)  # as Python literals
    averaged: list[str] = field(default_factory=list)  # of `returned`: the means of arrays
    stated: list[str] = field(default_factory=list)  # of `returned`: from a tracker's summary

    def __post_init__(self) -> None:
        self.status = _STATUSES[self.status]


@dataclass(kw_only=True, eq=False, repr=False)
class RunEnded(Event):
    status: Status
    reason: str = ""

    def __post_init__(self) -> None:
        self.status = _STATUSES[self.status]


@dataclass(kw_only=True, eq=False, repr=False)
class CleanedUp(Event):
    """The job folder is given up."""


Request = Asked | Scaled | Extended | Deferred | Ranked | DataChanged

_KINDS = {kind.__name__: kind for kind in Event.__subclasses__()}
_STATUSES = {status.value: status for status in Status}  # quicker than calling the class


def _blanks(kind: type[Event]) -> dict[str, Any]:
    """Return the fields that a record can leave out: those whose default is empty, zero or null."""
    defaults = {
        f.name: f.default if f.default_factory is MISSING else f.default_factory()
        for f in fields(kind)
    }
    return {name: default for name, default in defaults.items() if not default}


_BLANKS = {kind: _blanks(kind) for kind in _KINDS.values()}


class UnknownRecordError(ValueError):
    """It names what a later release has added."""


def to_dict(event: Event) -> dict[str, Any]:
    blanks = _BLANKS[type(event)]
    kept = {k: v for k, v in vars(event).items() if v or blanks.get(k, MISSING) != v}
    return {"event": type(event).__name__, **kept}


def from_dict(record: dict[str, Any]) -> Event:
    given = record.copy()
    if (name := given.pop("event")) not in _KINDS:
        raise UnknownRecordError(f"the record {name!r}")
    try:
        return _KINDS[name](**given)
    except KeyError as error:
        raise UnknownRecordError(f"the status {error}") from None
    except TypeError:
        unknown = sorted(given.keys() - {f.name for f in fields(_KINDS[name])})
        what = f"the field {unknown[0]!r}" if unknown else "this form"
        raise UnknownRecordError(f"{what} of the record {name!r}") from None
