"""The few bytes of memory that an attempt shares with the worker that supervises it."""

from __future__ import annotations

import ctypes
import mmap
import os
from contextlib import suppress
from enum import IntEnum


class Stop(IntEnum):
    """Why a trial is asked to stop. Of two reasons, the later one here wins."""

    NO = 0
    WALLTIME = 1
    PREEMPTED = 2
    TIMEOUT = 3
    REQUESTED = 4


class Flags(ctypes.Structure):
    stop: int  # set by the worker; the attempt sets the rest
    stop_seen: int
    reads_should_stop: bool
    uses_checkpoints: bool
    terminated: bool
    had_children: bool
    returned_at: float  # on the monotonic clock; 0 until then

    _fields_ = (
        ("stop", ctypes.c_uint8),
        ("stop_seen", ctypes.c_uint8),
        ("reads_should_stop", ctypes.c_bool),
        ("uses_checkpoints", ctypes.c_bool),
        ("terminated", ctypes.c_bool),
        ("had_children", ctypes.c_bool),
        ("returned_at", ctypes.c_double),
    )


def shared_flags() -> tuple[Flags, int]:
    """Return new flags, and the descriptor by which `flags_at` finds them; -1 where it cannot."""
    fd = os.memfd_create("expman") if hasattr(os, "memfd_create") else -1
    if fd >= 0:
        os.ftruncate(fd, ctypes.sizeof(Flags))
    return Flags.from_buffer(mmap.mmap(fd, ctypes.sizeof(Flags))), fd


def path_of(fd: int) -> str:
    return f"/proc/{os.getpid()}/fd/{fd}"


def flags_at(path: str) -> Flags:
    """For a program that an attempt has started. Where they cannot be had, it is never asked to stop."""
    with suppress(OSError), open(path, "r+b") as file:
        return Flags.from_buffer(mmap.mmap(file.fileno(), ctypes.sizeof(Flags)))
    return Flags()
