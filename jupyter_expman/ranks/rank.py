"""The program of a worker that shares its trials. It answers to a leader in place of its job."""

from __future__ import annotations

import time
from dataclasses import replace

from .. import shared_disk
from ..link import messages
from ..link.sockets import Line
from ..metrics.usage_curves import Point
from ..model import events as ev
from ..store.logs import TAIL_BYTES
from ..trial.stop_flags import Stop
from ..worker.assignment import Arguments
from ..worker.main import ForkingWorker
from ..worker.supervisor import Supervisor
from .fellows import Fellows

_FORWARD_EVERY_S = 0.2


def main(*words: str) -> None:
    arguments = Arguments.read(*words)
    shared_disk.follow_clock_of(arguments.work.folder.path)
    _Rank(arguments).run()


class _Forwarded:
    """A log that the leader writes, so that the file has one writer."""

    failure: OSError | None = None

    def __init__(self, line: Line) -> None:
        self._line, self._held, self._due = line, bytearray(), 0.0

    def write(self, data: bytes) -> None:
        self._held += data
        if len(self._held) > 2 * TAIL_BYTES:
            self._held[TAIL_BYTES // 2 : -TAIL_BYTES] = b"\n[... output left out ...]\n"

    def flush(self) -> None:
        if time.monotonic() > self._due:
            self.close()

    def close(self) -> None:
        if self._held:
            self._line.send(messages.Printed(self._held.decode("latin-1")))
            self._held, self._due = bytearray(), time.monotonic() + _FORWARD_EVERY_S


class _ForwardedUsage:
    def __init__(self, line: Line) -> None:
        self._line = line

    def add(self, point: Point) -> None:
        self._line.send(messages.Used([*point]))

    def flush(self) -> None:
        """The leader writes the file."""


class _Rank(ForkingWorker):
    def __init__(self, arguments: Arguments) -> None:
        # A leader takes its lines from other nodes only if it has ranks there.
        self._fellows = Fellows(is_on_one_node=not arguments.address.startswith("tls://"))
        super().__init__(arguments, self._fellows)

    def _completed(self, report: messages.Report) -> messages.Report:
        return replace(report, meet=self._fellows.meet, devices=self._fellows.devices)

    def _pass_on(self, ask: messages.Ask, order: messages.Start) -> None:
        assert self._line
        self._line.send(ask)

    def _log_of(self, order: messages.Start) -> _Forwarded:
        assert self._line
        return _Forwarded(self._line)

    def _usage_of(self, order: messages.Start) -> _ForwardedUsage:
        assert self._line
        return _ForwardedUsage(self._line)

    def _obey(self, message: messages.Message) -> None:
        attempt = self._attempt
        if isinstance(message, messages.Halt) and isinstance(attempt, Supervisor):
            attempt.halt(Stop(message.why), message.read)
        elif isinstance(message, messages.JobIsEnding) and attempt:
            attempt.job_is_ending(Stop(message.why))
        elif isinstance(message, messages.Answer):
            self._desk.reply(message)
        else:
            super()._obey(message)

    def _recorded(self, end: ev.AttemptEnded, order: messages.Start) -> ev.AttemptEnded:
        return end
