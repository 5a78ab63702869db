"""The program of a worker that has its trials to itself."""

from __future__ import annotations

import atexit
import os
from dataclasses import replace
from typing import Any

from ..link import messages
from ..metrics.usage_curves import UsageWriter
from ..model import events as ev
from ..model.status import WITH_RESULT
from ..store import homes
from ..store.logs import LogWriter
from . import inheritance, own_checkpoints, startup
from .assignment import Arguments
from .board.board import Board
from .board.desk import Desk
from .descendants import Descendants
from .fork import Fork
from .health.usage import Sink
from .loop import Running, Worker
from .peers import Peers
from .supervisor import Log, Supervisor


def main(*words: str) -> None:
    ForkingWorker(Arguments.read(*words), Peers()).run()


class ForkingWorker(Worker):
    """A worker that runs its attempts itself, as the leader of several ranks does not."""

    def __init__(self, arguments: Arguments, peers: Peers) -> None:
        self._is_done = False  # in an attempt's process it stays so
        atexit.register(self._skip_teardown)  # the first to be registered runs last
        self._preloaded = startup.prepare(arguments, peers)
        super().__init__(arguments)
        self._descendants = Descendants()
        self._pid = os.getpid()
        self._desk = Desk(f"expman-desk-{self._pid}")
        self._board: Board | None = None
        peers.desk = self._desk.switchboard.address

    def run(self) -> None:
        try:
            super().run()
        finally:
            if os.getpid() == self._pid:  # an attempt ends by this way too
                self._desk.switchboard.close()
        self._is_done = True

    def _skip_teardown(self) -> None:
        """Its job is billed until it has exited, and torch takes long to unload."""
        if self._is_done:
            os._exit(0)

    def _watched(self) -> list[Any]:
        return [self._desk.switchboard]

    def _tend(self) -> None:
        for ask in self._desk.questions():
            if self._attempt:
                self._pass_on(ask, self._attempt.order)
        if self._attempt and self._board and (fields := self._board.tend()):
            self._attempt.kill(fields)

    def _pass_on(self, ask: messages.Ask, order: messages.Start) -> None:
        self._board = self._board or Board(self._work, order)
        self._board.hear(ask, self._desk.reply)

    def _recorded(self, end: ev.AttemptEnded, order: messages.Start) -> ev.AttemptEnded:
        if self._board:
            end = self._board.close(end, have_all_returned=end.status in WITH_RESULT)
            self._board = None
        return super()._recorded(end, order)

    def _begin(self, order: messages.Start) -> Running:
        log = self._log_of(order)
        if order.attempt > 1:
            order = replace(order, home=homes.move(self._work.folder, order.trial, order.home))
            if order.legacy and order.ranks > 1 and not order.fault:
                inheritance.await_copy(self._work, order)
            order = own_checkpoints.prepared(self._work, order)
        fork = Fork(self._preloaded, self._descendants, self._close_in_child)
        return Supervisor(self._work, order, log, self._usage_of(order), fork)

    def _log_of(self, order: messages.Start) -> Log:
        return LogWriter(self._work.folder, order.trial, order.attempt)

    def _usage_of(self, order: messages.Start) -> Sink:
        return UsageWriter(self._work.folder.in_trial(order.trial, f"{order.attempt}.usage"))

    def _close_in_child(self) -> None:
        # An attempt that held the line open would hide this worker's death from its job.
        if self._line:
            self._line.close()
