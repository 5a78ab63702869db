"""Keeps the right jobs in the scheduler: as many workers as there is work for, and a successor."""

from __future__ import annotations

import time
from collections import Counter

from .. import files
from ..clusters import schedulers
from ..clusters.schedulers.base import (
    Job,
    JobControl,
    JobState,
    SchedulerError,
    look_up,
    of_launch,
)
from ..log import logged, logger
from ..model import events as ev
from ..model.status import Status
from ..store import logs
from . import retries, run_endings
from .trial_queue import TrialQueue

MAX_FAILED_STARTS = 4  # in a row, in one slot
_FIRST_LOOK_S = 0.05  # of the scheduler's usual interval, after something looked wrong
_RETRY_REFUSED_S = 60.0
_MAX_REFUSALS_ONCE_RUNNING = 12 * 60


class Pool:
    def __init__(self, queue: TrialQueue, scheduler: JobControl) -> None:
        self._queue, self._scheduler, self._launch = queue, scheduler, queue.launch
        self.own_id = scheduler.own_job_id()
        self.listing: list[Job] = []
        self._workers: dict[str, Job] = {}
        self._knows_workers = False  # those that an earlier driver queued
        self._successor: str | None = None
        self._connected: set[str] = set()  # ever
        if self._launch.has_epilogue:  # a worker that is in it never calls this driver
            self._connected = {a.start.job_id for t in queue.state.trials for a in t.attempts}
        self.dismissed: set[str] = set()  # told to leave, or canceled
        self._missed_at: dict[str, float] = {}
        self._failures: Counter[int] = Counter()
        self._last_failure = ""
        self._refusals = 0
        self._warned = False
        self._submit_due = self._look_due = 0.0
        self._interval_s = scheduler.poll_s * _FIRST_LOOK_S

    @property
    def owes_epilogue(self) -> bool:
        """Whether ending the workers' jobs now would cut the user's last lines short."""
        return self._launch.has_epilogue and any(
            job.state is JobState.RUNNING and job.id in self._connected
            for job in self._workers.values()
        )

    def hurry(self) -> None:
        """Ask the scheduler soon, and then ever less often."""
        self._interval_s = self._scheduler.poll_s * _FIRST_LOOK_S
        self._look_due = min(self._look_due, time.monotonic() + self._interval_s)

    def note_connected(self, job_id: str, slot: int) -> None:
        self._connected.add(job_id)
        self._workers[job_id] = Job(job_id, self._launch.job_name(slot), JobState.RUNNING)

    def note_outcome(self, job_id: str, slot: int, trouble: str) -> None:
        """A worker has reported on an attempt: it ran it, or had this trouble."""
        if not trouble:
            self._failures[slot] = 0
        elif job_id not in self.dismissed:
            self._failures[slot] += 1
            self._last_failure = f"The last was job {job_id}. {trouble}"

    def look(self) -> bool:
        """Ask the scheduler for this launch's jobs. Return whether it answered."""
        try:
            listing = of_launch(self._scheduler.jobs(), self._launch)
            if self.own_id not in (job.id for job in listing):
                raise SchedulerError("The scheduler's answer lacks even the driver's own job.")
        except SchedulerError as error:
            logger.warning("%s", error)
            return False
        self.listing = listing
        waiting = (JobState.PENDING, JobState.RUNNING)
        others = (
            j.id for j in listing if j.slot is None and j.id != self.own_id and j.state in waiting
        )
        self._successor = next(others, None)
        return True

    def watch(self, on_line: set[str]) -> None:
        """When it is due, see what became of the workers that are not on the line."""
        if time.monotonic() < self._look_due:
            return
        self._look_due = time.monotonic() + self._interval_s
        self._interval_s = min(self._interval_s * 1.5, self._scheduler.poll_s)
        if not self.look():
            return
        self._keep_successor()
        self._knows_workers = True
        before, self._workers = (
            self._workers,
            {j.id: j for j in self.listing if j.live and j.slot is not None},
        )
        for job in before.values():
            if job.id not in self._workers and job.id not in self._connected | self.dismissed:
                self._note_failed_start(job)
        for start in self._queue.running():
            if start.job_id not in on_line and not self._queue.collect(start):
                if start.job_id not in self._workers:
                    self._write_off(start, before.get(start.job_id))

    def _note_failed_start(self, job: Job) -> None:
        ended = look_up(self._scheduler, self.listing, job.id, job.name)
        log = logs.last_lines(self._queue.folder.job_log(self._launch.chapter, "worker", job.id))
        self._failures[job.slot or 0] += 1
        self._last_failure = f"The last (job {job.id}) {ended.state.value}" + (
            f":\n{log}" if log else ", and left no log."
        )

    def _write_off(self, start: ev.AttemptStarted, known: Job | None) -> None:
        job = look_up(self._scheduler, self.listing, start.job_id, known.name if known else "")
        missed_for_s = time.monotonic() - self._missed_at.setdefault(job.id, time.monotonic())
        has_begun = self._queue.folder.attempt_file(start.trial, start.attempt, "log").exists()
        if job.state is JobState.COMPLETED and has_begun and missed_for_s < files.LATE_FILE_S:
            return  # A worker that left by itself has written an exit record.
        if not schedulers.of(self._launch).cleans_up_jobs:
            self._scheduler.cancel([job.id])  # whatever the attempt had started
        self._queue.end_unreported(retries.lost(start, job, self._launch))

    def _keep_successor(self) -> None:
        if self._successor is None and not schedulers.is_single(self._launch):
            try:
                self._successor = self._scheduler.submit(
                    self._queue.folder, self._launch, after=self.own_id
                )
            except SchedulerError as error:
                logger.warning("No successor is queued, for now. %s", error)
            else:
                self._queue.record(ev.JobSubmitted(job_id=self._successor, role="driver"))

    def resize(self) -> ev.RunEnded | None:
        """Queue one missing worker, or cancel spare ones. Say so if the pool can never start."""
        state = self._queue.state
        # Until the setup is done, further workers would only hold their GPUs.
        slots = 1 if self._queue.awaits_setup else self._launch.slots
        wanted = min(slots, len(state.queued) + len(state.running) + state.to_draw)
        active = [
            j
            for j in self._workers.values()
            if j.id not in self.dismissed and j.state is not JobState.ENDING
        ]
        if len(active) > wanted:
            self._cancel_spare(active, len(active) - wanted)
        if len(active) >= wanted or not (state.queued or state.to_draw) or not self._knows_workers:
            return None
        if self._is_too_late():
            return None if active or state.running else run_endings.out_of_walltime(self._launch)
        taken = {job.slot for job in active}
        free = [
            s
            for s in range(self._launch.slots)
            if s not in taken and self._failures[s] < MAX_FAILED_STARTS
        ]
        # A request that has worked before is refused by a passing limit, such as on queued jobs.
        patience = (
            _MAX_REFUSALS_ONCE_RUNNING if state.status is Status.RUNNING else MAX_FAILED_STARTS
        )
        if not active and (not free or self._refusals >= patience):
            return run_endings.workers_cannot_start(self._last_failure)
        if not free and not self._warned:
            self._warned = True
            text = f"It goes on with a smaller pool, as some workers cannot start. {self._last_failure}"
            self._queue.record(ev.Warned(text=text))
        if free and time.monotonic() >= self._submit_due:
            self._submit(free[0])
        return None

    def _is_too_late(self) -> bool:
        """In a single allocation, a new worker has no more time than the one that left."""
        if not schedulers.is_single(self._launch) or self._queue.state.status is not Status.RUNNING:
            return False
        left_s = self._scheduler.time_left_s(self.own_id)
        # A worker keeps a moment in hand, and so gives up a little earlier than this would.
        return (
            left_s is not None
            and left_s < self._queue.least_useful_time_s() + self._launch.grace_s / 5
        )

    def _submit(self, slot: int) -> None:
        try:
            job_id = self._scheduler.submit(self._queue.folder, self._launch, slot)
        except SchedulerError as error:
            logger.warning("%s", error)
            self._last_failure = str(error)
            # A scheduler that is down refuses nothing: wait for it.
            self._refusals += self.look()
            self._submit_due = time.monotonic() + min(2**self._refusals, _RETRY_REFUSED_S)
            return
        self._refusals = 0
        self._workers[job_id] = Job(job_id, self._launch.job_name(slot), JobState.PENDING)
        self._queue.record(ev.JobSubmitted(job_id=job_id, role="worker"))
        self.hurry()

    def _cancel_spare(self, active: list[Job], count: int) -> None:
        needed = self._connected | {start.job_id for start in self._queue.running()}
        spare = sorted(
            (j for j in active if j.id not in needed), key=lambda j: j.state is not JobState.PENDING
        )
        ids = [job.id for job in spare[:count]]
        self.dismissed.update(ids)
        with logged("cancel spare jobs", SchedulerError):  # then they start, and are sent away
            self._scheduler.cancel(ids)

    def cancel_all(self) -> None:
        self.look()
        listed = [job.id for job in self.listing if job.live]
        try:
            self._scheduler.cancel(
                {*self._workers, *listed, self._successor or ""} - {"", self.own_id}
            )
        except SchedulerError as error:  # each finds the run closed, and leaves
            logger.warning("%s", error)
