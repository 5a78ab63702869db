"""Makes the processes that attempts run in.

After each fork the worker has to take back every page that it writes to, which takes longer than
a very short trial does. So a worker of such trials forks for several of them at once.
"""

from __future__ import annotations

import os
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ..trial.stop_flags import path_of, shared_flags
from . import attempt
from .order import Order
from .startup import Groundwork

_SHORT_S = 0.05  # from one attempt's start to the next
_MOST_AT_ONCE = 8


class Fork:
    """A process that waits for one order, runs it, and exits."""

    def __init__(self) -> None:
        self.pid = 0
        self.flags, self._flags_fd = shared_flags()
        self.ends = [self._flags_fd] if self._flags_fd >= 0 else []
        try:
            for _ in range(3):
                self.ends += os.pipe()
        except OSError:
            self.close()
            raise
        # The worker keeps the writing ends too, so that an exit wakes it once: by its signal.
        self.log, self._log_end, self.report, self._report_end = self.ends[-6:-2]
        self._orders_end, self._orders = self.ends[-2:]

    def become(self, ground: Groundwork, worker: int) -> NoReturn:
        """In the new process."""
        os.close(self._orders)
        attempt.wait_and_run(
            ground, self.flags, worker, self._orders_end, self._log_end, self._report_end
        )

    @property
    def flags_path(self) -> str:
        return path_of(self.pid, self._flags_fd)

    def begin(self, order: Order) -> None:
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)
        self.ends.remove(self._orders_end)
        os.close(self._orders_end)
        data = order.encode()
        with suppress(BrokenPipeError):  # it has died, which is then the attempt's end
            while data:
                data = data[os.write(self._orders, data) :]

    def kill(self) -> None:
        """End it, with whatever it has started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def close(self) -> None:
        while self.ends:
            os.close(self.ends.pop())


class Forks:
    def __init__(self, ground: Groundwork, in_child: Callable[[], None]) -> None:
        """`in_child` closes what the worker must not share with an attempt."""
        self._ground, self._work, self._in_child = ground, ground.work, in_child
        self._spare: deque[Fork] = deque()
        self._at_once = 1
        self._stale_at = 0.0

    def take(self, trial: int) -> Fork:
        self.tend()
        while self._spare and os.waitpid(self._spare[0].pid, os.WNOHANG)[0]:
            self._spare.popleft().close()  # someone has killed it
        if not self._spare:
            launch = self._work.launch
            later = max(self._work.spec.size, launch.max_trials) - trial - 1
            self._restock(min(self._at_once, 1 + later // launch.slots))
        self._stale_at = time.monotonic() + _SHORT_S
        return self._spare.popleft()

    def tend(self) -> None:
        """End the spare ones, once the trials have stopped coming fast."""
        if time.monotonic() > self._stale_at:
            self._at_once = 1
            while self._spare:
                os.kill((fork := self._spare.pop()).pid, signal.SIGKILL)
                os.waitpid(fork.pid, 0)
                fork.close()

    def _restock(self, count: int) -> None:
        """At a limit on processes or open files, one will do. The forks come back to back."""
        batch, worker = [Fork()], os.getpid()
        with suppress(OSError):
            while len(batch) < count:
                batch.append(Fork())
        ends = {end for fork in batch for end in fork.ends}
        try:
            for fork in batch:
                if not (pid := os.fork()):
                    self._in_child()
                    for end in ends.difference(fork.ends):
                        os.close(end)
                    fork.become(self._ground, worker)
                fork.pid = pid
        except OSError:
            if not batch[0].pid:
                raise
        finally:
            for fork in batch:
                if fork.pid:
                    self._spare.append(fork)
                else:
                    fork.close()
        # A scheduler may add up the memory of a job's processes, shared or not.
        if self._work.launch.scheduler == "local":
            self._at_once = min(3 * self._at_once, _MOST_AT_ONCE)
