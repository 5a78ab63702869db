"""Makes the process that an attempt runs in."""

from __future__ import annotations

import fcntl
import os
import signal
import struct
import sys
import termios
import tty
from collections.abc import Callable
from contextlib import suppress

from ..link.messages import Start
from ..log import logged
from ..receipts import pipe
from ..trial.stop_flags import path_of, shared_flags
from . import attempt
from .descendants import Descendants
from .startup import Preloaded


class Fork:
    """One attempt's process, with the flags and the pipes that it shares with its worker."""

    def __init__(
        self, preloaded: Preloaded, descendants: Descendants, in_child: Callable[[], None]
    ) -> None:
        """`in_child` closes what the worker must not share with an attempt."""
        self._preloaded, self._in_child = preloaded, in_child
        self.pid, self.descendants = 0, descendants
        self.flags, self._flags_fd = shared_flags()
        self._ends = [self._flags_fd] if self._flags_fd >= 0 else []
        try:
            work = preloaded.work
            self._ends += _terminal() if work.manifest.is_command and work.spec.parse else os.pipe()
            self._ends += os.pipe()
        except OSError:
            self.close()
            raise
        # The worker keeps the writing ends too, so that an exit wakes it once: by its signal.
        self.log, self._log_end, self.report, self._report_end = self._ends[-4:]

    def start(self, order: Start, receipt: str) -> None:
        worker = os.getpid()
        self.descendants.begin()
        try:
            self.pid = os.fork()
        except OSError:
            self.close()
            raise
        if not self.pid:
            os.setpgid(0, 0)
            self._in_child()
            os.environ[pipe.VARIABLE] = receipt
            path = path_of(os.getpid(), self._flags_fd)
            pipes = self._log_end, self._report_end
            attempt.run(self._preloaded, order, self.flags, path, worker, *pipes)
        with suppress(OSError):  # both set it, as either may come first
            os.setpgid(self.pid, self.pid)

    def kill(self) -> None:
        """End it, with whatever it has started."""
        self.descendants.kill()
        if sys.platform != "linux":  # where a worker cannot adopt orphans
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> None:
        while self._ends:
            os.close(self._ends.pop())


def _terminal() -> tuple[int, int]:
    """Into a pipe, a compiled program prints nothing until it has 4 KB. To a terminal it prints each line."""
    with logged("open a terminal for the command, whose lines may therefore come late", OSError):
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        return ours, theirs
    return os.pipe()
