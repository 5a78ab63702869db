"""Spends a launch's budget: which trial may start, which job may be queued, and how long each may stay.

`accounts` keeps the ceiling. This file plans below it, from what the running trials still need.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ..clusters.schedulers.base import Job
from ..model.costs import Cost, total
from ..model.spec import MAX_TRIALS
from ..search import confirming
from . import allowances, pool_size, run_endings
from .accounts import Account, Accounts
from .effects import Submit
from .roster import Copy, Roster
from .steps import Step
from .trial_queue import TrialQueue

_AHEAD_S = 1200.0  # that a job may work on without a driver
_AHEAD_SHARE = 1 / 4  # of what no trial needs, as a job that is killed takes its allowance along
_LEAST_GRANT_S = 0.2
_MOST_FOR_RERUNS = 1 / 2  # of the budget, or else fewer settings are rerun


class Verdict(Enum):
    YES = auto()
    SOON = auto()  # once the job has heard of its allowance, or another's has come back
    NO = auto()


class _Holder(NamedTuple):
    copy: Copy
    account: Account
    ends: float  # when its trials must be over


class Budget:
    """Without a budget, it allows everything."""

    def __init__(self, step: Step, queue: TrialQueue, roster: Roster, accounts: Accounts) -> None:
        self._step, self._queue, self._roster, self.accounts = step, queue, roster, accounts
        self._launch = launch = queue.launch
        self._margin_s = allowances.margin_s(launch) if launch.budget else 0
        self._holders: dict[str, list[_Holder]] = {}  # by job
        self._needs: dict[str, float] = {}  # by job, until when
        self._available = self._unused = self._owed = Cost()
        self._most: tuple[object, dict[str, int]] = None, {}

    # What is needed.

    def _wind_down_s(self, size: str) -> float:
        """A trial that can save is asked to do so this long before its job must leave."""
        own = self._launch.sized(size)
        return own.grace_s + own.report_margin_s

    def _left_s(self, number: int | None, size: str) -> float:
        """Of a trial, or of one that is yet to be drawn."""
        queue, trials = self._queue, self._queue.state.trials
        if number is None:
            return queue.lengths.whole_s(size)
        first = confirming.original(trials[number].drawn)
        like = None if first is None else trials[first]
        return queue.lengths.left_s(trials[number], size, self._step.recorded, like)

    def _until(self, copy: Copy, left_s: float) -> float:
        """Return until when a job has to be paid for, or its successors, if a trial takes so long."""
        wind_down_s = self._wind_down_s(copy.report.size)
        until = self._step.now + max(left_s, 2 * self._margin_s) + wind_down_s
        if left_s and until > copy.ends:
            until += wind_down_s + allowances.start_s(self._launch, Cost(*copy.report.rate))
        return until

    def _with(self, job_id: str, until: float) -> Iterator[tuple[_Holder, float]]:
        """Yield the holders that stay longer if this job does, each with what it needs so far."""
        for other, holders in self._holders.items():
            if other == job_id or not holders[0].copy.report.capacity:
                if until > self._needs[other]:
                    yield from ((holder, self._needs[other]) for holder in holders)

    def _extend(self, job_id: str, until: float) -> None:
        for holder, before in list(self._with(job_id, until)):
            beyond_s, within_s = _split(holder, before, until)
            self._available = self._available.minus(holder.account.rate.times(beyond_s))
            self._unused = self._unused.minus(holder.account.rate.times(within_s))
            self._needs[holder.copy.report.job_id] = until

    def _for_reruns(self, count: int) -> Cost:
        """Return what so many reruns cost at the dearest size, if they need jobs of their own."""
        queue, found = self._queue, Cost()
        for size in queue.sizes.first if count else ():
            per_job = queue.state.per_job[size]
            turns = pool_size.jobs_for(count, per_job)
            jobs = min(turns, pool_size.jobs_for(queue.state.pool, per_job))
            seconds = turns * queue.lengths.whole_s(size) + jobs * self._wind_down_s(size)
            starts = self.accounts.to_queue(size).times(jobs)
            found = found.at_least(self.accounts.rate(size).times(seconds).plus(starts))
        return found

    def leaders(self) -> int:
        """Return how many settings `confirm` reruns."""
        if not self._launch.budget:
            return confirming.LEADERS
        reruns = confirming.LEADERS * confirming.new_seeds(self._queue.spec, self._launch.confirm)
        most = Cost.of_hours(self._launch.budget).times(_MOST_FOR_RERUNS)
        return confirming.LEADERS - (most.buys(self._for_reruns(reruns)) < 1)

    def _held_back(self, number: int | None) -> Cost:
        """Return what has to be left for `confirm` after this trial. There must be two to compare."""
        queue, trials = self._queue, self._queue.state.trials
        is_rerun = number is not None and confirming.original(trials[number].drawn) is not None
        if is_rerun or not queue.state.owes_reruns:
            return Cost()
        if (len(trials) if number is None else number) < 2:
            return Cost()
        return self._for_reruns(
            self.leaders() * confirming.new_seeds(queue.spec, self._launch.confirm)
        )

    # In each step.

    def tend(self) -> None:
        if not self._launch.budget:
            return
        accounts, queue, now = self.accounts, self._queue, self._step.now
        accounts.tend()
        self._holders = {}
        for copy in self._roster:
            if (account := accounts.of(copy)) and copy.report.job_id not in queue.state.ended_jobs:
                holder = _Holder(copy, account, account.began + account.allowed_s - self._margin_s)
                self._holders.setdefault(copy.report.job_id, []).append(holder)
        free, self._owed = accounts.free(), accounts.owed()
        every = [holder for holders in self._holders.values() for holder in holders]
        self._needs, self._available = dict.fromkeys(self._holders, now), free
        self._unused = total(one.account.rate.times(max(0, one.ends - now)) for one in every)
        for job_id, (first, *_) in self._holders.items():
            running = queue.running_in(job_id)
            left_s = max((self._left_s(start.trial, start.size) for start in running), default=0)
            self._extend(job_id, self._until(first.copy, left_s))
        self._renew(every, free)
        for holder in every:
            accounts.tell(holder.copy, holder.account)

    def _renew(self, every: list[_Holder], free: Cost) -> None:
        """Allow each job what it needs for a while. If too little is free, each gets the same part of that."""
        now, state = self._step.now, self._queue.state
        surplus = self._available.minus(self._held_back(None))
        jobs = max(len(every), pool_size.jobs_for(state.pool, state.per_job[""]))
        wishes = []
        for holder in (one for one in every if not one.copy.report.leaving):
            report, rate = holder.copy.report, holder.account.rate
            safe = now + self._wind_down_s(report.size)
            ahead_s = max(0, surplus.buys(rate)) * _AHEAD_SHARE / jobs
            until = min(self._needs[report.job_id] + ahead_s, safe + _AHEAD_S)
            more_s = min(until, holder.copy.ends + self._margin_s) - holder.ends
            if holder.ends - safe < (until - safe) / 2 and more_s >= _LEAST_GRANT_S:
                wishes.append((holder, more_s))
        share = min(1.0, free.buys(total(one.account.rate.times(s) for one, s in wishes)))
        for holder, more_s in wishes:
            if (more_s := more_s * share) >= _LEAST_GRANT_S:
                self.accounts.allow(holder.copy, holder.account, more_s)
                job_id, rate = holder.copy.report.job_id, holder.account.rate
                ahead = rate.times(
                    max(0, holder.ends + more_s - max(holder.ends, self._needs[job_id]))
                )
                self._available, self._unused = (
                    self._available.minus(ahead),
                    self._unused.plus(ahead),
                )
                own = self._holders[job_id]
                own[own.index(holder)] = holder._replace(ends=holder.ends + more_s)

    # What may start.

    def for_next_trial(self, copy: Copy) -> Verdict:
        """Tell whether the next trial of a job's size could finish, if it began there now."""
        if not self._launch.budget:
            return Verdict.YES
        report = copy.report
        if not (own := [h for h in self._holders.get(report.job_id, ()) if h.copy is copy]):
            return Verdict.NO
        number = self._queue.first(report.size)
        until = self._until(copy, self._left_s(number, report.size))
        beyond = within = Cost()
        for holder, before in self._with(report.job_id, until):
            beyond_s, within_s = _split(holder, before, until)
            beyond = beyond.plus(holder.account.rate.times(beyond_s))
            within = within.plus(holder.account.rate.times(within_s))
        # What jobs have been allowed and do not need will serve the reruns, there or in other jobs.
        lacking = self._held_back(number).minus(self._unused.minus(within)).at_least(Cost())
        price = beyond.plus(lacking)

        def pays(funds: Cost) -> bool:
            is_overdrawn = until > own[0].ends and funds.buys(own[0].account.rate) < 0
            return funds.buys(price) >= 1 and not is_overdrawn

        if not pays(self._available):
            # While others work, it is cheaper to queue a job again than to keep this one idle.
            may_be = not self._queue.state.running and pays(self._available.plus(self._owed))
            return Verdict.SOON if may_be or not self.accounts.is_listed else Verdict.NO
        known_end = own[0].account.began + report.allowed_s - self._margin_s
        safe = self._step.now + self._wind_down_s(report.size) + self._margin_s / 2
        return Verdict.YES if known_end >= min(safe, copy.ends) else Verdict.SOON

    def note_start(self, copy: Copy, number: int) -> None:
        if self._launch.budget:
            left_s = self._left_s(number, copy.report.size)
            self._extend(copy.report.job_id, self._until(copy, left_s))

    def _further_jobs(self, size: str, waiting: int, *, is_only: bool) -> int:
        """Count the jobs that could each finish a trial. Those that are `waiting` have had their start paid.

        Hours that are owed keep those, and may also pay for one job if the pool has none.
        """
        accounts, number = self.accounts, self._queue.first(size)
        seconds = max(self._left_s(number, size), 2 * self._margin_s) + self._wind_down_s(size)
        trial = accounts.rate(size).times(seconds)
        left = self._available.minus(self._held_back(number).minus(self._unused).at_least(Cost()))
        hoped, start = left.plus(self._owed), accounts.to_queue(size)
        kept = int(max(0, min(waiting, hoped.buys(trial))))
        new = left.minus(trial.times(waiting)).buys(trial.plus(start))
        if is_only:
            new = max(new, min(1, hoped.buys(trial.plus(start)), self._available.buys(start)))
        return kept + int(max(0, min(new, MAX_TRIALS)))

    def most_workers(self, jobs: pool_size.Jobs) -> dict[str, int]:
        """Return, by size, how many workers the pool may have. A size that is left out has no limit."""
        if not self._launch.budget:
            return {}
        facts = self._step.now, self._queue.records, len(jobs)
        if self._most[0] != facts:
            self._most = facts, self._count_workers(pool_size.in_pool(jobs))
        return self._most[1]

    def _count_workers(self, pool: list[Job]) -> dict[str, int]:
        state = self._queue.state
        waiting = Counter(job.size for job in pool if job.id not in state.holders)
        found = dict.fromkeys({*self._queue.sizes_to_start(), *(job.size for job in pool)}, 0)
        for size in found:
            further = self._further_jobs(size, waiting[size], is_only=not pool)
            found[size] = min(state.pool, further * state.per_job[size])
        for held in state.holders.values():
            found[held.size] = found.get(held.size, 0) + held.workers
        return found

    def take(self, order: Submit) -> bool:
        """Set aside what an order's jobs need to start, if that is available."""
        if not self._launch.budget:
            return True
        price = self.accounts.to_queue(order.size, order.role).times(len(order.slots))
        if is_paid := self._available.buys(price) >= 1:
            self.accounts.note_order(order)
        return is_paid

    def end_if_spent(self, jobs: pool_size.Jobs) -> None:
        """Give up the trials that wait, once none runs and none can start."""
        queue, state = self._queue, self._queue.state
        if not self._launch.budget or state.running or not state.unfinished:
            return
        sizes, pool = queue.sizes_to_start(), pool_size.in_pool(jobs)
        if not self.accounts.is_listed:
            return
        for job in (job for job in pool if job.id in state.holders and job.size in sizes):
            holders = self._holders.get(job.id)
            if not holders or self.for_next_trial(holders[0].copy) is not Verdict.NO:
                return
        waiting = Counter(job.size for job in pool if job.id not in state.holders)
        if not any(self._further_jobs(size, waiting[size], is_only=not pool) for size in sizes):
            queue.record(run_endings.budget_spent(self._launch))


def _split(holder: _Holder, before: float, until: float) -> tuple[float, float]:
    """Divide the seconds between two moments into those beyond a job's allowance, and those within it."""
    beyond_s = max(0, until - max(before, holder.ends))
    return beyond_s, until - before - beyond_s
