"""The statuses of trials and runs."""

from __future__ import annotations

from enum import Enum


class Status(str, Enum):
    """Where a trial or a run stands. Each member equals its lower-case name.

    >>> run.status == "complete"
    True
    """

    QUEUED = "queued"
    RUNNING = "running"
    COMPLETE = "complete"
    STOPPED = "stopped"
    CANCELED = "canceled"
    ERROR = "error"
    INTERRUPTED = "interrupted"
    DISCARDED = "discarded"

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return repr(self.value)


class Cause(str, Enum):
    """What ended an attempt before its function had finished."""

    EXCEPTION = "exception"
    EXIT = "exit"
    CRASH = "crash"
    MEMORY = "memory"
    DISK = "disk"
    TIMEOUT = "timeout"
    WALLTIME = "walltime"
    BUDGET = "budget"
    PREEMPTED = "preempted"
    NODE = "node"
    SIGNAL = "signal"
    REQUESTED = "requested"
    PRUNED = "pruned"
    FILES = "files"  # it did not have a file to itself, or not as it was submitted
    MISMATCH = "mismatch"  # its program did not get its parameters
    NEVER_BEGAN = "never-began"


LIVE = frozenset({Status.QUEUED, Status.RUNNING})
WITH_RESULT = frozenset({Status.COMPLETE, Status.STOPPED})
FAILED = frozenset({Status.ERROR, Status.INTERRUPTED})
RESUMABLE = FAILED | {Status.CANCELED}
