"""A driver's life: claim the run, drive it, and close it or hand it over."""

from __future__ import annotations

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..clusters import schedulers
from ..clusters.schedulers.allocation import Allocation
from ..clusters.schedulers.base import JobControl
from ..link.sockets import Switchboard
from ..log import logged, logger
from ..model import events as ev
from ..model.errors import ExpmanError, is_disk_full
from ..store.job_folder import HEARTBEAT_EVERY_S, JobFolder
from ..store.journal import Journal
from ..trial import staging
from . import run_endings, takeover
from .dispatch import Dispatcher
from .pool import Pool
from .search import Searcher
from .trial_queue import TrialQueue

DISK_PATIENCE_S = 30.0
_TICK_S = 0.1
_BUSY_TICK_S = 0.005
_CANCEL_PATIENCE_S = 5.0
_HANDOVER_S = 60.0  # before the walltime


def main(path: str, chapter: str, *after_and_name: str) -> None:
    folder = JobFolder(Path(path))
    code = 0
    try:
        launch = folder.read_launch(int(chapter))
        if len(after_and_name) == 2:
            schedulers.of(launch).wait_for_end(*after_and_name)
        if not folder.chapter_dir(launch.chapter + 1).exists():
            Driver(folder, launch).run()
    except BaseException:
        logger.exception("The driver failed.")
        code = 1
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)  # without waiting for Dask's thread


class Driver:
    def __init__(self, folder: JobFolder, launch: ev.Launched) -> None:
        self._started = time.monotonic()
        self._folder, self._launch = folder, launch
        self._scheduler = schedulers.of(launch)
        self._jobs: JobControl = self._scheduler
        if (batch := schedulers.batch_of(launch)) and schedulers.is_single(launch):
            self._jobs = Allocation(batch, launch)
        self._journal = Journal(folder, launch.chapter)
        self._queue = TrialQueue(folder, launch, self._journal)
        self._pool = Pool(self._queue, self._jobs)
        self._dispatcher = Dispatcher(self._queue, self._pool)
        self._searcher = Searcher(self._queue)
        self._terminated = self._superseded = False
        self._address = ""
        self._heartbeat_due = self._requests_due = 0.0
        self._cancel_due: float | None = None

    def run(self) -> None:
        queue = self._queue
        if not queue.state.live:
            return
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        end = takeover.reason_to_end(queue, self._pool, self._jobs)
        generation = self._journal.generation
        queue.record(
            ev.DriverStarted(
                generation=generation, job_id=self._pool.own_id, host=socket.gethostname()
            )
        )
        switchboard = Switchboard(self._launch.name)
        try:
            end = end or self._drive(switchboard)
        except ExpmanError as error:
            end = run_endings.driver_failed(error)
        except OSError as error:
            if not is_disk_full(error):
                raise
            end = run_endings.disk_full(self._folder)
        finally:
            switchboard.close()
        if end:
            self._close(end)
        elif self._terminated:  # on Torque, only a death by this signal tells of a qdel
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

    def _drive(self, switchboard: Switchboard) -> ev.RunEnded | None:
        """Return how the run ends, or None if it is left to another driver."""
        queue, pool, dispatcher = self._queue, self._pool, self._dispatcher
        self._flush()
        pool.watch(set())  # which queues the successor, before anything slow
        self._flush()
        self._address = switchboard.open(self._folder, self._launch)
        handover_at = self._handover_time()
        while True:
            if self._terminated or time.monotonic() > handover_at:
                queue.record(ev.DriverLeft(signaled=self._terminated))
                self._flush(sync=True)
                return None
            self._tend_files()
            if self._superseded:
                return None
            pool.watch(dispatcher.on_line)
            self._searcher.tend(dispatcher.waiting)
            dispatcher.plan()
            # Workers on other nodes would outlive a crash of this one, with orders that it forgot.
            self._flush(sync=self._scheduler.spans_hosts)
            dispatcher.send()
            jobs_before = len(queue.state.jobs)
            if end := self._ending() or pool.resize():
                return end
            is_busy = len(queue.state.jobs) > jobs_before or dispatcher.waiting
            for line, report in switchboard.listen(_BUSY_TICK_S if is_busy else _TICK_S):
                dispatcher.hear(line, report)

    def _handover_time(self) -> float:
        own = (job for job in self._pool.listing if job.id == self._pool.own_id)
        left_s = next((job.time_left_s for job in own), None) or self._launch.driver_walltime_s
        if not left_s or schedulers.is_single(self._launch):
            return float("inf")
        return (
            self._started
            + left_s
            - min(_HANDOVER_S, (self._launch.driver_walltime_s or left_s) / 5)
        )

    def _tend_files(self) -> None:
        now = time.monotonic()
        if now >= self._requests_due:
            self._requests_due = now + self._jobs.poll_s / 20
            if not self._folder.segment(self._launch.chapter, self._journal.generation).exists():
                raise ExpmanError(f"Its job folder {self._folder.path} was deleted while it ran.")
            self._superseded = self._journal.superseded
            self._read_requests()
        if now >= self._heartbeat_due:
            self._heartbeat_due = now + HEARTBEAT_EVERY_S
            with logged("write the heartbeat", OSError):
                self._folder.announce(self._launch.chapter, self._journal.generation, self._address)

    def _read_requests(self) -> None:
        for request in self._folder.requests(self._launch.chapter, self._queue.state.requests):
            self._queue.record(request)

    def _ending(self) -> ev.RunEnded | None:
        state = self._queue.state
        if state.asked == "cancel":
            self._cancel_due = self._cancel_due or time.monotonic() + _CANCEL_PATIENCE_S
            if time.monotonic() > self._cancel_due:
                return run_endings.on_request("cancel")
        elif self._pool.owes_epilogue:
            return None
        if run_endings.natural_end(state):
            self._read_requests()  # a restart may have come just now
        return run_endings.natural_end(state)

    def _flush(self, *, sync: bool = False) -> None:
        """Write the journal, waiting out a disk that a trial has filled for a moment."""
        give_up = time.monotonic() + DISK_PATIENCE_S
        while True:
            try:
                return self._journal.flush(sync=sync)
            except OSError as error:
                if not is_disk_full(error) or time.monotonic() > give_up:
                    raise
                time.sleep(0.5)

    def _close(self, end: ev.RunEnded) -> None:
        """End the other jobs first: once the journal says that the run is over, it may be deleted."""
        self._journal.give_up_reserve()
        if self._folder.marker_file.exists():
            with logged("tell the workers that the run is closed", OSError):
                self._folder.announce(self._launch.chapter, self._journal.generation, "")
        for start in self._queue.running():
            self._queue.collect(start)
        self._pool.cancel_all()
        if not self._scheduler.cleans_up_jobs:
            staging.remove_after_kill(self._queue.spec.uid, {**os.environ, **self._launch.env})
        self._queue.record(end)
        self._flush(sync=True)
