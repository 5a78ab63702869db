"""What a driver and a worker say to each other, as one line of JSON each."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from .spec import Drawn


@dataclass(frozen=True)
class Start:
    trial: int
    attempt: int
    restarts: int
    timeout_s: float | None
    drawn: Drawn | None = None


@dataclass(frozen=True)
class End:
    """Ask an attempt to stop, or kill it."""

    trial: int
    attempt: int
    kill: bool


@dataclass(frozen=True)
class Leave:
    pass


@dataclass(frozen=True)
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


Message = Start | End | Leave | Report
_KINDS: dict[str, type[Message]] = {"Start": Start, "End": End, "Leave": Leave, "Report": Report}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, vars(message)]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, fields = json.loads(line)
    return _KINDS[kind](**fields)
