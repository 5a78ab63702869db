"""A driver's life: drive the run from beside a job's workers, then close it or hand it over."""

from __future__ import annotations

import os
import signal
import socket
import sys
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

from ..background import in_background
from ..clusters import schedulers
from ..clusters.schedulers.base import JobState
from ..link import addresses, messages
from ..link.sockets import Line, Switchboard, most_lines
from ..log import logged, logger
from ..model import events as ev
from ..model.errors import ExpmanError, is_disk_full
from ..store import logs
from ..store.job_folder import HEARTBEAT_EVERY_S, Contact, FolderMovedError, JobFolder
from ..store.journal import Journal
from ..trial import staging
from . import notices, pool_size, run_endings, takeover
from .dispatch import Dispatcher
from .pool import Pool
from .search import Searcher
from .trial_queue import TrialQueue

_TICK_S = 0.1
_BUSY_TICK_S = 0.005
_REQUESTS_EVERY_S = 2.0
_PATIENCE_S = (
    5.0  # for jobs to obey, or for the scheduler to answer, when nothing else is left to do
)
_HANDOVER_S = 60.0  # before the walltime
_IDLE_S = 600.0  # for a job of the driver's own, while no other runs
_IDLE_AT_LIMIT_S = 30.0
_NO_TIME = "The last job's walltime passed before a worker was ready. Ask for a longer `walltime`."


def main(path: str, chapter: str, generation: str, job_id: str) -> None:
    """The standard input is the line to its own job."""
    folder, code = JobFolder(Path(path)), 0
    try:
        launch = folder.read_launch(int(chapter))
        Driver(folder, launch, int(generation), job_id).run(Line(socket.socket(fileno=os.dup(0))))
    except BaseException:
        logger.exception("The driver failed.")
        code = 1
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)  # without waiting for Dask's thread


