"""Lets a program's own signal handler save a checkpoint before the program is killed."""

from __future__ import annotations

import functools
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ...trial.stop_flags import Flags
from ..assignment import Assignment

_LOOK_EVERY_S = 1.0
_SHELL = re.compile(r"(ba|da|k|z|t?c)?sh")


class _Noting:
    """Stands in for a program's handler of TERM, and tells the worker when it runs."""

    def __init__(self, handler: Callable[..., Any], flags: Flags) -> None:
        self.handler, self._flags, self._pid = handler, flags, os.getpid()

    def __call__(self, *args: Any) -> Any:
        if os.getpid() == self._pid:
            self._flags.has_handled_term = True
        return self.handler(*args)


def watch_handlers(flags: Flags, ours: Callable[..., Any]) -> None:
    """In an attempt. From outside, the program's handler of TERM looks the same as `ours`."""
    real_set, real_get, pid = signal.signal, signal.getsignal, os.getpid()

    def theirs(handler: Any) -> Any:
        return handler.handler if isinstance(handler, _Noting) else handler

    @functools.wraps(real_set)
    def set_handler(signalnum: int, handler: Any) -> Any:
        if signalnum != signal.SIGTERM or os.getpid() != pid:
            return theirs(real_set(signalnum, handler))
        is_own = callable(handler) and handler is not ours
        before = real_set(signalnum, _Noting(handler, flags) if is_own else handler)
        flags.handles_term = is_own
        return theirs(before)

    @functools.wraps(real_get)
    def get_handler(signalnum: int) -> Any:
        return theirs(real_get(signalnum))

    signal.signal, signal.getsignal = set_handler, get_handler


class Notice:
    """In the worker. It signals only a process that has a handler, so any other is left to finish."""

    def __init__(self, work: Assignment, flags: Flags) -> None:
        self._named = work.launch.options.get("signal")
        self._number = signal.Signals[f"SIG{self._named or 'TERM'}"]
        self._is_command = work.manifest.is_command
        self._is_program = work.manifest.is_script or self._is_command
        self._flags = flags
        self._due = 0.0
        self.is_given = False

    @property
    def is_term(self) -> bool:
        return self._number is signal.SIGTERM

    def give(self, pid: int) -> None:
        """Send the signal once, as soon as there is a handler for it."""
        flags = self._flags
        is_asked_otherwise = not self._is_program or (flags.uses_checkpoints and flags.reads)
        if self.is_given or flags.returned_at or (is_asked_otherwise and not self._named):
            return
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOOK_EVERY_S
            with suppress(psutil.Error):
                for process in list(self._listeners(psutil.Process(pid), is_attempt=True)):
                    self.is_given = True
                    process.send_signal(self._number)

    def complaints(self) -> list[str]:
        is_unheard = self._named and self._due and not self.is_given
        text = f"The trial was not sent the signal {self._named}, as it has no handler for that signal."
        return [text] if is_unheard else []

    def _listeners(
        self, process: psutil.Process, *, is_attempt: bool = False
    ) -> Iterator[psutil.Process]:
        """Go down through shells and other wrappers, which only wait for the program.

        A program with threads is none. Its helpers, such as a loader's workers, would die of the signal.
        """
        with suppress(psutil.Error):
            if is_attempt and self._is_command:
                listens = False
            elif is_attempt and self.is_term:
                listens = self._flags.handles_term
            else:
                listens = _catches(process, self._number)
            if listens:
                yield process
            is_shell = _SHELL.fullmatch(os.path.basename(process.exe()))
            if is_shell or (not listens and process.num_threads() == 1):
                for child in process.children():
                    yield from self._listeners(child)


def _catches(process: psutil.Process, number: int) -> bool:
    with suppress(OSError):
        status = Path(f"/proc/{process.pid}/status").read_bytes()
        return bool(int(status.partition(b"\nSigCgt:")[2].split()[0], 16) >> (number - 1) & 1)
    return False
