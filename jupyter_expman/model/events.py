"""The facts that a run's journal records. Their names and fields are part of the format."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal

from .event import FORMAT as FORMAT
from .event import Event as Event
from .launched import AFTER_ALL as AFTER_ALL
from .launched import AFTER_RUN as AFTER_RUN
from .launched import Launched as Launched
from .launched import Role as Role
from .launched import after_run as after_run
from .launched import awaited as awaited
from .spec import Drawn, Param, Scalar, Suggestions
from .status import Status

Action = Literal["stop", "cancel", "restart", "discard"]
# The codes of an attempt's end.
WRONG_TYPE = "wrong-type"  # it raised a TypeError
NAME_TAKEN = "name-taken"  # an evaluation returned a column that the table has
CUT_OFF = "cut-off"  # it was pruned, and did not get to return
GPU_FULL = "gpu-full"  # the memory that it ran out of was a GPU's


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
    from_checkpoint: bool = False  # so that no reader takes these for trials that began anew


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
    from_checkpoint: bool = False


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
    is_spent: bool = False  # the budget; so no trial that waits goes on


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
class Allowed(Event):
    """Under a budget: a copy of a job may stay on its node until it is so many seconds old."""

    job_id: str
    part: str  # the node and the incarnation
    role: Role
    rate: list[float]  # the cores and GPUs that it is billed for
    seconds: float
    age_s: float
    prologue_s: float = 0  # before its program began
    size: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class JobGone(Event):
    """Under a budget: the scheduler no longer has a job that has ended, so it cannot start again."""

    job_id: str


@dataclass(kw_only=True, eq=False, repr=False)
class Billed(Event):
    """Under a budget: these copies of a job are over, and have cost at most this."""

    job_id: str
    parts: list[str]
    cost: list[float]  # core seconds and GPU seconds
    is_last: bool = False  # the job is gone, and has no other copy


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
    # Of a trial that continues another: it took up what had been saved; and it saved over that.
    went_on: bool = False
    has_saved: bool = False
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
class Thinned(Event):
    """The outputs, files and checkpoints of these trials are given up. They are deleted after this."""

    trials: list[list[int]]  # each with the last of its attempts that this concerns
    keep_best: int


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
