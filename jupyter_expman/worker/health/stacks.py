"""Has an attempt, and the processes that it forked, say where they are in their Python code."""

from __future__ import annotations

import faulthandler
import os
import re
import signal
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

import psutil

from ...log import logged

# A process that has no handler for it, such as another program, ignores it.
_SIGNAL = signal.SIGURG
_ANSWER_S = 0.15
_MAX_PROCESSES = 17
_file: list[IO[bytes]] = []


def answer_when_asked() -> None:
    """In the worker, whose forks inherit it. It works from C, so also when the interpreter is held."""
    with logged("prepare to show where a stuck trial is", OSError):
        _file.append(tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
        faulthandler.register(_SIGNAL, _file[0], all_threads=True)


def above(entry: Callable[..., object], stack: str) -> str:
    """Cut one thread's stack where it reaches the file of `entry`. The rest is not the user's."""
    ours = "/".join(Path(entry.__code__.co_filename).parts[-3:])
    return re.split(rf'  File "[^"]*{re.escape(ours)}"', stack)[0]


def of(family: list[psutil.Process], entry: Callable[..., object]) -> str:
    found: dict[str, list[int]] = {}
    for process in family[:_MAX_PROCESSES] if _file else ():
        with logged(f"ask process {process.pid} for its stack", psutil.Error, OSError):
            _file[0].truncate(0)
            process.send_signal(_SIGNAL)
            time.sleep(_ANSWER_S)
            text = os.pread(_file[0].fileno(), 1 << 16, 0).decode(errors="replace")
            # The thread that took the signal is the main one, and comes last.
            threads = [above(entry, t).partition("\n")[2] for t in text.strip().split("\n\n")]
            stack = "\n  In another thread:\n".join(
                t.rstrip() for t in reversed(threads) if t.strip()
            )
            found.setdefault(stack or f"  {process.name()} did not answer.", []).append(process.pid)
    return "\n".join(
        f"{'The trial' if family[0].pid in pids else 'Its child'} (process {', '.join(map(str, pids))}), innermost call first:\n{stack}"
        for stack, pids in found.items()
    )
