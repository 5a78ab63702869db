"""Who runs what, who stops, and which job may go."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial

from ..link import messages
from ..model import events as ev
from ..model import lineage
from . import retries
from .attempts import Attempts
from .budget import Verdict
from .news import NewsDesk
from .pool import Pool
from .pruning import is_spared
from .roster import Copy, Roster, Worker
from .steps import Step
from .trial_queue import TrialQueue

_WHOLE_WALLTIME = 0.8  # start-up takes some of it


class Dispatcher:
    def __init__(
        self,
        step: Step,
        queue: TrialQueue,
        news: NewsDesk,
        attempts: Attempts,
        roster: Roster,
        pool: Pool,
    ) -> None:
        self._step, self._queue, self._attempts = step, queue, attempts
        self._news, self._roster, self._pool = news, roster, pool
        self._given: set[str] = {a.start.job_id for t in queue.state.trials for a in t.attempts}
        self.waiting = 0  # workers for which a search has yet to draw a trial
        self._demand = queue.demand()
        # By size: workers that wait for a trial whose attempt is in doubt, and running attempts
        # whose jobs cannot be heard.
        self._standing_by, self._unheard = Counter[str](), Counter[str]()
        self._latest: dict[str, int] = {}  # by job, the rank of its last order among all
        self._orders = 0

    def _left_s(self, copy: Copy) -> float:
        return copy.ends - self._step.now

    def time_left_s(self, job_id: str) -> float:
        copies = (copy for copy in self._roster if copy.report.job_id == job_id)
        return min(map(self._left_s, copies), default=math.inf)

    def heir(self, own_id: str, least_s: float) -> str:
        """Choose the next driver's job: one that only drives, or else the job that got a trial last."""
        able = [
            copy.report
            for copy in self._roster
            if copy.report.job_id in self._queue.state.holders
            and not (copy.report.job_id == own_id or copy.report.node or copy.report.leaving)
            and self._left_s(copy) > least_s
        ]
        best = max(
            able, key=lambda r: (not r.capacity, self._latest.get(r.job_id, 0)), default=None
        )
        return best.job_id if best else ""

    def judge(self, report: messages.Report) -> messages.Judgement | None:
        """Return the answer to an attempt that waits at a rung."""
        if not (report.running and report.rung):
            return None
        queue, (trial, attempt), pruned = self._queue, report.running, ""
        points, score, step = report.rung
        may_be_pruned = queue.is_running(trial, attempt) and queue.judge.can_judge(trial)
        if may_be_pruned and not is_spared(queue.spec, queue.state.trials[trial].drawn):
            judged = ev.Judged(trial=trial, points=int(points), score=score, step=int(step))
            queue.record(judged)
            pruned = queue.judge.why_pruned(judged)
        return messages.Judgement(trial, attempt, int(points), pruned, report.worker)

    def tell_time_left(self, seconds_by_job: dict[str, float]) -> None:
        for copy in self._roster if seconds_by_job else ():
            left_s = seconds_by_job.get(copy.report.job_id, math.inf)
            if left_s < self._left_s(copy) - 2:
                copy.ends = self._step.now + left_s
                self._roster.tell(copy, messages.TimeLeft(left_s))

    def plan(self) -> None:
        """Decide what to tell each job."""
        state, self.waiting, self._standing_by = self._queue.state, 0, Counter()
        by_job: dict[str, list[Copy]] = {}
        for copy in self._roster:
            by_job.setdefault(copy.report.job_id, []).append(copy)
            self._pool.note_report(copy.report)
        assigned: dict[str, dict[str, ev.AttemptStarted]] = {job_id: {} for job_id in by_job}
        for start in self._queue.running():
            if not self._attempts.is_in_doubt(start.trial):
                assigned.setdefault(start.job_id, {})[start.worker] = start
        unheard = (assigned[job_id].values() for job_id in assigned.keys() - by_job.keys())
        self._unheard = Counter(start.size for starts in unheard for start in starts)
        absent = Counter[str]()
        for job_id, held in state.holders.items():
            if job_id not in by_job or by_job[job_id][0].report.leaving:
                absent[held.size] += held.workers
        wanted = self._pool.wanted()
        self._demand = wanted.demand
        rooms = {size: wanted.room_for(size, state.pool) for size in state.per_job}
        # The fullest jobs come first, so that a pool with room to spare holds as few as it can.
        for job_id in sorted(by_job, key=lambda j: (-len(assigned[j]), j not in self._given)):
            copies, head = by_job[job_id], by_job[job_id][0].report
            may_work = job_id in state.holders and not head.leaving
            room = rooms[head.size]
            if may_work and head.capacity and self._must_wait(copies[0], room - absent[head.size]):
                continue
            may_work &= room > 0
            is_needed = self._plan_job(copies, assigned[job_id], room if may_work else 0)
            rooms[head.size] -= head.capacity if may_work and is_needed else 0
            if not is_needed and not head.leaving and head.capacity:
                self._pool.dismiss(job_id)
            for copy in copies if job_id in state.ended_jobs else ():
                if not copy.is_sent_away:
                    copy.is_sent_away = True
                    self._roster.tell(copy, messages.Leave())
        if self._queue.launch.rules:  # the trials have to be known before their jobs are queued
            self.waiting = self._demand.unknown

    def _must_wait(self, copy: Copy, free: int) -> bool:
        """A new job takes another's place only once it is known that the other was not canceled by hand."""
        is_new = copy.report.job_id not in self._given
        return is_new and free <= 0 and not self._pool.knows_fates_since(copy.arrived)

    def _plan_job(
        self, copies: list[Copy], assigned: dict[str, ev.AttemptStarted], room: int
    ) -> bool:
        """Keep up to `room` of a job's workers busy. Return whether the job is still needed."""
        state, busy, is_needed = self._queue.state, len(assigned), bool(assigned)
        for copy in copies:
            for name, worker in copy.workers.items():
                if start := assigned.get(name):
                    if asked := state.trials[start.trial].asked:
                        end = messages.End(start.trial, start.attempt, asked != "stop", name)
                        self._tell(copy, worker, end)
                elif running := worker.report.running:  # an attempt that no longer counts
                    self._tell(copy, worker, messages.End(running[0], running[1], True, name))
                elif busy < room and not worker.report.leaving and self._assign(copy, worker):
                    busy, is_needed = busy + 1, True
        # A worker that is starting, or being replaced or freed, will take a trial.
        is_ready = any(
            not (worker.report.leaving or worker.report.running)
            for copy in copies
            for worker in copy.workers.values()
        )
        may_start = not is_ready and room > 0 and not self._is_too_late(copies[0])
        may_work = may_start and self._has_work(copies[0])
        return is_needed or (
            may_work and self._pool.budget.for_next_trial(copies[0]) is not Verdict.NO
        )

    def _has_work(self, copy: Copy) -> bool:
        is_queued = self._queue.has_queued(size := copy.report.size)
        return bool(is_queued or self._demand.to_draw(size) or self._may_be_lost(copy))

    def _may_be_lost(self, copy: Copy) -> int:
        """Count the running trials that may need a worker again, for all that is known since the job came."""
        unheard = self._unheard[size := copy.report.size]
        is_known = not unheard or self._pool.knows_fates_since(copy.arrived)
        return self._attempts.in_doubt_of(size) + (0 if is_known else unheard)

    def _is_too_late(self, copy: Copy) -> bool:
        """A job gets at least one trial, so that a walltime that is too short shows."""
        if copy.is_out_of_time:
            return True
        left_s = self._left_s(copy)
        may_be = copy.report.job_id in self._given and left_s < math.inf
        is_used = may_be and not self._is_fresh(copy)
        return is_used and left_s < self._queue.least_useful_time_s(copy.report.size)

    def _is_fresh(self, copy: Copy) -> bool:
        walltime_s = self._queue.launch.sized(copy.report.size).walltime_s
        return self._left_s(copy) >= _WHOLE_WALLTIME * (walltime_s or 0)

    def _assign(self, copy: Copy, worker: Worker) -> bool:
        """Give a free worker an attempt, or let it wait for one. Return False if it has no use."""
        queue, state, attempts = self._queue, self._queue.state, self._attempts
        if self._is_too_late(copy):
            return False
        if (verdict := self._pool.budget.for_next_trial(copy)) is not Verdict.YES:
            return verdict is Verdict.SOON and self._has_work(copy)
        is_full = len(state.running) - attempts.in_doubt >= state.pool
        if is_full or attempts.are_held or (queue.awaits_setup and state.running):
            return self._has_work(copy)
        is_unused = copy.report.job_id not in self._given or self._is_fresh(copy)
        is_new = worker.report.ended is None and is_unused

        def fits(number: int) -> bool:
            return is_new or not retries.needs_whole_walltime(state.trials[number])

        size = copy.report.size
        number = queue.take_next(size, lambda n: fits(n) and not attempts.may_show_result(n))
        if number is not None or (number := queue.take_next(size, fits)) is not None:
            self._order(copy, worker, number, whole_walltime=is_new and self._is_fresh(copy))
        elif self.waiting < self._demand.to_draw(size):
            self.waiting += 1
        elif self._standing_by[size] < self._may_be_lost(copy):
            self._standing_by[size] += 1
        else:
            return False
        return True

    def _order(self, copy: Copy, worker: Worker, number: int, *, whole_walltime: bool) -> None:
        queue, launch, report = self._queue, self._queue.launch, worker.report
        trial, job_id = queue.state.trials[number], copy.report.job_id
        order = messages.Start(
            number,
            trial.next_attempt,
            trial.restarts,
            retries.time_allowed_s(trial, launch),
            queue.spec.trial_seed(number, trial.drawn),
            trial.drawn,
            queue.awaits_setup,
            home=retries.least_home(trial, launch),
            follows=retries.follows(trial),
            wrote=retries.written_before(trial),
            saved_at=last.saved_at if trial.current and (last := trial.current.end) else 0,
            legacy=lineage.legacy(queue.state, trial),
            worker=report.worker,
            objective=vars(queue.spec.objective) if queue.spec.objective else None,
        )
        queue.record(
            ev.AttemptStarted(
                trial=number,
                attempt=order.attempt,
                version=launch.version,
                job_id=job_id,
                worker=report.worker,
                host=report.host,
                device=report.device,
                whole_walltime=whole_walltime,
                size=copy.report.size,
            )
        )
        self._pool.budget.note_start(copy, number)
        self._given.add(job_id)
        self._latest[job_id] = self._orders = self._orders + 1
        if order.attempt > 1 or order.drawn:
            # If this driver was replaced before that record, the order could move the files of a
            # trial that another has given out, or run other parameters under that trial's number.
            copy.ordered[report.worker] = math.inf
            self._news.after_next_look(partial(self._send, copy, worker, order))
        else:
            self._send(copy, worker, order)

    def _send(self, copy: Copy, worker: Worker, order: messages.Start) -> None:
        copy.ordered[order.worker] = self._roster.pings
        self._tell(copy, copy.workers.get(order.worker, worker), order)

    def _tell(self, copy: Copy, worker: Worker, message: messages.Message) -> None:
        if worker.told != message:
            worker.told = message
            self._roster.tell(copy, message)
