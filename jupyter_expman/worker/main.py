"""A worker's loop: take an attempt from the driver, supervise it, report, and again."""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..clusters.jobs import slot_in
from ..clusters.local import describe_share
from ..clusters.schedulers import SCHEDULERS
from ..model import events as ev
from ..model import messages
from ..store.job_folder import JobFolder
from ..store.outcomes import summarized
from . import causes, preload
from .assignment import Assignment
from .flags import Stop
from .line import Line
from .supervision import Supervised
from .uplink import Uplink

# Slurm holds a requeued driver back for two minutes.
WAIT_FOR_DRIVER_S = 180.0
_TICK_S = 0.1


def main(folder: str, chapter: str, *told_and_name: str) -> None:
    """It is told its `job`. In a single allocation, also the seconds `left` and its `place`."""
    started = time.monotonic()
    *words, name = told_and_name
    told = dict(word.split("=", 1) for word in words)
    work = Assignment.read(JobFolder(Path(folder)), int(chapter))
    if problem := work.wrong_python():
        sys.exit(problem)
    slot = slot_in(name) or 0
    deadline = _find_deadline(work.launch, told, started)
    preload.prepare(work, slot, int(told["place"]) if "place" in told else None)
    Worker(work, told["job"], slot, deadline).run()


def _find_deadline(launch: ev.Launched, told: dict[str, str], started: float) -> float | None:
    """Return when an attempt must be over, leaving a moment to report it."""
    if "left" in told:
        end = started + float(told["left"])
    # The job's prologue may have used some of the walltime.
    elif (left_s := SCHEDULERS[launch.scheduler].time_left_s(told["job"])) is not None:
        end = time.monotonic() + left_s
    elif launch.walltime_s:
        end = started + launch.walltime_s
    else:
        return None
    return end - min(10, launch.grace_s / 10)


class Worker:
    def __init__(self, work: Assignment, job_id: str, slot: int, deadline: float | None) -> None:
        self._work, self._job_id, self._slot, self._deadline = work, job_id, slot, deadline
        self._uplink = Uplink(work.folder, work.launch)
        self._attempt: Supervised | None = None
        self._ended: ev.AttemptEnded | None = None
        self._terminated = self._dismissed = False
        self._trouble = ""
        self._device = describe_share(work.launch)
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
            if self._attempt:
                self._supervise(self._attempt)
            if self._attempt or self._uplink.connected:
                needed_at = time.monotonic()
            if not self._attempt and self._should_leave():
                break
            if time.monotonic() > needed_at + WAIT_FOR_DRIVER_S:
                print(
                    f"No driver answered at {self._uplink.address or 'any address'} for "
                    f"{WAIT_FOR_DRIVER_S:g} s. If one is running, the nodes cannot reach each "
                    "other there: set `interface` in the cluster's profile.",
                    file=sys.stderr,
                )
                break
            self._wait()
        self._uplink.hang_up(patience_s=0 if self._dismissed else 2)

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
            case messages.End() if attempt and (message.trial, message.attempt) == _numbers(
                attempt
            ):
                if message.kill:
                    attempt.kill(causes.canceled())
                else:
                    attempt.ask_to_stop(Stop.REQUESTED)
            case messages.Leave():
                self._dismissed = True

    def _start(self, order: messages.Start) -> None:
        try:
            self._attempt = Supervised(self._work, order, self._close_in_child)
        except OSError as error:
            self._ended = ev.AttemptEnded(
                trial=order.trial, attempt=order.attempt, **causes.not_started(error)
            )
            if isinstance(error, FileExistsError):
                # The journal lost this attempt's start. If it ran to its end, that end counts.
                self._ended = self._work.folder.read_exit(order.trial, order.attempt) or self._ended
            else:
                self._trouble = self._ended.reason
            self._report()

    def _close_in_child(self) -> None:
        # An attempt that held the line open would hide this worker's death from the driver.
        if self._uplink.line:
            self._uplink.line.close()

    def _supervise(self, attempt: Supervised) -> None:
        left_s = self._time_left_s()
        near_walltime = left_s is not None and left_s < self._work.launch.grace_s
        if near_walltime:
            attempt.job_is_ending(Stop.WALLTIME)
        if self._terminated:
            attempt.job_is_ending(Stop.PREEMPTED)
        if left_s is not None and left_s <= 0:
            attempt.kill(causes.walltime(self._work.launch))
        if self._uplink.run_is_closed or (self._terminated and not self._uplink.driver_may_come()):
            attempt.kill(causes.canceled() if self._uplink.run_is_closed else causes.preempted())
        if end := attempt.poll():
            self._attempt = None
            self._ended = summarized(self._work.folder, end, attempt.order.restarts)
            # The report goes by the line too, so a full disk does not lose it.
            with suppress(OSError):
                if self._work.folder.trial_dir(end.trial).is_dir():
                    self._work.folder.write_exit(self._ended)
            self._report()

    def _time_left_s(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def _report(self) -> None:
        if self._uplink.line:
            report = messages.Report(
                job_id=self._job_id,
                slot=self._slot,
                host=socket.gethostname(),
                device=self._device,
                running=list(_numbers(self._attempt)) if self._attempt else None,
                ended=ev.to_dict(self._ended) if self._ended else None,
                time_left_s=self._time_left_s(),
                leaving=self._terminated or bool(self._trouble),
                trouble=self._trouble,
            )
            self._uplink.line.send(report)


def _numbers(attempt: Supervised) -> tuple[int, int]:
    return attempt.order.trial, attempt.order.attempt
