"""The program of a worker that has its trials to itself."""

from __future__ import annotations

from ..link import messages
from ..link.uplink import Uplink
from ..store.logs import LogWriter
from . import startup
from .fork import Forks
from .loop import Running, Worker
from .startup import Posting
from .supervisor import Log, Supervised


def main(*words: str) -> None:
    Forking(Posting.read(*words)).run()


class Forking(Worker):
    def __init__(self, posting: Posting) -> None:
        ground = startup.prepare(posting)
        # Only now, as an uplink counts its wait for the driver from its making.
        super().__init__(posting, self._make_uplink(posting))
        self._forks = Forks(ground, self._close_in_child)

    def _make_uplink(self, posting: Posting) -> Uplink:
        return Uplink(posting.work.folder, posting.work.launch)

    def _tend(self) -> None:
        self._forks.tend()

    def _begin(self, order: messages.Start) -> Running:
        return Supervised(self._work, order, self._log_of(order), self._forks.take(order.trial))

    def _log_of(self, order: messages.Start) -> Log:
        return LogWriter(self._work.folder, order.trial, order.attempt)

    def _close_in_child(self) -> None:
        # An attempt that held the line open would hide this worker's death from the driver.
        if self._uplink.line:
            self._uplink.line.close()
