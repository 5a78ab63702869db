"""Keeps the right jobs in the scheduler, and finds out what became of those that are gone.

The scheduler is asked in the background, one call at a time, so a slow one holds up no trial.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from .. import files, shared_disk
from ..background import in_background
from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState, SchedulerError, look_up, of_launch
from ..link import messages
from ..log import logged, logger
from ..model import events as ev
from ..store import logs
from . import pool_size, retries, run_endings, takeover
from .trial_queue import TrialQueue

PROLOGUE_FAILED = "A line of job_script_prologue failed."
CANNOT_SUBMIT = "The run cannot queue further jobs."

_RETRY_REFUSED_S = 60.0
_RETRY_FORBIDDEN_S = 600.0
_STUCK_ENDING_S = 60.0  # for the scheduler to say how a job ended

Answer = TypeVar("Answer")


class Pool:
    def __init__(self, queue: TrialQueue, own_id: str) -> None:
        self._queue, self._launch, self.own_id = queue, queue.launch, own_id
        self._scheduler = schedulers.of(queue.launch)
        state = queue.state
        self._before = state.driver, state.driver_left
        self.jobs: dict[str, Job] = {}  # those that count
        self.end: ev.RunEnded | None = None
        self.may_dispatch = not takeover.must_ask_first(state, own_id)
        self.time_left: dict[str, float] = {}  # by job, for whoever takes it
        self._call: tuple[Future[Any], Callable[[Future[Any]], None]] | None = None
        self._is_listed = False  # since the last call whose outcome is unknown
        self._unwanted: set[str] = set()  # in the scheduler still
        self._unsettled: dict[str, float] = {}  # jobs whose end is awaited, each since when
        self._on_line: set[str] = set()
        self._refusal, self._refusals = "", 0
        self._submit_due = self._look_due = self._refused_at = 0.0
        self._interval_s = self._scheduler.tick_s

    def note_report(self, report: messages.JobReport) -> None:
        state, job_id = self._queue.state, report.job_id
        if job_id in state.ended_jobs or not self.may_dispatch:
            return
        if job_id not in state.holders:
            self._queue.record(ev.JobStarted(job_id=job_id, workers=report.capacity))
        known = self.jobs.get(job_id)
        if not known or known.state is JobState.PENDING:
            name = (
                known.name
                if known
                else self._launch.job_name("worker" if report.capacity else "driver")
            )
            self.jobs[job_id] = Job(job_id, name, JobState.RUNNING)
        if report.warning:
            self._warn(PROLOGUE_FAILED, report.warning)
        if report.capacity > state.pool and self._launch.fills_node:
            if self._launch.pool_may_grow and not state.scaled_to:
                self._queue.record(ev.Scaled(pool=report.capacity))
        if report.is_useless and not any(s.job_id == job_id for s in self._queue.running()):
            self.dismiss(job_id, f"The last job ({job_id}) printed:\n{report.trouble}")
        elif report.trouble:
            self._warn_of_smaller_pool(f"Job {job_id} printed:\n{report.trouble}")

    def note_silent(self, job_id: str) -> None:
        """A job's line has closed. Ask the scheduler soon, and then ever less often."""
        if job_id in self.jobs:
            self._unsettled.setdefault(job_id, time.monotonic())
            self._interval_s = self._scheduler.tick_s
            self._look_due = min(self._look_due, time.monotonic() + self._interval_s)

    def dismiss(self, job_id: str, failure: str = "") -> None:
        if job := self.jobs.pop(job_id, None):
            self._queue.record(ev.JobEnded(job_id=job_id, role=job.role, failure=failure))

    @property
    def wanted(self) -> int:
        state = self._queue.state
        # Until the setup is done, further workers would only hold their GPUs.
        is_setting_up = self._queue.awaits_setup and "successors" not in self._launch.profile
        return min(1 if is_setting_up else state.pool, state.unfinished)

    def keep_within(self, lines: int) -> None:
        """Shrink a pool whose jobs would need more lines than the driver can keep open."""
        state = self._queue.state
        if pool_size.jobs_for(self.wanted, state.per_job) > lines:
            self._queue.record(ev.Scaled(pool=lines * state.per_job))
            self._warn(
                f"The pool was cut to {state.pool}.",
                f"The node's limit on open files (`ulimit -Hn`) allows the driver only {lines} jobs. Raise `per_job`.",
            )

    def tend(self, on_line: set[str]) -> bool:
        """Take an answer, or make the next call. Return whether all is as it should be, for now."""
        if self._call and self._call[0].done():
            (future, take), self._call = self._call, None
            self._on_line = on_line
            take(future)
        if self._call or self.end:
            return False
        if time.monotonic() >= self._look_due:
            self._look()
        elif self._is_listed and self.may_dispatch:
            self._resize()
        return not self._call and not self.end

    def _ask(self, call: Callable[[], Answer], take: Callable[[Future[Answer]], None]) -> None:
        self._call = in_background(call), take

    def _look(self) -> None:
        state, launch = self._queue.state, self._launch
        known = pool_size.counting(state, launch) | {job.id: job.name for job in self.jobs.values()}
        if (before := self._before[0]) and before.job_id not in state.ended_jobs:
            known.setdefault(before.job_id, launch.job_name())
        running_before = {(s.trial, s.attempt) for s in self._queue.running()}

        def list_jobs() -> list[Job]:
            listing = of_launch(self._scheduler.jobs(), launch)
            if self.own_id not in (job.id for job in listing):
                raise SchedulerError(
                    "The scheduler's list of jobs is incomplete: the driver's own job is missing."
                )
            return look_up(self._scheduler, listing, {job.id: job.name for job in listing} | known)

        self._ask(list_jobs, lambda answer: self._take_listing(answer, running_before))

    def _take_listing(
        self, answer: Future[list[Job]], running_before: set[tuple[int, int]]
    ) -> None:
        try:
            listing = answer.result()
        except SchedulerError as error:
            logger.warning("%s", error)
            # A scheduler that cannot be reached ends nothing. A crash was no cancel, so work goes on.
            left = self._before[1]
            self.may_dispatch |= left is None or left.preempted or not left.signaled
        else:
            self._is_listed = True
            self._take_jobs([self._settled(job) for job in listing], running_before)
        is_urgent = bool(self._unsettled) or not self.may_dispatch
        self._interval_s = min(self._interval_s * 2, self._scheduler.poll_s)
        self._look_due = time.monotonic() + (
            self._interval_s if is_urgent else self._scheduler.poll_s
        )

    def _settled(self, job: Job) -> Job:
        """Correct the scheduler's state: a connected job is running, and one that is ending for long is gone."""
        if job.state is JobState.ENDING and job.id not in self._queue.state.ended_jobs:
            since = self._unsettled.setdefault(job.id, time.monotonic())
            return (
                replace(job, state=JobState.GONE)
                if time.monotonic() > since + _STUCK_ENDING_S
                else job
            )
        if job.state is JobState.GONE and self._vanished_while_waiting(job):
            return replace(job, state=JobState.CANCELED)
        if job.id in self._on_line or job.state is JobState.PENDING:
            self._unsettled.pop(job.id, None)
        is_late = job.id in self._on_line and job.state is JobState.PENDING
        return replace(job, state=JobState.RUNNING) if is_late else job

    def _vanished_while_waiting(self, job: Job) -> bool:
        """Slurm keeps no trace of an array's task that was canceled in the queue, nor may PBS of any job."""
        if job.id not in self.jobs or self.jobs[job.id].state is not JobState.PENDING:
            return False
        log = self._queue.folder.job_log(self._launch.chapter, job.role, job.id)
        others_work = any(held.workers for held in self._queue.state.holders.values())
        return job.role == "worker" and others_work and not shared_disk.shows(log)

    def _take_jobs(self, listing: list[Job], running_before: set[tuple[int, int]]) -> None:
        state = self._queue.state
        self._unwanted |= {
            j.id for j in listing if j.id in state.ended_jobs and j.state is JobState.PENDING
        }
        listing = [job for job in listing if job.id not in state.ended_jobs]
        if not self.may_dispatch and takeover.awaits_fate(state, listing, self.own_id):
            return
        self.end = takeover.reason_to_end(state, self._launch, listing, self._before)
        self._before, self.may_dispatch = (None, None), not self.end
        if self.end:
            self.jobs |= {job.id: job for job in listing if job.live}
            return
        self.time_left = {
            j.id: j.time_left_s
            for j in listing
            if j.state is JobState.RUNNING and j.time_left_s is not None
        }
        for job in listing:
            if job.id not in state.jobs:
                self._queue.record(ev.JobSubmitted(job_id=job.id, role=job.role, after=job.after))
            self.jobs[job.id] = job
            if keys := self._scheduler.why_never(job.why_pending):
                where = " under the profile's `driver` table" * (job.role == "driver")
                self._warn(
                    f"The {job.role}'s job can never start ({job.why_pending}).",
                    f"For the next run, change {keys}{where}.",
                )
        for job in listing:
            if job.state in (JobState.RUNNING, JobState.ENDING):
                self._collect_attempts(job)
            elif self._write_off_attempts(job, running_before) and not job.live:
                self._note_end(job)

    def _collect_attempts(self, job: Job) -> None:
        for start in self._queue.running() if job.id not in self._on_line else ():
            if start.job_id == job.id:
                self._queue.collect(start)

    def _write_off_attempts(self, job: Job, running_before: set[tuple[int, int]]) -> bool:
        """End the attempts of a job that no longer runs. Return False if that has to wait."""
        queue, is_done = self._queue, True
        if not job.live and not self._scheduler.cleans_up_jobs and job.id in queue.state.holders:
            self._scheduler.cancel([job.id])  # whatever its attempts had started
        for start in [s for s in queue.running() if s.job_id == job.id]:
            if (job.live and (start.trial, start.attempt) not in running_before) or queue.collect(
                start
            ):
                continue
            missed_for_s = time.monotonic() - self._unsettled.setdefault(job.id, time.monotonic())
            has_file = partial(queue.folder.has_attempt_file, start.trial, start.attempt)
            # A job that left by itself has written an exit record. One that is listed may still look empty.
            is_owed = (
                has_file("log")
                if job.state is JobState.COMPLETED
                else has_file("exit") and queue.folder.may_lag()
            )
            if is_owed and missed_for_s < files.LATE_FILE_S:
                is_done = False
            else:
                queue.end_unreported(retries.lost(start, job, self._launch))
        return is_done

    def _note_end(self, job: Job) -> None:
        state = self._queue.state
        self._unsettled.pop(job.id, None)
        failure, was_blocked = (
            "",
            pool_size.is_blocked(replace(job, state=JobState.PENDING), self.jobs),
        )
        if job.state is JobState.CANCELED:
            if not was_blocked:
                self._shrink(job)
        elif job.id not in state.useful_jobs and job.state is not JobState.PREEMPTED:
            log = logs.last_lines(
                self._queue.folder.job_log(self._launch.chapter, job.role, job.id)
            )
            failure = f"The last job ({job.id}) {self._scheduler.describe_end(job)}"
            failure += f":\n{log}" if log else ", and left no log."
        self.dismiss(job.id, failure)

    def _shrink(self, canceled: Job) -> None:
        state = self._queue.state
        jobs = pool_size.jobs_for(state.pool, state.per_job) - 1
        if jobs:
            self._queue.record(ev.Scaled(pool=jobs * state.per_job))
            self._warn(
                "The pool has shrunk, because a job was canceled in the scheduler.",
                "To enlarge the pool again, use `expman scale`.",
            )
        elif not any(j.id != canceled.id and not j.after for j in pool_size.in_pool(self.jobs)):
            self.end = run_endings.canceled_by_hand(canceled)

    def _resize(self) -> None:
        state = self._queue.state
        for job_id in pool_size.spare(state, self.jobs, self.wanted):
            self.dismiss(job_id)
            self._unwanted.add(job_id)
        if unwanted := sorted(self._unwanted):
            self._unwanted.clear()
            self._queue.flush(sync=True)  # or the next driver could take it for a cancel by hand
            self._ask(lambda: self._scheduler.cancel(unwanted), _log_failed_cancel)
            return
        lacking = pool_size.missing(state, self.jobs, self.wanted)
        if pool_size.has_given_up(state, lacking) and (state.queued or state.to_draw):
            works = state.running or state.useful_jobs & state.holders.keys()
            if not works and not any(job.workers for job in state.holders.values()):
                self.end = run_endings.workers_cannot_start(state.last_failure)
                return
            if lacking and works:
                self._warn_of_smaller_pool(state.last_failure)
        may_submit = not schedulers.is_single(self._launch) and time.monotonic() >= self._submit_due
        order = pool_size.next_order(state, self._launch, self.jobs, self.wanted, self.own_id)
        if order and may_submit:
            folder, launch = self._queue.folder, self._launch
            self._ask(
                lambda: self._scheduler.submit(folder, launch, *order),
                lambda answer: self._take_submitted(answer, order),
            )

    def _warn(self, begins: str, rest: str) -> None:
        if not any(text.startswith(begins) for text in self._queue.state.warnings):
            self._queue.record(ev.Warned(text=f"{begins} {rest}"))

    def _warn_of_smaller_pool(self, why: str) -> None:
        self._warn("The run continues with a smaller pool, because some workers cannot start.", why)

    def _take_submitted(self, answer: Future[list[str]], order: pool_size.Submission) -> None:
        try:
            ids = answer.result()
        except SchedulerError as error:
            return self._note_refusal(error)
        self._refusal, self._refusals = "", 0
        for job_id, slot in zip(ids, order.slots, strict=False):
            self._queue.record(ev.JobSubmitted(job_id=job_id, role=order.role, after=order.after))
            name = self._scheduler.name_of(self._launch, order.role, slot, order.after)
            # It may have started, and have been heard, before the scheduler answered.
            state = self.jobs[job_id].state if job_id in self.jobs else JobState.PENDING
            if job_id not in self._queue.state.ended_jobs:
                self.jobs[job_id] = Job(job_id, name, state)
        if len(ids) < len(order.slots):
            self._is_listed = False

    def _note_refusal(self, error: SchedulerError) -> None:
        logger.warning("%s", error)
        self._refusal, self._refusals = str(error), self._refusals + 1
        self._refused_at = time.monotonic()
        pause_s = min(self._scheduler.tick_s * 2 ** min(self._refusals, 20), _RETRY_REFUSED_S)
        if self._scheduler.is_unreachable(error):  # it may have been accepted all the same
            self._is_listed, self._look_due = False, time.monotonic() + pause_s
        elif self._scheduler.is_at_limit(str(error)):
            pause_s = max(pause_s, self._scheduler.poll_s / 2)
        elif "successors" in self._launch.profile:
            pause_s = _RETRY_FORBIDDEN_S
        else:
            self._warn(CANNOT_SUBMIT, run_endings.refusal_from_node(str(error)))
        self._submit_due = time.monotonic() + pause_s

    def insists(self) -> bool:
        """Tell whether the leaving driver should retry a submission that a job limit refused."""
        if self.jobs or not self._scheduler.is_at_limit(self._refusal):
            return False
        self._submit_due = min(self._submit_due, self._refused_at + 1.5 * self._scheduler.tick_s)
        return True

    def end_without_jobs(self) -> ev.RunEnded | None:
        """As the driver's job goes: return how the run ends, if it leaves no job behind."""
        state = self._queue.state
        if self.jobs or not self._is_listed:
            return None
        if state.failed_starts.get("worker"):
            return run_endings.workers_cannot_start(state.last_failure)
        return run_endings.out_of_walltime(self._launch, self._refusal)

    def cancel_all(self, spared: set[str]) -> Future[None]:
        """Cancel the jobs that will not leave by themselves, with one that is being queued now."""
        call, scheduler, launch = self._call, self._scheduler, self._launch

        def cancel() -> None:
            if call:
                call[0].exception()
            ids = {*self.jobs, *self._unwanted}
            with logged("list the jobs that are left", SchedulerError):
                if call or not self._is_listed:
                    ids |= {job.id for job in of_launch(scheduler.jobs(), launch) if job.live}
            with logged(
                "cancel the jobs that are left", SchedulerError
            ):  # each finds the run closed
                scheduler.cancel(sorted(ids - spared - {self.own_id}))

        return in_background(cancel)


def _log_failed_cancel(answer: Future[None]) -> None:
    with logged("cancel spare jobs", SchedulerError):  # then they start, and are sent away
        answer.result()
