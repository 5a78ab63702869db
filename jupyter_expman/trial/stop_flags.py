"""The few bytes of memory that an attempt shares with the worker that supervises it."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import tempfile
from enum import IntEnum
from typing import Any

from ..log import logged


class Stop(IntEnum):
    """Why a trial is asked to stop. Of two reasons, the later one here wins."""

    NO = 0
    WALLTIME = 1
    PREEMPTED = 2
    TIMEOUT = 3
    PRUNED = 4
    REQUESTED = 5


class Sight(IntEnum):
    """Which of an attempt's opens its worker watches."""

    NONE = 0
    FROZEN_FILES = 1
    FOLDERS = 2


_C_TYPES: dict[str, Any] = {"int": ctypes.c_int64, "float": ctypes.c_double, "bool": ctypes.c_bool}


class Flags(ctypes.Structure):
    # The worker sets these.
    stop: int
    stop_at: int  # the first read of `should_stop` that sees it; 0 while ranks are agreeing on that
    judged: int  # the last rung that was answered
    sight: int
    is_blind: bool  # this system does not let it watch
    # The attempt sets these.
    sight_wanted: int
    stop_seen: int
    reads: int  # of `should_stop`
    rung: int  # the number of points at which it asks to be judged
    score: float
    step: int  # of the objective's last point
    points: int  # of the objective, where trials are pruned
    beats: int  # the signs of life that leave no trace in its files
    data_wait_s: float
    gpu_reserved_bytes: int
    uses_checkpoints: bool
    knows_rank: bool
    is_judged_inside: bool  # or else its worker follows the objective's curve
    is_setting_up: bool
    is_staging: bool
    has_staged: bool
    used_gpu: bool
    terminated: bool
    handles_term: bool  # with a handler of the program's own
    has_handled_term: bool
    had_children: bool
    has_copies: bool  # which Lightning has started. When one fails, it kills the first.
    is_shielded: bool  # from TERM, in its last moments; until then our own handler was in place
    returned_at: float  # on the monotonic clock; 0 until then

    _fields_ = tuple((name, _C_TYPES[kind]) for name, kind in __annotations__.items())


def shared_flags() -> tuple[Flags, int]:
    """Return new flags, and the descriptor by which `flags_at` finds them; -1 where it cannot."""
    fd = _file_in_memory(size := ctypes.sizeof(Flags))
    return Flags.from_buffer(mmap.mmap(fd, size)), fd


def _file_in_memory(size: int) -> int:
    if hasattr(os, "memfd_create"):
        os.ftruncate(fd := os.memfd_create("expman"), size)
        return fd
    if sys.platform == "linux":  # conda builds Python for an old C library, which lacks that call
        with (
            logged("share the trial's flags with its child processes", OSError),
            tempfile.TemporaryFile(dir="/dev/shm", buffering=0) as file,
        ):
            file.write(bytes(size))
            return os.dup(file.fileno())
    return -1


def path_of(pid: int, fd: int) -> str:
    return f"/proc/{pid}/fd/{fd}"


def flags_at(path: str) -> Flags:
    """For a program that an attempt has started. Where they cannot be had, it is never asked to stop."""
    with logged("share the flags of the trial", OSError), open(path, "r+b") as file:
        return Flags.from_buffer(mmap.mmap(file.fileno(), ctypes.sizeof(Flags)))
    return Flags()
