"""Every process that an attempt has started, in whatever group or session, and how they end."""

from __future__ import annotations

import ctypes
import os
import resource
import sys
import time
from contextlib import suppress

import psutil

from .own_files.handles import open_for_writing

_PR_SET_CHILD_SUBREAPER = 36
_QUIET_S = 5.0  # for a process that is left to show that it writes
_SLOW_WRITER_S = 60.0  # a monitor adds a line to its file for ever
_FAST_BYTES = 1 << 20  # in `_QUIET_S`
_DYING_S = 120.0  # a GPU's driver or a file server can hold a killed process up


class Descendants:
    """A worker adopts the orphans among them, so none can leave its tree."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._worker = psutil.Process()
        self._spared: set[psutil.Process] = set()

    def spare(self, processes: list[psutil.Process]) -> None:
        self._spared.update(processes)

    def begin(self) -> None:
        """Before an attempt. What runs by now is the worker's own relay, or is from a prologue."""
        self._spared = {process for process in self._spared if process.is_running()}
        self.spare(self.alive())

    def reap(self, pid: int) -> tuple[int, resource.struct_rusage] | None:
        """Collect those that have ended. Return this one's status and usage, if it is among them."""
        found = None
        with suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                found = ended[1:] if ended[0] == pid else found
        return found

    def alive(self) -> list[psutil.Process]:
        """Most attempts leave no process, which one call tells."""
        try:
            if sys.platform == "linux":
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return []
        found = set(self._worker.children(recursive=True)) - self._spared
        for process in self._spared:
            with suppress(psutil.Error):
                found -= set(process.children(recursive=True))
        return sorted(found, key=lambda process: process.pid)

    def kill(self) -> list[psutil.Process]:
        """Return those that were there. One may have forked meanwhile, so ask until there are none."""
        for process in (found := self.alive()):
            with suppress(psutil.Error):
                process.kill()
        return found


class Leftovers:
    """Those that outlive the attempt's own process. The next attempt waits until they are gone."""

    def __init__(self, descendants: Descendants, patience_s: float) -> None:
        """A process that writes much gets up to `patience_s`."""
        self._descendants, self._began = descendants, time.monotonic()
        self._limit = self._began + patience_s
        self._until = min(self._began + _QUIET_S, self._limit)
        self._written: dict[int, int] = {}  # bytes, by process
        self._burst = self._began, 0  # since when, and how many bytes
        self._writers: list[str] = []
        self._wrote_at = self._began
        self.warnings: list[str] = []

    def cut_short(self) -> None:
        self._limit = self._until = min(self._until, time.monotonic())

    def are_gone(self) -> bool:
        now = time.monotonic()
        if now < self._until:
            if left := self._descendants.alive():
                self._watch(left, now)
            return not left
        left = self._descendants.kill()
        if left and self._writers and self._until < self._wrote_at + _QUIET_S:
            self.warnings.append(_cut_off(self._writers))
        self._writers = []
        if left and now > self._until + _DYING_S:
            self._descendants.spare(left)
            self.warnings.append(
                f"These processes of the trial could not be killed, and may still hold its GPU: {', '.join(_names(left))}."
            )
            return True
        return not left

    def _watch(self, left: list[psutil.Process], now: float) -> None:
        written = {process.pid: _bytes_written(process) for process in left}
        more = {
            pid: max(0, count - self._written.get(pid, count)) for pid, count in written.items()
        }
        self._written = written
        since, burst = self._burst if now < self._burst[0] + _QUIET_S else (now, 0)
        self._burst = since, burst + sum(more.values())
        if writers := [p for p in left if more[p.pid] or _has_file_open(p)]:
            self._writers, self._wrote_at = _names(writers), now
            is_fast = self._burst[1] >= _FAST_BYTES
            limit = self._limit if is_fast else min(self._limit, self._began + _SLOW_WRITER_S)
            self._until = max(self._until, min(now + _QUIET_S * (1 + is_fast), limit))


def _bytes_written(process: psutil.Process) -> int:
    with suppress(psutil.Error, AttributeError):  # only Linux counts them
        return int(process.io_counters().write_chars)
    return 0


def _has_file_open(process: psutil.Process) -> bool:
    """Shared memory and terminals do not count."""
    paths = open_for_writing([process])
    return any(not path.startswith("/dev/") and os.path.isfile(path) for path in paths)


def _names(processes: list[psutil.Process]) -> list[str]:
    names = set()
    for process in processes:
        with suppress(psutil.Error):
            names.add(process.name())
    return sorted(names)


def _cut_off(names: list[str]) -> str:
    return (
        f"The trial left a process running ({', '.join(names[:3])}), which was still writing when it was killed. "
        "Its file may be incomplete. Let the trial wait for the process, or end it."
    )
