"""What a driver and a worker, or a leader and a rank, say to each other: one line of JSON each."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, get_args

from ..model.spec import Drawn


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
    meet: str = ""  # host:port, where the ranks find each other


@dataclass
class End:
    """Ask an attempt to stop, or kill it."""

    trial: int
    attempt: int
    kill: bool


@dataclass
class Judgement:
    """The answer to a report's `rung`."""

    trial: int
    attempt: int
    points: int
    pruned: str  # why; empty if it may go on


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
class Leave:
    pass


@dataclass
class Report:
    """A worker's whole state, sent when it connects and whenever it changes."""

    job_id: str
    slot: int
    host: str
    device: str
    running: list[int] | None  # trial, attempt
    ended: dict[str, Any] | None  # the exit record of its last attempt
    time_left_s: float | None
    leaving: bool
    trouble: str  # why it cannot start attempts, as on a node with a stale mount
    rung: list[float] | None = None  # points and score, while its attempt waits to be judged
    halted: list[int] | None = None  # of a rank: why it is to stop, and how often it has looked
    meet: str = ""  # of rank 0


Message = Start | End | Judgement | Halt | JobIsEnding | Printed | Leave | Report
_KINDS: dict[str, type[Message]] = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, vars(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, fields = json.loads(line.decode())
    return _KINDS[kind](**fields)
