"""A worker's loop: take an attempt from the driver, supervise it, report, and again."""

from __future__ import annotations

import os
import select
import signal
import socket
import time
from abc import ABC, abstractmethod
from typing import Any, Protocol

from ..clusters.hardware import describe_share
from ..link import messages
from ..link.sockets import Line
from ..link.uplink import Uplink
from ..log import logged, logger
from ..model import events as ev
from ..store.attempt_summary import summarized
from ..trial import staging
from ..trial.stop_flags import Stop
from . import exit_status
from .startup import Arguments

# Slurm holds a requeued driver back for two minutes.
WAIT_FOR_DRIVER_S = 180.0
_TICK_S = 0.1


class Running(Protocol):
    """An attempt, in one process or on several ranks."""

    order: messages.Start

    @property
    def pipes(self) -> list[int]: ...
    @property
    def rung(self) -> list[float] | None: ...
    @property
    def halted(self) -> list[int] | None: ...
    def ask_to_stop(self, why: Stop) -> None: ...
    def job_is_ending(self, why: Stop) -> None: ...
    def judged(self, points: int, pruned: str) -> None: ...
    def kill(self, fields: exit_status.Fields) -> None: ...
    def poll(self) -> ev.AttemptEnded | None: ...


class Worker(ABC):
    meet = ""

    def __init__(self, arguments: Arguments, uplink: Uplink) -> None:
        self._arguments, self._work, self._uplink = arguments, arguments.work, uplink
        self._attempt: Running | None = None
        self._reported = _awaited(None)  # what the attempt was waiting for at the last report
        self._ended: ev.AttemptEnded | None = None
        self._terminated = self._dismissed = False
        self._trouble = ""
        self._device = describe_share(self._work.launch)
        self._wakeup = os.pipe()

    def run(self) -> None:
        for end in self._wakeup:
            os.set_blocking(end, False)
        signal.set_wakeup_fd(self._wakeup[1], warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, self._on_termination)
        needed_at = time.monotonic()
        while True:
            if self._uplink.tend():
                self._report()
            self._tend()
            if self._attempt:
                self._supervise(self._attempt)
            if self._attempt or self._uplink.connected:
                needed_at = time.monotonic()
            if not self._attempt and self._should_leave():
                break
            if time.monotonic() > needed_at + WAIT_FOR_DRIVER_S:
                logger.error(
                    "No driver answered at %s for %g s. If one is running, the nodes cannot reach "
                    "each other there: set `interface` in the cluster's profile.",
                    self._uplink.address or "any address",
                    WAIT_FOR_DRIVER_S,
                )
                break
            self._wait()
        staging.release()
        self._uplink.hang_up(patience_s=0 if self._dismissed else 2)

    def _tend(self) -> None:  # noqa: B027
        """Do what is due, and look after whatever `_watched` returns."""

    def _watched(self) -> list[Any]:
        return []

    @property
    def _is_leaving(self) -> bool:
        return self._terminated or bool(self._trouble)

    def _on_termination(self, *_: object) -> None:
        self._terminated = True
        self._uplink.hurry()

    def _should_leave(self) -> bool:
        uplink = self._uplink
        return (
            self._dismissed
            or self._terminated
            or uplink.run_is_closed
            or not uplink.driver_may_come()
        )

    def _wait(self) -> None:
        line = self._uplink.line
        watched: list[int | Line] = [
            self._wakeup[0],
            *self._watched(),
            *(self._attempt.pipes if self._attempt else []),
        ]
        ready, _, _ = select.select([*watched, line] if line else watched, [], [], _TICK_S)
        if self._wakeup[0] in ready:
            os.read(self._wakeup[0], 4096)
        if line and line in ready:
            for message in line.receive():
                self._obey(message)

    def _obey(self, message: messages.Message) -> None:
        attempt = self._attempt
        match message:
            case messages.Start() if attempt is None and not self._terminated:
                self._start(message)
            case messages.End() | messages.Judgement() if attempt and (
                message.trial,
                message.attempt,
            ) == _numbers(attempt):
                if isinstance(message, messages.Judgement):
                    attempt.judged(message.points, message.pruned)
                elif message.kill:
                    attempt.kill(exit_status.canceled())
                else:
                    attempt.ask_to_stop(Stop.REQUESTED)
            case messages.Leave():
                self._dismissed = True

    def _start(self, order: messages.Start) -> None:
        try:
            self._attempt = self._begin(order)
        except OSError as error:
            self._ended = ev.AttemptEnded(
                trial=order.trial, attempt=order.attempt, **exit_status.not_started(error)
            )
            if isinstance(error, FileExistsError):
                # The journal lost this attempt's start. If it ran to its end, that end counts.
                self._ended = self._work.folder.read_exit(order.trial, order.attempt) or self._ended
            else:
                self._trouble = self._ended.reason
            self._report()

    @abstractmethod
    def _begin(self, order: messages.Start) -> Running: ...

    def _supervise(self, attempt: Running) -> None:
        left_s = self._time_left_s()
        near_walltime = left_s is not None and left_s < self._work.launch.grace_s
        if near_walltime:
            attempt.job_is_ending(Stop.WALLTIME)
        if self._terminated:
            attempt.job_is_ending(Stop.PREEMPTED)
        if left_s is not None and left_s <= 0:
            attempt.kill(exit_status.walltime(self._work.launch))
        if self._uplink.run_is_closed or (self._terminated and not self._uplink.driver_may_come()):
            attempt.kill(
                exit_status.canceled() if self._uplink.run_is_closed else exit_status.preempted()
            )
        if end := attempt.poll():
            self._attempt, self._ended = None, self._recorded(end, attempt.order)
            self._report()
        elif (rung := attempt.rung) and not self._uplink.connected:
            attempt.judged(int(rung[0]), "")  # with no driver to compare it, it trains on
        elif self._reported != _awaited(attempt):
            self._report()

    def _recorded(self, end: ev.AttemptEnded, order: messages.Start) -> ev.AttemptEnded:
        end = summarized(self._work.folder, end, order.restarts)
        # The report goes by the line too, so a full disk does not lose it.
        with logged(f"write the exit record of trial {end.trial}", OSError):
            if os.access(self._work.folder.in_trial(end.trial), os.F_OK):
                self._work.folder.write_exit(end)
        return end

    def _time_left_s(self) -> float | None:
        deadline = self._arguments.deadline
        return None if deadline is None else deadline - time.monotonic()

    def _report(self) -> None:
        self._reported = rung, halted = _awaited(self._attempt)
        if self._uplink.line:
            report = messages.Report(
                job_id=self._arguments.job_id,
                slot=self._arguments.slot,
                host=socket.gethostname(),
                device=self._device,
                running=list(_numbers(self._attempt)) if self._attempt else None,
                ended=ev.to_dict(self._ended) if self._ended else None,
                time_left_s=self._time_left_s(),
                leaving=self._is_leaving,
                trouble=self._trouble,
                rung=rung,
                halted=halted,
                meet=self.meet,
            )
            self._uplink.line.send(report)


def _awaited(attempt: Running | None) -> tuple[list[float] | None, list[int] | None]:
    return (attempt.rung, attempt.halted) if attempt else (None, None)


def _numbers(attempt: Running) -> tuple[int, int]:
    return attempt.order.trial, attempt.order.attempt