class Driver:
    def __init__(
        self, folder: JobFolder, launch: ev.Launched, generation: int, job_id: str
    ) -> None:
        self._folder, self._launch, self._job_id = folder, launch, job_id
        self._terminated = self._superseded = False
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        self._job_pid = os.getppid()
        self._scheduler = schedulers.of(launch)
        self._journal = Journal(folder, launch.chapter, generation)
        self._queue = TrialQueue(folder, launch, self._journal)
        self._pool = Pool(self._queue, job_id)
        self._dispatcher = Dispatcher(self._queue, self._pool)
        self._searcher = Searcher(self._queue)
        self._switchboard = Switchboard(f"{launch.name}.driver")
        self._most_lines = most_lines(launch)
        self._opening: Future[str] | None = None
        self._address: str | None = None
        self._heartbeat_due = self._requests_due = 0.0
        self._needed_at = self._started = time.monotonic()
        self._cancel_due: float | None = None
        self._leave_due: float | None = None

    def run(self, own_line: Line) -> None:
        state = self._queue.state
        try:
            if not state.live:
                return self._announce("")
            end = self._after_too_many_drivers()
            generation, host = self._journal.generation, socket.gethostname()
            self._queue.record(
                ev.DriverStarted(
                    generation=generation,
                    job_id=self._job_id,
                    host=host,
                    follows=self._queue.follows,
                )
            )
            self._switchboard.add(own_line)
            try:
                end = end or self._drive(own_line)
            except FolderMovedError:
                end = run_endings.folder_moved()
            except ExpmanError as error:
                end = run_endings.driver_failed(error)
            except OSError as error:
                if not is_disk_full(error):
                    raise
                end = run_endings.disk_full(self._folder)
            if end:
                self._close(end)
        finally:
            self._switchboard.close()

    def _after_too_many_drivers(self) -> ev.RunEnded | None:
        state = self._queue.state
        if (
            not state.driver
            or state.drivers_without_progress < takeover.MAX_DRIVERS_WITHOUT_PROGRESS
        ):
            return None
        log = self._folder.job_log(self._launch.chapter, "driver", state.driver.job_id)
        return run_endings.drivers_keep_dying(state.drivers_without_progress, logs.last_lines(log))

    def _drive(self, own_line: Line) -> ev.RunEnded | None:
        """Return how the run ends, or None if it is left to another driver."""
        queue, pool, dispatcher = self._queue, self._pool, self._dispatcher
        queue.flush()
        if self._launch.interface and self._scheduler.spans_hosts:
            addresses.hosts(self._launch)  # a wrong one ends the run before any trial has begun
        self._opening = in_background(lambda: self._switchboard.open(self._folder, self._launch))
        while True:
            self._tend_files()
            if self._superseded or os.getppid() != self._job_pid:
                return None
            if self._terminated:
                self._hand_over(signaled=True)
                return None
            if not own_line.open and all(s.job_id != self._job_id for s in queue.running()):
                is_useful = self._job_id in queue.state.useful_jobs
                pool.dismiss(self._job_id, "" if is_useful else _NO_TIME)
            self._searcher.tend(dispatcher.waiting)
            if pool.may_dispatch:
                dispatcher.plan()
            is_settled = pool.tend(dispatcher.on_line)
            dispatcher.tell_time_left(pool.time_left)
            pool.time_left = {}
            # Jobs on other nodes would outlive a crash of this one, with orders that it forgot.
            queue.flush(sync=self._scheduler.spans_hosts)
            dispatcher.send()
            if end := self._ending() or pool.end:
                return end
            if self._should_leave():
                # The last thing that a driver owes the run is a job to go on with.
                self._leave_due = self._leave_due or time.monotonic() + 2 * _PATIENCE_S
                if (is_settled and not pool.insists()) or time.monotonic() > self._leave_due:
                    if not (end := pool.end_without_jobs()):
                        self._hand_over(signaled=False)
                    return end
            is_busy = dispatcher.waiting or (not is_settled and not self._scheduler.has_queue)
            self._listen(_BUSY_TICK_S if is_busy else _TICK_S)

    def _listen(self, timeout_s: float) -> None:
        for line, said in self._switchboard.listen(timeout_s):
            self._dispatcher.hear(line, said)

    def _should_leave(self) -> bool:
        """Tell whether to hand over to another job. Also dismiss a driver's own job that is idle or near its walltime."""
        state, dispatcher = self._queue.state, self._dispatcher
        own = state.holders.get(self._job_id)
        if own is None:
            return self._job_id in state.ended_jobs
        margin_s = self._margin_s(is_own=not own.workers)
        is_late = dispatcher.time_left_s(self._job_id) < margin_s
        if not own.workers:
            if is_late or self._is_in_the_way():
                has_served = bool(state.useful_jobs or state.running)
                self._pool.dismiss(
                    self._job_id, "" if has_served and is_late else "The driver had no work to do."
                )
            return False
        if not is_late and not self._launch.has_driver_job:
            return False
        heir = dispatcher.heir(self._job_id, 2 * margin_s)
        return bool(heir) and (is_late or not state.holders[heir].workers)

    def _margin_s(self, *, is_own: bool) -> float:
        walltime_s = self._launch.driver_walltime_s if is_own else self._launch.walltime_s
        return min(_HANDOVER_S, walltime_s / 5) if walltime_s else _HANDOVER_S

    def _is_in_the_way(self) -> bool:
        """A job of the driver's own may be what keeps the pool waiting. Any job can drive."""
        pool = pool_size.in_pool(self._pool.jobs)
        if not pool or any(job.state is not JobState.PENDING for job in pool):
            self._needed_at = time.monotonic()
        is_at_limit = any(self._scheduler.is_at_limit(job.why_pending) for job in pool)
        return time.monotonic() > self._needed_at + (_IDLE_AT_LIMIT_S if is_at_limit else _IDLE_S)

    def _hand_over(self, *, signaled: bool) -> None:
        preempted = False
        if signaled:
            asking = in_background(lambda: self._scheduler.is_preempted(self._job_id))
            preempted = bool(wait([asking], _PATIENCE_S).done) and asking.result()
        heir = self._dispatcher.heir(self._job_id, 2 * self._margin_s(is_own=False))
        self._queue.record(ev.DriverLeft(signaled=signaled, preempted=preempted))
        self._queue.flush(sync=True)
        self._announce(None, has_left=True, heir=heir)
        self._dispatcher.tell_all(messages.DriverLeaves(heir))
        if self._dispatcher.on_line - {self._job_id} and self._scheduler.spans_hosts:
            time.sleep(_TICK_S)  # for Dask to send that

    def _announce(self, address: str | None, *, has_left: bool = False, heir: str = "") -> None:
        with logged("tell the jobs where the driver is", OSError):
            if self._folder.marker_file.exists():
                contact = Contact(self._job_id, address, has_left, heir)
                self._folder.announce(self._launch.chapter, self._journal.generation, contact)

    def _tend_files(self) -> None:
        now = time.monotonic()
        if now >= self._requests_due:
            # A short run answers at once, and a long one costs the file server little.
            age_s = now - self._started
            self._requests_due = now + min(
                max(self._scheduler.tick_s, age_s / 30), _REQUESTS_EVERY_S
            )
            self._folder.check_in_place(self._launch.chapter, self._journal.generation)
            self._superseded = self._journal.superseded
            self._read_requests()
            self._pool.keep_within(self._most_lines)
        if self._opening and self._opening.done():
            self._address, self._opening, self._heartbeat_due = self._opening.result(), None, now
        if now >= self._heartbeat_due and not self._superseded:
            self._heartbeat_due = now + HEARTBEAT_EVERY_S
            self._announce(self._address)

    def _read_requests(self) -> None:
        for request in self._folder.requests(self._launch.chapter, self._queue.state.requests):
            self._queue.record(request)

    def _ending(self) -> ev.RunEnded | None:
        state = self._queue.state
        if state.asked == "cancel":
            self._cancel_due = self._cancel_due or time.monotonic() + _PATIENCE_S
            if time.monotonic() > self._cancel_due:
                return run_endings.on_request("cancel")
        if run_endings.natural_end(state):
            self._read_requests()  # a restart may have come just now
        return run_endings.natural_end(state)

    def _close(self, end: ev.RunEnded) -> None:
        """End the jobs first: once the journal says that the run is over, it may be deleted."""
        queue, state = self._queue, self._queue.state
        self._journal.give_up_reserve()
        self._announce("")
        self._dispatcher.tell_all(messages.Leave())
        has_epilogue = self._launch.has_epilogue and end.status in ("complete", "stopped")
        spared = self._dispatcher.on_line | (state.holders.keys() if has_epilogue else set())
        canceling = self._pool.cancel_all(spared)
        give_up = time.monotonic() + _PATIENCE_S
        while (self._dispatcher.on_line or not canceling.done()) and time.monotonic() < give_up:
            self._listen(_BUSY_TICK_S)
        for start in queue.running():
            queue.collect(start)
        if not self._scheduler.cleans_up_jobs:
            staging.remove_after_kill(queue.spec.uid, {**os.environ, **self._launch.env})
        self._notify(end)
        # This job's own epilogue is still to come, so a refresh ends the run.
        queue.record(ev.DriverLeft(is_done=True) if has_epilogue else end)
        queue.flush(sync=True)
        canceling.result()

    def _notify(self, end: ev.RunEnded) -> None:
        """Before the end is recorded, as the job folder may go once it is."""
        queue, launch = self._queue, self._launch
        with logged("run the notify command", OSError):
            if (command := launch.options.get("notify")) and notices.claim(self._folder, launch):
                id = "/".join(Path(self._folder.marker().get("owner", "")).parts[-2:])
                state = queue.state.after([end])
                if failure := notices.send(
                    command, id, state.spec_now(queue.spec), state, launch.workdir
                ):
                    queue.record(ev.Warned(text=failure))
