"""Keeps the right jobs in the scheduler, and finds out what became of those that are gone.

The scheduler is asked one call at a time, and no trial waits for a slow one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState, SchedulerError
from ..link import messages
from ..model import events as ev
from . import pool_size, run_endings, takeover
from .allotment import Allotment, allot
from .attempts import Attempts
from .budget import Budget
from .effects import Cancel, Fates, FindFates, ListJobs, Question, Submit, Value
from .refusals import CANNOT_SUBMIT, Refusals
from .roster import Roster
from .steps import Step
from .trial_queue import TrialQueue

PROLOGUE_FAILED = "prologue-failed"  # the code of a warning

_STUCK_ENDING_S = 60.0  # for the scheduler to say how a job ended
_NO_ANSWER_S = 20.0


class Pool:
    def __init__(
        self,
        step: Step,
        queue: TrialQueue,
        attempts: Attempts,
        roster: Roster,
        budget: Budget,
        own_id: str,
    ) -> None:
        self._step, self._queue, self._attempts, self._roster = step, queue, attempts, roster
        self._launch, self.budget, self.own_id = queue.launch, budget, own_id
        self._scheduler = schedulers.of(queue.launch)
        state = queue.state
        self._before = state.driver, state.driver_left
        self.jobs: dict[str, Job] = {}  # those that count
        self.end: ev.RunEnded | None = None
        self.may_dispatch = not takeover.must_ask_first(state, own_id)
        self.time_left: dict[str, float] = {}  # by job, for whoever takes it
        self.first_order: Submit | None = None  # no other job is queued before it
        self._called_at: float | None = None  # while a call is open
        self._is_listed = False  # since the last call whose outcome is unknown
        self._look_failed = False
        self._fates_known_at = -math.inf
        self._unwanted: set[str] = set()  # in the scheduler still
        self._unsettled: dict[str, float] = {}  # jobs whose end is awaited, each since when
        self._never_since = math.inf
        self._on_line: set[str] = set()
        self._allotted: tuple[list[object], Allotment] | None = None
        self._was_right_for: list[object] = []
        self._refusals = Refusals(self._scheduler, self._launch)
        self._look_due, self._interval_s = step.now, self._scheduler.tick_s

    @property
    def is_cut_off(self) -> bool:
        """Whether the scheduler is out of this driver's reach."""
        is_late = self._called_at is not None and self._step.now > self._called_at + _NO_ANSWER_S
        return self._scheduler.spans_hosts and (self._look_failed or is_late)

    def note_report(self, report: messages.JobReport) -> None:
        state, job_id = self._queue.state, report.job_id
        if job_id in state.ended_jobs or not self.may_dispatch:
            return
        if job_id not in state.holders:
            self._queue.record(
                ev.JobStarted(job_id=job_id, workers=report.capacity, size=report.size)
            )
        known = self.jobs.get(job_id)
        if not known or known.state is JobState.PENDING:
            role: ev.Role = "worker" if report.capacity else "driver"
            name = known.name if known else self._launch.sized(report.size).job_name(role)
            self.jobs[job_id] = Job(job_id, name, JobState.RUNNING)
        if report.warning:
            self._warn(PROLOGUE_FAILED, "A line of job_script_prologue failed.", report.warning)
        if report.capacity > state.pool and self._launch.fills_node and not report.size:
            if self._launch.pool_may_grow and not state.scaled_to:
                self._queue.record(ev.Scaled(pool=report.capacity))
        if report.is_useless and not self._queue.running_in(job_id):
            self.dismiss(job_id, f"The last job ({job_id}) printed:\n{report.trouble}")
        elif report.trouble:
            self._warn_of_smaller_pool(f"Job {job_id} printed:\n{report.trouble}")

    def _look_soon(self) -> None:
        """And then ever less often."""
        self._interval_s = self._scheduler.tick_s
        self._look_due = min(self._look_due, self._step.now + self._interval_s)

    def knows_fates_since(self, moment: float) -> bool:
        """Tell whether the scheduler has been asked since, and no job is ending. If not, ask it."""
        if self._fates_known_at < moment and not self._unsettled and self._called_at is None:
            self._look_due = self._step.now
        return self._fates_known_at >= moment

    def dismiss(self, job_id: str, failure: str = "") -> None:
        self._unsettled.pop(job_id, None)
        if job := self.jobs.pop(job_id, None):
            self._queue.record(ev.JobEnded(job_id=job_id, role=job.role, failure=failure))

    def give_up(self, job_id: str) -> None:
        """A job that waits is also taken out of the queue."""
        if (job := self.jobs.get(job_id)) and job.state is JobState.PENDING:
            self._unwanted.add(job_id)
        self.dismiss(job_id)

    @property
    def refusal(self) -> str:
        """What the scheduler said as it refused the last job."""
        last = self._refusals.last
        return "" if self._scheduler.is_unreachable(SchedulerError(last)) else last

    def _facts(self) -> list[object]:
        """All that the pool's size depends on. In most steps none of it has changed."""
        paid = self.budget.most_workers(self.jobs)
        return [self._queue.records, self._queue.awaits_setup, paid, *self.jobs.values()]

    def wanted(self) -> Allotment:
        if not self._allotted or self._allotted[0] != self._facts():
            self._allotted = self._facts(), self._allot()
        return self._allotted[1]

    def _allot(self) -> Allotment:
        state = self._queue.state
        # Until the setup is done, further workers would only hold their GPUs.
        is_setting_up = self._queue.awaits_setup and "successors" not in self._launch.profile
        pool, jobs = 1 if is_setting_up else state.pool, pool_size.in_pool(self.jobs)
        paid = self.budget.most_workers(self.jobs)
        return allot(state, self._launch, jobs, self._queue.demand(), pool, paid)

    def keep_within(self, lines: int) -> None:
        """Shrink a pool whose jobs would need more lines than the driver can keep open."""
        state = self._queue.state
        per_job = min(state.per_job.values())
        if state.pool > lines * per_job and self.wanted().workers.total() > lines * per_job:
            self._queue.record(ev.Scaled(pool=lines * per_job))
            self._warn(
                f"pool-cut-{state.pool}",
                f"The pool was cut to {state.pool}.",
                f"The node's limit on open files (`ulimit -Hn`) allows the driver only {lines} jobs. Raise `per_job`.",
            )

    def tend(self) -> bool:
        """Make the next call, if one is due. Return whether all is as it should be, for now."""
        on_line = self._roster.on_line
        if silent := (self._on_line - on_line) & self.jobs.keys():
            self._unsettled = dict.fromkeys(sorted(silent), self._step.now) | self._unsettled
            self._look_soon()
        elif on_line - self._on_line and self._unsettled:  # it may have taken one's place
            self._look_soon()
        self._on_line = on_line
        if self._called_at is None and not self.end:
            if self._step.now >= self._look_due:
                self._look()
            elif self._is_listed and self.may_dispatch:
                now, refusals = self._step.now, self._refusals
                facts = [refusals.has_room(now), now >= refusals.submit_due, *self._facts()]
                if facts != self._was_right_for or self._unwanted or self.first_order:
                    self._resize()
                    self._was_right_for = facts if self._called_at is None else []
        return self._called_at is None and not self.end

    def _call(self, question: Question[Value], take: Callable[[Value], None]) -> None:
        def answered(value: Value) -> None:
            self._called_at = None
            take(value)

        self._called_at = self._step.now
        self._step.ask(question, answered)

    def _look(self) -> None:
        state, launch = self._queue.state, self._launch
        known = pool_size.counting(state, launch) | {job.id: job.name for job in self.jobs.values()}
        if (before := self._before[0]) and before.job_id not in state.ended_jobs:
            known.setdefault(before.job_id, launch.job_name())
        running = self._queue.running()
        for start in running:
            known.setdefault(start.job_id, launch.sized(start.size).job_name())
        explained = frozenset(state.ended_jobs | state.useful_jobs)
        question = FindFates(known, explained, frozenset(state.holders))
        self._call(question, partial(self._take_fates, self._step.now, running))

    def _take_fates(
        self, asked_at: float, running: list[ev.AttemptStarted], answer: Fates | SchedulerError
    ) -> None:
        on_line = self._roster.on_line
        self._look_failed, is_ending = isinstance(answer, SchedulerError), False
        if isinstance(answer, SchedulerError):
            # A scheduler that cannot be reached ends nothing. A crash was no cancel, so work goes on.
            left = self._before[1]
            self.may_dispatch |= left is None or left.preempted or not left.signaled
        elif not self.end:
            self._is_listed = True
            listing = [self._settled(job, on_line, answer.logs) for job in answer.jobs]
            holders = self._queue.state.holders
            is_ending = any(j.state is JobState.ENDING and j.id in holders for j in listing)
            self._take_jobs(listing, answer.logs, running)
            self.budget.accounts.note_listing([job.id for job in answer.jobs if job.live])
        for start in self._queue.running():
            if start.job_id not in on_line:
                self._attempts.look_for_result(start)
        self._attempts.look_for_late_results()
        if not is_ending:
            self._fates_known_at = asked_at
        is_urgent = bool(self._unsettled) or not self.may_dispatch
        self._interval_s = min(self._interval_s * 2, self._scheduler.poll_s)
        pause_s = self._interval_s if is_urgent else self._scheduler.poll_s
        self._look_due = self._step.now + pause_s

    def _settled(self, job: Job, on_line: set[str], logs: dict[str, str]) -> Job:
        """Correct the scheduler's state: a connected job is running, and one that is ending for long is gone."""
        if job.state is JobState.ENDING and job.id not in self._queue.state.ended_jobs:
            since = self._unsettled.setdefault(job.id, self._step.now)
            is_stuck = self._step.now > since + _STUCK_ENDING_S
            return replace(job, state=JobState.GONE) if is_stuck else job
        if job.state is JobState.GONE and job.id not in logs and self._was_waiting(job):
            return replace(job, state=JobState.CANCELED)
        if job.id in on_line or job.state is JobState.PENDING:
            self._unsettled.pop(job.id, None)
        is_late = job.id in on_line and job.state is JobState.PENDING
        return replace(job, state=JobState.RUNNING) if is_late else job

    def _was_waiting(self, job: Job) -> bool:
        """Slurm keeps no trace of an array's task that was canceled in the queue, nor may PBS of any job."""
        state, known = self._queue.state, self.jobs.get(job.id)
        if not known or known.state is not JobState.PENDING or job.id in state.holders:
            return False
        return job.role == "worker" and any(held.workers for held in state.holders.values())

    def _take_jobs(
        self, every: list[Job], logs: dict[str, str], running: list[ev.AttemptStarted]
    ) -> None:
        """`running` has the attempts from before the scheduler was asked."""
        state = self._queue.state
        self._unwanted |= {
            job.id for job in every if job.id in state.ended_jobs and job.state is JobState.PENDING
        }
        listing = [job for job in every if job.id not in state.ended_jobs]
        if not self.may_dispatch and takeover.awaits_fate(state, listing, self.own_id):
            return
        self.end = takeover.reason_to_end(state, self._launch, listing, self._before)
        self.end = self.end or self._never_starts(listing)
        self._before, self.may_dispatch = (None, None), not self.end
        if self.end:
            self.jobs |= {job.id: job for job in listing if job.live}
            return
        self.time_left = {
            job.id: job.time_left_s
            for job in listing
            if job.state is JobState.RUNNING and job.time_left_s is not None
        }
        for job in listing:
            self._note_job(job)
        by_id, busy = {job.id: job for job in every}, set()
        for start in self._queue.running():
            busy.add(start.job_id)
            if its := by_id.get(start.job_id):
                if not its.live or (its.state is JobState.PENDING and start in running):
                    self._attempts.lost(start, its)
        over = [job for job in listing if not job.live]
        blocked = {job.id for job in over if pool_size.was_blocked(job, self.jobs)}
        for job in over:
            if job.state is JobState.CANCELED and job.id not in blocked:
                self._shrink(job)
            self.dismiss(job.id, "" if job.id in busy else self._failure(job, logs.get(job.id)))

    def _never_starts(self, listing: list[Job]) -> ev.RunEnded | None:
        end, now = takeover.never_starts(self._scheduler, listing), self._step.now
        self._never_since = min(self._never_since, now) if end else math.inf
        return end if now >= self._never_since + takeover.NEVER_FOR_S else None

    def _note_job(self, job: Job) -> None:
        if job.id not in self._queue.state.jobs:
            self._queue.record(
                ev.JobSubmitted(job_id=job.id, role=job.role, after=job.after, size=job.size)
            )
        self.jobs[job.id] = job
        if keys := self._scheduler.why_never(job.why_pending):
            where = " under the profile's `driver` table" * (job.role == "driver")
            self._warn(
                f"never-starts-{job.role}-{job.why_pending}",
                f"The {job.role}'s job can never start ({job.why_pending}).",
                f"For the next run, change {keys}{where}.",
            )

    def _failure(self, job: Job, log: str | None) -> str:
        """Say why a job that is over has run no trial, if that counts against the run."""
        is_blameless = job.state in (JobState.CANCELED, JobState.PREEMPTED)
        if is_blameless or job.id in self._queue.state.useful_jobs:
            return ""
        failure = f"The last job ({job.id}) {self._scheduler.describe_end(job)}"
        return failure + (f":\n{log}" if log else ", and left no log.")

    def _shrink(self, canceled: Job) -> None:
        state = self._queue.state
        per_job = state.per_job[canceled.size]
        if jobs := pool_size.jobs_for(state.pool, per_job) - 1:
            self._queue.record(ev.Scaled(pool=jobs * per_job))
            self._warn(
                "pool-shrunk",
                "The pool has shrunk, because a job was canceled in the scheduler.",
                "To enlarge the pool again, use `expman scale`.",
            )
        elif not any(
            job.id != canceled.id and (not job.after or job.id in state.holders)
            for job in pool_size.in_pool(self.jobs)
        ):
            self.end = run_endings.canceled_by_hand(canceled)

    def _resize(self) -> None:
        """Spare jobs are canceled last, so that the queue is never short in between."""
        state, now, wanted = self._queue.state, self._step.now, self.wanted()
        for job_id in pool_size.spare(state, self.jobs, wanted):
            self.give_up(job_id)
        lacking = pool_size.missing(state, self.jobs, wanted).total()
        if pool_size.has_given_up(state, lacking) and (state.queued or state.to_draw):
            works = state.running or state.useful_jobs & state.holders.keys()
            may_work = any(job.state is JobState.RUNNING for job in pool_size.in_pool(self.jobs))
            if not works and not may_work:
                self.end = run_endings.workers_cannot_start(state.last_failure)
                return
            if lacking and works:
                self._warn_of_smaller_pool(state.last_failure)
        depth = pool_size.successors(state) if self._refusals.has_room(now) else 1
        order = pool_size.next_order(state, self._launch, self.jobs, wanted, self.own_id, depth)
        order = self.first_order or order
        is_allowed = not schedulers.is_single(self._launch) and now >= self._refusals.submit_due
        if self._unwanted and any(map(pool_size.is_sleeper, self.jobs.values())):
            is_allowed = False  # its driver is leaving, and a limit may count those jobs
        if order and is_allowed and self.budget.take(order):
            self._call(order, partial(self._take_submitted, order))
        elif self._unwanted:
            self._queue.needs_sync = True  # or the next driver could take it for a cancel by hand
            cancel, self._unwanted = self._cancel(self._unwanted), set()
            self._call(cancel, lambda _: self._refusals.note_room(self._step.now))

    def _cancel(self, job_ids: set[str]) -> Cancel:
        """The last comes first, or a successor would start when the job before it is canceled."""
        known = [job_id for job_id in self._queue.state.jobs if job_id in job_ids]
        return Cancel([*known, *sorted(job_ids.difference(known))][::-1])

    def _warn(self, code: str, *sentences: str) -> None:
        if code not in self._queue.state.warned:
            self._queue.record(ev.Warned(text=" ".join(sentences), code=code))

    def _warn_of_smaller_pool(self, why: str) -> None:
        self._warn(
            "smaller-pool",
            "The run continues with a smaller pool, because some workers cannot start.",
            why,
        )

    def _take_submitted(self, order: Submit, answer: list[str] | SchedulerError) -> None:
        if isinstance(answer, SchedulerError):
            is_extra = bool(order.after and pool_size.waiting(self.jobs)) and not self.first_order
            if self._refusals.note(answer, self._step.now, is_extra=is_extra):
                self._warn(
                    CANNOT_SUBMIT,
                    "The run cannot queue further jobs.",
                    run_endings.refusal_from_node(str(answer)),
                )
            if self._scheduler.is_unreachable(answer):  # it may have been accepted all the same
                self._is_listed, self._look_due = False, self._refusals.submit_due
            else:
                self.budget.accounts.note_order(None)
            return
        self._refusals.note_accepted()
        for job_id, slot in zip(answer, order.slots, strict=False):
            role, after, size = order.role, order.after, order.size
            self._queue.record(ev.JobSubmitted(job_id=job_id, role=role, after=after, size=size))
            name = self._scheduler.name_of(self._launch.sized(size), role, slot, after)
            # It may have started, and have been heard, before the scheduler answered.
            state = self.jobs[job_id].state if job_id in self.jobs else JobState.PENDING
            if job_id not in self._queue.state.ended_jobs:
                self.jobs[job_id] = Job(job_id, name, state)
        if len(answer) < len(order.slots):
            self._is_listed = False
        else:
            self.budget.accounts.note_order(None)

    def insists(self) -> bool:
        """Tell whether the leaving driver should retry a submission that a job limit refused."""
        return not self.jobs and self._refusals.try_again_soon()

    def end_without_jobs(self) -> ev.RunEnded | None:
        """As the driver's job goes: return how the run ends, if it leaves no job behind."""
        state = self._queue.state
        if self.jobs or not self._is_listed or self._called_at is not None:
            return None
        if state.failed_starts.get("worker"):
            return run_endings.workers_cannot_start(state.last_failure)
        return run_endings.out_of_walltime(self._launch, self._refusals.last)

    def cancel_all(self, spared: set[str], then: Callable[[], None]) -> bool:
        """Cancel the jobs that will not leave by themselves. Return False while a call is in the way."""

        def cancel_left(listed: list[Job] | SchedulerError) -> None:
            if not isinstance(listed, SchedulerError):
                self.jobs |= {job.id: job for job in listed if job.live}
            left = {*self._unwanted, *self.jobs} - spared - {self.own_id}
            # If this driver dies before it records the end, their cancel was still not the user's.
            for job_id in sorted(left - self._queue.state.ended_jobs):
                self.dismiss(job_id)
            self._call(self._cancel(left), lambda _: then())

        if self._called_at is not None:
            return False
        if self._is_listed:
            cancel_left([])
        else:
            self._call(ListJobs(), cancel_left)
        return True
