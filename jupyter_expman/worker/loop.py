"""A worker's loop: take an attempt, supervise it, report, and again."""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Protocol

from ..clusters.hardware import describe_share
from ..link import messages
from ..link.sockets import Line, dial
from ..log import logged
from ..model import events as ev
from ..model.status import Cause, Status
from ..store.attempt_summary import summarized
from ..trial import staging
from ..trial.stop_flags import Stop
from . import exit_status, inheritance
from .assignment import Arguments, deadline_in

_REDIAL_S = 5.0
_ANSWER_WITHIN_S = 180.0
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
    def __init__(self, arguments: Arguments) -> None:
        self._arguments, self._work = arguments, arguments.work
        self._deadline, self._is_deadline_of_budget = arguments.deadline, False
        self._is_out_of_budget = False  # for its attempt, whatever it is allowed later
        self._line: Line | None = None  # to its job; of a rank, to its leader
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
        self._line = line = self._dial()
        self._report()
        while self._attempt or not self._should_leave():
            self._wait(line)
            self._tend()
            if self._attempt:
                self._supervise(self._attempt, line)
        staging.release()
        line.close()

    def _dial(self) -> Line:
        """A rank's leader may be on another node, which may not see the run's key yet."""
        address, give_up = self._arguments.address, time.monotonic() + _ANSWER_WITHIN_S
        keys = self._work.folder.keys_dir(self._work.launch.chapter)
        while not self._terminated and time.monotonic() < give_up:
            line = dial(address, keys, may_have_threads=False)
            if select.select([line], [], [], _ANSWER_WITHIN_S)[0]:
                line.receive()
            if line.heard:
                return line
            line.close()
            time.sleep(_REDIAL_S)
        sys.exit(
            f"The worker could not reach its job or its leader at {address}. "
            "If the nodes cannot reach each other at that address, set `interface` in the cluster's profile."
        )

    def _tend(self) -> None:  # noqa: B027
        """Do what is due, and look after whatever `_watched` returns."""

    def _watched(self) -> list[Any]:
        return []

    @property
    def _is_leaving(self) -> bool:
        return self._terminated or bool(self._trouble)

    def _on_termination(self, *_: object) -> None:
        self._terminated = True

    def _should_leave(self) -> bool:
        return self._dismissed or self._is_leaving or not (self._line and self._line.open)

    def _wait(self, line: Line) -> None:
        watched: list[int | Line] = [
            self._wakeup[0],
            *self._watched(),
            *(self._attempt.pipes if self._attempt else []),
            *([line] if line.open else []),
        ]
        ready, _, _ = select.select(watched, [], [], _TICK_S)
        if self._wakeup[0] in ready:
            os.read(self._wakeup[0], 4096)
        if line in ready:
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
            case messages.TimeLeft():
                self._deadline = deadline_in(message.seconds, self._work.launch)
                self._is_deadline_of_budget = message.is_of_budget
            case messages.Leave():
                self._dismissed = True
                if attempt:
                    attempt.kill(
                        exit_status.preempted() if message.is_preempted else exit_status.canceled()
                    )

    def _start(self, order: messages.Start) -> None:
        self._is_out_of_budget = False
        try:
            is_rank = order.ranks > 1  # whose leader has done that
            self._attempt = self._begin(
                order if is_rank else inheritance.received(self._work, order)
            )
        except OSError as error:
            self._ended = ev.AttemptEnded(
                trial=order.trial, attempt=order.attempt, **exit_status.not_started(error)
            )
            if isinstance(error, FileExistsError):
                # The journal lost this attempt's start. If it ran to its own end, that end counts.
                end = self._work.folder.read_exit(order.trial, order.attempt)
                self._ended.may_still_run = end is None
                self._ended = end if end and end.status is not Status.CANCELED else self._ended
            else:
                self._trouble = self._ended.reason
            self._report()

    @abstractmethod
    def _begin(self, order: messages.Start) -> Running: ...

    def _supervise(self, attempt: Running, line: Line) -> None:
        left_s = None if self._deadline is None else self._deadline - time.monotonic()
        near_walltime = left_s is not None and left_s < self._work.launch.grace_s
        if near_walltime:
            self._is_out_of_budget = self._is_deadline_of_budget
            attempt.job_is_ending(Stop.WALLTIME)
        if self._terminated:
            attempt.job_is_ending(Stop.PREEMPTED)
        if left_s is not None and left_s <= 0:
            attempt.kill(exit_status.walltime(self._work.launch))
        if not line.open:
            attempt.kill(
                exit_status.worker_lost(self._arguments.job_id, socket.gethostname(), "was killed")
            )
        if end := attempt.poll():
            self._attempt, self._ended = None, self._recorded(end, attempt.order)
            self._report()
        elif self._reported != _awaited(attempt):
            self._report()

    def _recorded(self, end: ev.AttemptEnded, order: messages.Start) -> ev.AttemptEnded:
        if self._is_out_of_budget and end.cause == Cause.WALLTIME:
            end = replace(end, **exit_status.out_of_budget())
        end = summarized(self._work.folder, end, order.restarts)
        end = inheritance.judged(self._work, order, end)
        # The report goes by the line too, so a full disk does not lose it.
        with logged(f"write the exit record of trial {end.trial}", OSError):
            if os.access(self._work.folder.in_trial(end.trial), os.F_OK):
                self._work.folder.write_exit(end)
        return end

    def _report(self) -> None:
        self._reported = rung, halted = _awaited(self._attempt)
        if self._line:
            report = messages.Report(
                worker=self._arguments.worker,
                rank=self._arguments.rank,
                host=socket.gethostname(),
                device=self._device,
                running=list(_numbers(self._attempt)) if self._attempt else None,
                ended=ev.to_dict(self._ended) if self._ended else None,
                leaving=self._is_leaving,
                trouble=self._trouble,
                rung=rung,
                halted=halted,
            )
            self._line.send(self._completed(report))

    def _completed(self, report: messages.Report) -> messages.Report:
        return report


def _awaited(attempt: Running | None) -> tuple[list[float] | None, list[int] | None]:
    return (attempt.rung, attempt.halted) if attempt else (None, None)


def _numbers(attempt: Running) -> tuple[int, int]:
    return attempt.order.trial, attempt.order.attempt
