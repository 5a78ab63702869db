"""The program of a driver. Only writes happen in its loop, so no read holds up its heartbeat."""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from ..background import in_background
from ..clusters import schedulers
from ..control import effects as fx
from ..control import run_endings
from ..control.driver import Driver, Phase, Seat
from ..control.steps import Answer, DriverInput, Failed, Heard, Now, Terminated
from ..link import addresses
from ..link.sockets import Line, Peer, Switchboard, most_lines
from ..log import logged, logger
from ..model import clock
from ..model import events as ev
from ..model.errors import ExpmanError, is_disk_full
from ..store import records
from ..store.job_folder import FolderMovedError, JobFolder
from ..store.journal import Journal
from .errands import Errands

_TICK_S = 0.1
_DISK_PATIENCE_S = 30.0


def main(
    path: str, chapter: str, generation: str, incarnation: str, lifeline: str, job_id: str
) -> None:
    """The standard input is the line to its own job. The pipe `lifeline` closes when that job dies."""
    folder, code = JobFolder(Path(path)), 0
    try:
        shell = _Shell(folder, folder.read_launch(int(chapter)), int(generation), job_id)
        shell.run(Line(socket.socket(fileno=os.dup(0))), incarnation, int(lifeline))
    except BaseException:
        logger.exception("The driver failed.")
        code = 1
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)  # without waiting for Dask's thread


def _now() -> Now:
    return Now(time.monotonic(), clock.now())


class _Shell:
    def __init__(
        self, folder: JobFolder, launch: ev.Launched, generation: int, job_id: str
    ) -> None:
        self._folder, self._launch, self._job_id = folder, launch, job_id
        self._inputs: deque[DriverInput] = deque()
        signal.signal(signal.SIGTERM, lambda *_: self._inputs.append(Terminated()))
        self._journal = Journal(folder, launch.chapter, generation)
        self._switchboard = Switchboard(f"{launch.name}.driver")
        self._errands = Errands(folder, launch, job_id, self._journal, self._switchboard)
        self._done: deque[tuple[fx.Question[Any], Future[object]]] = deque()

    def _make_driver(self, incarnation: str) -> Driver:
        folder, launch, spec = self._folder, self._launch, self._folder.read_spec()
        events, follows, segments, lacking = [], [0, 0], folder.segments(), ""
        for path, scan in zip(segments, records.scan_journal(segments), strict=True):
            events += scan.events
            if path.parent.parent == folder.chapter_dir(launch.chapter) and scan.events:
                follows = [int(path.parent.name), scan.size]
        if spec.strategy == "bayes":
            from ..search import bayes

            lacking = bayes.lacking()
        seat = Seat(
            self._job_id,
            incarnation,
            self._journal.generation,
            socket.gethostname(),
            follows,
            most_lines(launch),
            folder.may_lag(),
            lacking,
        )
        return Driver(spec, launch, events, seat, _now())

    def run(self, own_line: Line, incarnation: str, lifeline: int) -> None:
        try:
            driver = self._make_driver(incarnation)
            self._switchboard.add(own_line)
            if self._launch.interface and schedulers.of(self._launch).spans_hosts:
                try:
                    addresses.hosts(self._launch)
                except ExpmanError as error:  # a wrong one ends the run before any trial has begun
                    self._fail(error)
            while driver.phase is not Phase.DRIVING or not select.select([lifeline], [], [], 0)[0]:
                if not self._do(driver.step(_now(), self._taken()), driver):
                    break
                heard = self._switchboard.listen(0 if self._inputs else _TICK_S)
                self._inputs += [Heard(line, said) for line, said in heard]
        finally:
            self._switchboard.close()

    def _taken(self) -> list[DriverInput]:
        for question, future in [self._done.popleft() for _ in range(len(self._done))]:
            if error := future.exception():
                self._fail(error)
            else:
                self._inputs.append(Answer(question, future.result()))
        return [self._inputs.popleft() for _ in range(len(self._inputs))]

    def _fail(self, error: BaseException) -> None:
        if isinstance(error, FolderMovedError):
            self._inputs.append(Failed(run_endings.folder_moved()))
        elif isinstance(error, ExpmanError):
            self._inputs.append(Failed(run_endings.driver_failed(error)))
        elif is_disk_full(error):
            self._inputs.append(Failed(run_endings.disk_full(str(self._folder))))
        else:
            raise error

    def _do(self, effects: list[fx.Effect], driver: Driver) -> bool:
        """Return False at the driver's exit."""
        is_written, has_sent_afar = True, False
        if driver.phase is Phase.DRIVING and not (effects and isinstance(effects[0], fx.Write)):
            is_written = self._write(fx.Write([], sync=False))  # which syncs now and then
        for effect in effects:
            match effect:
                case fx.Write():
                    is_written = self._write(effect)
                case fx.Send() if is_written:
                    cast(Peer, effect.line).send(effect.message)
                    has_sent_afar |= not isinstance(effect.line, Line)
                case fx.Announce():
                    self._announce(effect)
                case fx.Thin() if not is_written:
                    self._inputs.append(Answer(effect, set(effect.trials)))
                case fx.Question():
                    self._ask(effect)
                case fx.Exit():
                    time.sleep(_TICK_S * has_sent_afar)  # for Dask to send that
                    return False
        return True

    def _write(self, write: fx.Write) -> bool:
        """Wait out a disk that a trial has filled for a moment. Return whether all is written."""
        if write.is_last:
            self._journal.give_up_reserve()
        for event in write.events:
            self._journal.append(event)
        give_up = time.monotonic() + _DISK_PATIENCE_S
        while True:
            try:
                self._journal.flush(sync=write.sync)
                return True
            except OSError as error:
                if is_disk_full(error) and time.monotonic() < give_up:
                    time.sleep(0.5)
                elif write.is_last:
                    raise
                else:
                    self._fail(error)
                    return False

    def _announce(self, effect: fx.Announce) -> None:
        if effect.contact.address == "":
            self._journal.give_up_reserve()
        with logged("tell the jobs where the driver is", OSError):
            if self._folder.marker_file.exists():
                chapter = self._launch.chapter
                self._folder.announce(chapter, self._journal.generation, effect.contact)

    def _ask(self, question: fx.Question[Any]) -> None:
        def note(future: Future[object]) -> None:
            self._done.append((question, future))
            self._switchboard.wake()

        in_background(partial(self._errands.answer, question)).add_done_callback(note)
