"""What a run's processes say to each other: one line of JSON each.

A driver talks to jobs, a job to its workers, and a leader to its ranks. A job passes on what
its driver and its workers have to say about trials.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, get_args

from ..model.spec import Drawn, parent_of


@dataclass
class Start:
    trial: int
    attempt: int
    restarts: int
    timeout_s: float | None
    seed: int = 0
    drawn: Drawn | None = None
    sets_up: bool = False  # the run's setup has yet to be run
    rank: int = 0
    ranks: int = 1
    meet: str = ""  # rank 0's host, and a port that is free there
    nodes: list[int] = field(default_factory=list)  # of each rank
    devices: list[dict[str, str]] = field(default_factory=list)  # of each rank; see `Report`
    home: int = 0  # of its files and checkpoints; see `store.homes`
    worker: str = ""
    objective: dict[str, Any] | None = None  # the first; it can change while the run goes on
    follows: str = ""  # the status of the attempt before, unless the trial starts afresh
    wrote: list[str] = field(default_factory=list)  # by the attempts before, outside its folder
    saved_at: float = 0  # when the attempt before wrote its newest file, if it was interrupted
    may_go_on: bool = False  # from files of its own; see `worker.own_checkpoints`
    legacy: dict[str, Any] | None = None  # to copy from its parent first; see `model.lineage`
    fault: str = ""  # why that copy failed

    @property
    def before(self) -> tuple[int, int]:
        """The trial and the attempt whose curves this attempt may continue."""
        parent = self.legacy and parent_of(self.drawn)
        return (parent.trial, parent.attempt) if parent else (self.trial, self.attempt - 1)


@dataclass
class End:
    """Ask an attempt to stop, or kill it."""

    trial: int
    attempt: int
    kill: bool
    worker: str = ""


@dataclass
class Judgement:
    """The answer to a report's `rung`."""

    trial: int
    attempt: int
    points: int
    pruned: str  # why; empty if it may go on
    worker: str = ""


@dataclass
class Halt:
    """To a rank: `should_stop` is true from its nth read on. While that is 0, a read waits."""

    why: int
    read: int


@dataclass
class JobIsEnding:
    why: int


@dataclass
class Printed:
    text: str  # bytes, as Latin-1


@dataclass
class Used:
    """From a rank: a point of its usage curves."""

    point: list[Any]


@dataclass
class Ask:
    """From any process of an attempt, to its board. See `worker.board`."""

    attempt: list[int]  # with its trial
    subject: str
    question: str  # empty if the process that asked under this number has gone
    arguments: list[Any]
    number: int = 0


@dataclass
class Answer:
    number: int
    value: Any
    error: str = ""
    errno: int = 0


@dataclass
class TimeLeft:
    """Of the job's walltime, as the scheduler has it. To a worker, it may be of the job's allowance."""

    seconds: float
    is_of_budget: bool = False


@dataclass
class Allow:
    """To a job: under the run's budget, it may stay until it is so many seconds old."""

    seconds: float


@dataclass
class Ping:
    """To a job, which answers with its whole state."""

    number: int


@dataclass
class Received:
    """To a job: the journal has that attempt's end, or has no use for it."""

    trial: int
    attempt: int
    worker: str

    @property
    def numbers(self) -> tuple[int, int]:
        return self.trial, self.attempt


@dataclass
class Leave:
    """There is nothing more to do here. An attempt that still runs is killed."""

    is_preempted: bool = False  # or else that attempt is canceled


@dataclass
class DriverLeaves:
    heir: str  # the job that should drive next


@dataclass
class Report:
    """A worker's whole state, sent when it connects and whenever it changes."""

    worker: str
    rank: int
    host: str
    device: str
    running: list[int] | None  # trial, attempt
    ended: dict[str, Any] | None  # the exit record of its last attempt; empty if the driver has it
    leaving: bool
    trouble: str  # why it cannot start attempts, as on a node with a stale mount
    rung: list[float] | None = None  # points, score and step, while its attempt waits to be judged
    halted: list[int] | None = None  # of a rank: why it is to stop, and how often it has looked
    meet: str = ""  # of a rank: its host, and a port that is free there
    devices: dict[str, str] = field(default_factory=dict)  # of a rank: the variables with its GPUs


@dataclass
class JobReport:
    """The state of a job on one of its nodes, sent when it connects, changes or is pinged."""

    job_id: str
    incarnation: str
    node: int
    capacity: int  # the workers of the whole job
    workers: list[str] = field(default_factory=list)  # those that are alive on this node
    attempts: list[list[int | str]] = field(default_factory=list)  # running or unreceived; by whom
    call: int = 0  # which of its lines this is
    ping: int = 0  # the last that it got on this line
    age_s: float = 0
    time_left_s: float | None = None
    leaving: bool = False  # the scheduler is ending it
    trouble: str = ""  # why some of its workers cannot run
    is_useless: bool = False  # none of them can
    warning: str = ""  # about a line of its prologue that failed
    size: str = ""
    # Under a budget: the cores and GPUs that it is billed for, and the age to which it may stay.
    rate: list[float] = field(default_factory=list)
    allowed_s: float = 0
    prologue_s: float = 0

    @property
    def part(self) -> str:
        return part_of_job(self.node, self.incarnation)


def part_of_job(node: int, incarnation: str) -> str:
    """Name one copy of a job, on one node. Each has a bill of its own."""
    return f"{node}.{incarnation}"


def node_of(part: str) -> str:
    return part.partition(".")[0]


def worker_prefix(node: int, incarnation: str) -> str:
    """A worker's name tells which copy of its job has started it."""
    return f"{part_of_job(node, incarnation)}."


Message = (
    Start | End | Judgement | Halt | JobIsEnding | Printed | Used | TimeLeft | Ping | Received
    | Allow | Ask | Answer | Leave | DriverLeaves | Report | JobReport
)  # fmt: skip
_KINDS: dict[str, type[Message]] = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, vars(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, fields = json.loads(line.decode())
    return _KINDS[kind](**fields)
