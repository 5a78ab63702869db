"""What a state machine has its shell do. A `Question` comes back as an `Answer`, in a later step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ..clusters.schedulers.base import Job, SchedulerError
from ..link.messages import Message
from ..model import events as ev
from ..model.spec import Drawn, RunSpec
from ..model.state import RunState
from ..store.job_folder import Contact
from ..store.needs import Progress
from ..store.usage import Held

if TYPE_CHECKING:
    from ..search.sampling import Tried

Value = TypeVar("Value")


class Effect:
    """The effects of a step are done in their order."""

    # Generated for each kind, these would be compiled at the start of every job.
    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class Question(Effect, Generic[Value]):
    """No step waits for one. Its answer may take minutes."""


# Of both.


@dataclass(eq=False, repr=False)
class Send(Effect):
    line: object
    message: Message


@dataclass(eq=False, repr=False)
class Submit(Question[list[str] | SchedulerError]):
    role: ev.Role
    slots: list[int]  # one for each job
    after: str = ""
    size: str = ""


@dataclass(eq=False, repr=False)
class ListJobs(Question[list[Job] | SchedulerError]):
    """List the launch's jobs."""


@dataclass(eq=False, repr=False)
class Exit(Effect):
    code: int = 0
    patience_s: float = 0  # of a job: for its driver to exit too, before that is killed


# Of a driver.


@dataclass(eq=False, repr=False)
class Write(Effect):
    """Append to the journal. If that fails, none of the step's messages is sent."""

    events: list[ev.Event]
    sync: bool
    is_last: bool = False  # it may use the space that is kept for a full disk


@dataclass(eq=False, repr=False)
class Announce(Effect):
    contact: Contact


@dataclass(eq=False, repr=False)
class Listen(Question[str]):
    """Open the driver to other nodes. The answer is its address."""


class News(NamedTuple):
    is_superseded: bool  # a later driver, or a user's later act, has taken the run over
    requests: list[ev.Event]
    is_set_up: bool
    evaluations: Sequence[Progress] = ()


@dataclass(eq=False, repr=False)
class ReadNews(Question[News]):
    known: frozenset[str]  # requests
    awaits_setup: bool
    with_evaluations: bool = False


class RunSight(NamedTuple):
    """What an evaluation sees of the run that it follows."""

    trials: list[Drawn]  # one for each result that it has not taken
    results: int
    is_live: bool  # by its journal
    is_whole: bool = False  # no trial is left for a resume
    jobs: list[str] | None = None  # the live ones, if the scheduler has answered
    poll_s: float = 0
    may_lag: bool = False


@dataclass(eq=False, repr=False)
class LookAtRun(Question[RunSight]):
    taken: dict[str, int]  # by trial, the attempt
    with_jobs: bool


@dataclass(eq=False, repr=False)
class TellProgress(Question[None]):
    progress: Progress


@dataclass(eq=False, repr=False)
class Wake(Question[bool | SchedulerError]):
    """Release an evaluation's sleeper. The answer says whether it has one."""

    name: str  # of its launch


class Traces(NamedTuple):
    """What the job folder shows of an attempt."""

    end: ev.AttemptEnded | None  # its exit record
    has_log: bool = False
    has_exit_file: bool = False  # which may still look empty


@dataclass(eq=False, repr=False)
class ReadTraces(Question[Traces]):
    trial: int
    attempt: int


@dataclass(eq=False, repr=False)
class Summarize(Question[ev.AttemptEnded]):
    """Add what the attempt had logged to the exit record that is written for it."""

    end: ev.AttemptEnded
    restarts: int


@dataclass(eq=False, repr=False)
class ReadDriverLog(Question[str]):
    job_id: str


class Fates(NamedTuple):
    jobs: list[Job]
    logs: dict[str, str]  # the last lines of each job that is over and has left a log


@dataclass(eq=False, repr=False)
class FindFates(Question[Fates | SchedulerError]):
    """List the launch's jobs, with those that the scheduler no longer lists."""

    known: dict[str, str]  # their names, by id
    explained: frozenset[str]  # their logs are not needed
    holders: frozenset[str]  # if one is over, its processes are ended, unless the scheduler does so


@dataclass(eq=False, repr=False)
class ReadBills(Question[dict[str, dict[str, Held]]]):
    """Read what each part of these jobs has recorded. One that never started has no part."""

    job_ids: list[str]


@dataclass(eq=False, repr=False)
class Cancel(Question[SchedulerError | None]):
    job_ids: list[str]


@dataclass(eq=False, repr=False)
class IsPreempted(Question[bool]):
    pass


@dataclass(eq=False, repr=False)
class Draw(Question[list[Drawn] | Exception]):
    spec: RunSpec
    tried: list[Tried]


@dataclass(eq=False, repr=False)
class ReadNeeds(Question[Sequence[Progress]]):
    """Read how far the run's evaluations are."""


@dataclass(eq=False, repr=False)
class Thin(Question[set[int]]):
    """Delete what these trials saved, once the journal says so. The answer names those that are left."""

    trials: dict[int, tuple[int, int]]  # each with its last attempt and its restarts
    results: dict[int, int]  # for an evaluation that has only just begun


@dataclass(eq=False, repr=False)
class WindUp(Question[str]):
    """Remove staged data, and run `notify`. The answer is a warning, or nothing."""

    spec: RunSpec
    state: RunState  # with the run's end


# Of a job.


class Sighting(NamedTuple):
    generation: int  # the newest
    contact: Contact | None  # if it can be read
    is_superseded: bool


@dataclass(eq=False, repr=False)
class FindDriver(Question[Sighting | OSError]):
    pass


@dataclass(eq=False, repr=False)
class Claim(Question[bool]):
    """Of the jobs that claim a generation, exactly one gets True."""

    generation: int


@dataclass(eq=False, repr=False)
class StartDriver(Effect):
    """The job's line then leads to that driver."""

    generation: int


@dataclass(eq=False, repr=False)
class EndDriver(Effect):
    kill: bool


@dataclass(eq=False, repr=False)
class Dial(Effect):
    address: str


@dataclass(eq=False, repr=False)
class HangUp(Effect):
    """Nothing more is heard on the job's line."""


@dataclass(eq=False, repr=False)
class TellDriver(Effect):
    message: Message


@dataclass(eq=False, repr=False)
class TellWorkers(Effect):
    """It goes to the worker that the message names, or else to all."""

    message: Message


@dataclass(eq=False, repr=False)
class TerminateWorkers(Effect):
    pass


@dataclass(eq=False, repr=False)
class Complain(Effect):
    """Write to the job's log why it gives up."""

    text: str
    with_driver_log: bool = False
