"""A job's workers on one node: starts them, replaces those that die, and times their trials."""

from __future__ import annotations

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from .. import files
from ..clusters import runtime
from ..clusters.steps import as_words
from ..link import messages
from ..link.sockets import Peer, Switchboard
from ..log import logger
from ..model import events as ev
from ..store.job_folder import JobFolder

MAX_FAILED_STARTS = 3  # in a row, of one worker
_RESTART_AFTER_S = 0.3  # a scheduler's TERM may reach a worker before its job
_MARK = "EXPMAN_WORKER"


@dataclass
class _Worker:
    place: int
    name: str = ""
    process: subprocess.Popen[bytes] | None = None
    line: Peer | None = None
    has_reported: bool = False
    trouble: str = ""
    failures: int = 0
    start_due: float = 0.0
    busy_since: float | None = None


class Workers:
    def __init__(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        told: dict[str, Any],
        places: range,
        node: int,
        incarnation: str,
    ) -> None:
        """Each is `told` this, with its place."""
        self._folder, self._launch, self._told = folder, launch, told
        self._prefix = messages.worker_prefix(node, incarnation)
        self.switchboard = Switchboard(
            f"{launch.name}.{told['job']}.{node}", for_container="launcher" in launch.profile
        )
        self._all = [_Worker(place) for place in places]
        self._is_ending = False
        self._farewell: messages.Leave | None = None
        self._time_left: tuple[messages.TimeLeft, float] | None = None  # and when it was told
        self._busy_s = 0.0
        self.trouble = ""  # of the last worker that was given up

    @property
    def names(self) -> list[str]:
        return [worker.name for worker in self._all if worker.process]

    @property
    def are_useless(self) -> bool:
        return bool(self._all) and all(w.failures >= MAX_FAILED_STARTS for w in self._all)

    def mean_busy_s(self) -> float:
        now = time.monotonic()
        running_s = sum(now - w.busy_since for w in self._all if w.busy_since is not None)
        return (self._busy_s + running_s) / max(1, len(self._all))

    def tend(self) -> list[messages.Report]:
        """Do what is due, and return what the workers have reported."""
        reports = []
        for line, said in self.switchboard.listen(0):
            if isinstance(said, messages.Report):
                reports.append(said)
                self._hear(line, said)
            for worker in self._all if said is None else ():
                worker.line = None if worker.line is line else worker.line
        for worker in self._all:
            # One that has a line is gone when that closes, as its last words may still be on their way.
            if worker.process and not worker.line and worker.process.poll() is not None:
                self._bury(worker, worker.process.returncode)
            may_start = not self._is_ending and worker.failures < MAX_FAILED_STARTS
            if not worker.process and may_start and time.monotonic() >= worker.start_due:
                self._start(worker)
        return reports

    def _hear(self, line: Peer, report: messages.Report) -> None:
        for worker in (w for w in self._all if w.name == report.worker):
            if not worker.has_reported and self._time_left:
                told, at = self._time_left
                line.send(replace(told, seconds=told.seconds - (time.monotonic() - at)))
            if not worker.has_reported and self._farewell:
                line.send(self._farewell)
            worker.line, worker.has_reported, worker.trouble = line, True, report.trouble
            if not report.running:
                self._note_idle(worker)
            if report.ended and not report.trouble:
                worker.failures = 0

    def _note_idle(self, worker: _Worker) -> None:
        if worker.busy_since is not None:
            self._busy_s += time.monotonic() - worker.busy_since
        worker.busy_since = None

    def _start(self, worker: _Worker) -> None:
        launch = self._launch
        worker.name = self._prefix + files.random_name()[:6]
        worker.has_reported, worker.trouble = False, ""
        told = {**self._told, "worker": worker.name, "to": self.switchboard.address}
        told["place"] = worker.place if "of" in told else None
        command = runtime.command(self._folder, launch, "leader" if launch.ranks > 1 else "worker")
        try:
            worker.process = subprocess.Popen(
                [*command, *as_words(told)],
                env={**os.environ, **launch.env, _MARK: worker.name},
                stdin=subprocess.DEVNULL,
            )
        except OSError as error:
            what = "not found" if isinstance(error, FileNotFoundError) else error.strerror
            self._note_failure(worker, f"{command[0]}: {what}")

    def _bury(self, worker: _Worker, code: int) -> None:
        worker.process, was_busy = None, worker.busy_since is not None
        self._note_idle(worker)
        if code:
            _kill_marked(worker.name)
        worker.start_due = time.monotonic() + _RESTART_AFTER_S
        if (not self._is_ending and not was_busy) or worker.trouble:
            ending = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
            self._note_failure(
                worker, worker.trouble or f"A worker {ending} before it ran a trial."
            )

    def _note_failure(self, worker: _Worker, trouble: str) -> None:
        logger.warning("%s", trouble)
        worker.failures += 1
        if worker.failures >= MAX_FAILED_STARTS:
            self.trouble = trouble

    def tell(self, message: messages.Message) -> None:
        match message:
            case messages.Start() | messages.End() | messages.Judgement():
                self._send(message)
            case messages.Leave():
                self._dismiss(message)
            case _:
                self._tell_all(message)

    def _send(self, message: messages.Start | messages.End | messages.Judgement) -> None:
        for worker in self._all:
            if worker.name == message.worker and worker.line:
                worker.line.send(message)
                if isinstance(message, messages.Start):
                    worker.busy_since = time.monotonic()

    def _tell_all(self, message: messages.Message) -> None:
        if isinstance(message, messages.TimeLeft):
            self._time_left = message, time.monotonic()
        for worker in self._all:
            if worker.line:
                worker.line.send(message)

    def _dismiss(self, farewell: messages.Leave) -> None:
        """Tell the workers to leave. Kill those that are still starting."""
        self._is_ending, self._farewell = True, farewell
        self._tell_all(farewell)
        for worker in self._all:
            if worker.process and not worker.has_reported and self._launch.ranks == 1:
                worker.process.kill()

    def terminate(self) -> None:
        """Pass on the scheduler's TERM, which may have reached this process alone."""
        self._is_ending = True
        for worker in self._all:
            if worker.process:
                worker.process.terminate()


def _kill_marked(name: str) -> None:
    """End what a dead worker's trial had started. The job goes on, so no scheduler will."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):  # it has ended, or is another user's
            if process.environ().get(_MARK) == name:
                process.kill()
