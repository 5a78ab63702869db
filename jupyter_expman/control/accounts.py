"""The most that a launch's jobs can cost, whatever happens to them or to the driver.

That is what each copy of a job has been allowed, and a first allowance for each job that may yet
start. The rest of an allowance comes back only when a copy is over, and its bill has been read.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from ..clusters import schedulers
from ..files import LATE_FILE_S
from ..link import messages
from ..model import events as ev
from ..model.costs import Cost, total
from ..store.usage import RECORD_EVERY_S, Held
from . import allowances
from .effects import ReadBills, Submit
from .news import NewsDesk
from .roster import Copy, Roster
from .steps import Step
from .trial_queue import TrialQueue

_SPARE = 0.005  # of a budget, for a job that is held up just as it leaves


@dataclass
class Account:
    """Of one copy of a job, on one node."""

    rate: Cost
    allowed_s: float  # in the journal
    age_s: float  # when it was last heard
    cleared_s: float = 0  # that it may be told of
    told_at: float = -math.inf  # infinite while a look is awaited
    began: float = math.inf
    recorded_start: float = 0  # the same, by the clock of the journal


class Accounts:
    def __init__(
        self,
        step: Step,
        queue: TrialQueue,
        news: NewsDesk,
        roster: Roster,
        journal: list[ev.Event],
        *,
        may_lag: bool,
    ) -> None:
        self._step, self._queue, self._news, self._roster = step, queue, news, roster
        self._launch, self._scheduler = queue.launch, schedulers.of(queue.launch)
        self._lag_s = LATE_FILE_S * may_lag
        self._open: dict[str, dict[str, Account]] = {}  # by job and part
        self._closed: dict[str, set[str]] = {}  # by job, the parts that were billed
        self._billed = Cost()
        self._rates: dict[tuple[str, ev.Role], Cost] = {}  # the highest seen, by size
        self._starts: dict[tuple[str, ev.Role], Cost] = {}
        self._kinds: dict[str, tuple[str, ev.Role]] = {}  # of each job that is not closed
        self._prologue_s = 0.0  # the longest seen
        self._bills_due: dict[str, float] = {}  # by job, once a copy of it may be over
        self._gone: set[str] = set()
        self._ordered = Cost()  # jobs that the scheduler may have, and the journal lacks
        self.is_listed = self._is_reading = False
        self._seen_records = -1
        first = max(
            (n for n, event in enumerate(journal) if isinstance(event, ev.Launched)), default=0
        )
        for event in journal[first:]:
            self._learn(event)

    def _learn(self, event: ev.Event) -> None:
        if isinstance(event, ev.Allowed):
            own = self._open.setdefault(event.job_id, {})
            account = own.setdefault(event.part, Account(Cost(*event.rate), 0, 0))
            account.allowed_s, account.age_s = event.seconds, event.age_s
            account.recorded_start = event.time - event.age_s
            self._prologue_s = max(self._prologue_s, event.prologue_s)
            kind = self._kinds[event.job_id] = event.size, event.role
            whole = total(one.rate for one in _one_for_each_node(own))
            self._rates[kind] = self.rate(*kind).at_least(whole)
            self._starts.clear()
            if _was_requeued(own):
                self._bills_due.setdefault(event.job_id, event.time)
        elif isinstance(event, ev.JobGone):
            self._gone.add(event.job_id)
            self._bills_due[event.job_id] = event.time + self._lag_s
        elif isinstance(event, ev.Billed):
            own = self._open.get(event.job_id, {})
            for part in event.parts:
                own.pop(part, None)
            self._closed.setdefault(event.job_id, set()).update(event.parts)
            self._billed = self._billed.plus(Cost(*event.cost))
            if event.is_last:
                self._open.pop(event.job_id, None)
                self._kinds.pop(event.job_id, None)
            if event.is_last or not (event.job_id in self._gone or _was_requeued(own)):
                self._bills_due.pop(event.job_id, None)

    def _record(self, event: ev.Event) -> None:
        self._queue.record(event)
        self._learn(event)

    # What is left.

    def rate(self, size: str, role: ev.Role = "worker") -> Cost:
        if (size, role) not in self._rates:
            self._rates[size, role] = allowances.asked_rate(self._launch.sized(size), role)
        return self._rates[size, role]

    def start(self, size: str, role: ev.Role = "worker") -> Cost:
        """Return what a job may spend before any driver knows of it."""
        if (size, role) not in self._starts:
            launch, rate = self._launch, self.rate(size, role)
            # Each node of a job works its time out from its own part of the rate.
            part = rate.times(1 / launch.chunks) if schedulers.is_single(launch) else rate
            self._starts[size, role] = rate.times(
                allowances.first_s(launch, part, self._prologue_s)
            )
        return self._starts[size, role]

    def to_queue(self, size: str, role: ev.Role = "worker") -> Cost:
        """A job that has started keeps a second start in reserve, if the scheduler can requeue it."""
        return self.start(size, role).times(1 + self._scheduler.has_queue)

    def _reserve(self, job_id: str) -> Cost:
        may_start = job_id not in self._open or self._scheduler.has_queue
        return self.start(*self._kinds[job_id]) if may_start else Cost()

    def free(self) -> Cost:
        """Return what is promised to no job."""
        self._note_jobs()
        promised = [
            self._billed,
            self._ordered,
            *map(self._reserve, self._kinds),
            *(one.rate.times(one.allowed_s) for own in self._open.values() for one in own.values()),
        ]
        if not self.is_listed:  # whoever came before may have queued jobs, and not recorded them
            promised.append(
                self.start("").times(max(1, self._launch.first_jobs - len(self._kinds)))
            )
        return Cost.of_hours(self._launch.budget).times(1 - _SPARE).minus(total(promised))

    def owed(self) -> Cost:
        """Return what will probably come back from the jobs that have ended."""
        state, found = self._queue.state, []
        for job_id in (job_id for job_id in self._kinds if job_id in state.ended_jobs):
            unrecorded_s = RECORD_EVERY_S * (job_id in state.lost_jobs)
            found.append(self._reserve(job_id))
            found += [
                one.rate.times(max(0, one.allowed_s - one.age_s - unrecorded_s))
                for one in self._open.get(job_id, {}).values()
            ]
        return total(found)

    def _note_jobs(self) -> None:
        if self._seen_records != self._queue.records:
            self._seen_records = self._queue.records
            for job in self._queue.state.jobs.values():
                if job.job_id not in self._closed:
                    self._kinds.setdefault(job.job_id, (job.size, job.role))

    # What the pool does.

    def note_order(self, order: Submit | None) -> None:
        """Give None once the journal has the order's jobs, or it is known to have made none."""
        self._ordered = (
            self.start(order.size, order.role).times(len(order.slots)) if order else Cost()
        )

    def note_listing(self, live: Collection[str]) -> None:
        self.is_listed, self._ordered = True, Cost()
        ended = self._queue.state.ended_jobs & self._kinds.keys()
        for job_id in sorted(ended - {*live, *self._gone}):
            self._record(ev.JobGone(job_id=job_id))

    # Allowances.

    def of(self, copy: Copy) -> Account | None:
        """Return a copy's account, which is opened when it is first heard. A billed one has none."""
        report = copy.report
        if report.part in self._closed.get(report.job_id, ()):
            return None
        if report.part not in self._open.get(report.job_id, ()):
            self._write(copy, report.allowed_s)
        account = self._open[report.job_id][report.part]
        account.began = min(account.began, copy.heard_at - report.age_s)
        if report.job_id not in self._queue.state.ended_jobs:
            account.age_s = self._step.now - account.began
        return account

    def allow(self, copy: Copy, account: Account, more_s: float) -> None:
        self._write(copy, account.allowed_s + more_s, account.age_s)

    def _write(self, copy: Copy, seconds: float, age_s: float = 0) -> None:
        report = copy.report
        self._record(
            ev.Allowed(
                job_id=report.job_id,
                part=report.part,
                role="worker" if report.capacity else "driver",
                size=report.size,
                rate=report.rate,
                seconds=seconds,
                age_s=round(age_s or report.age_s, 1),
                prologue_s=round(report.prologue_s, 1),
            )
        )

    def tell(self, copy: Copy, account: Account) -> None:
        """Tell a job what it lacks of its allowance, and again if its next report still lacks that.

        That waits for a look, as the records of a driver that was replaced are void.
        """
        if account.cleared_s < account.allowed_s and account.told_at < math.inf:
            account.told_at = math.inf
            self._news.after_next_look(partial(self._clear, account, account.allowed_s))
        elif copy.report.allowed_s < account.cleared_s and copy.heard_at > account.told_at + 1:
            account.told_at = self._step.now
            self._roster.tell(copy, messages.Allow(account.cleared_s))

    def _clear(self, account: Account, seconds: float) -> None:
        account.cleared_s, account.told_at = seconds, -math.inf

    # Bills.

    def tend(self) -> None:
        due = [job_id for job_id, at in self._bills_due.items() if self._step.recorded >= at]
        if due and not self._is_reading:
            self._is_reading = True
            take = partial(self._take_bills, self._step.recorded, self._gone & {*due})
            self._step.ask(ReadBills(due), take)

    def _take_bills(
        self, asked_at: float, gone: set[str], bills: dict[str, dict[str, Held]]
    ) -> None:
        self._is_reading = False
        for job_id, every in bills.items():
            own, is_gone = self._open.get(job_id, {}), job_id in gone
            parts = (own | every if is_gone else own).keys() - self._closed.get(job_id, set())
            most = {part: self._most(every.get(part), own.get(part), asked_at) for part in parts}
            known = {part: most[part] or Cost() for part in sorted(parts) if most[part] is not None}
            is_last = is_gone and len(known) == len(parts)
            if known or is_last:
                cost = [*total(known.values())]
                self._record(ev.Billed(job_id=job_id, parts=[*known], cost=cost, is_last=is_last))
            if due := self._bills_due.get(job_id):
                self._bills_due[job_id] = max(due, self._step.recorded + self._scheduler.poll_s)

    def _most(self, held: Held | None, account: Account | None, now: float) -> Cost | None:
        """Return None while a copy may live on, on a node that is cut off. Its bill then still grows."""
        rate = Cost(held.cores, held.gpus) if held else account.rate if account else Cost()
        seconds = held.seconds if held else 0
        if (held and held.is_last) or not self._scheduler.spans_hosts:
            return rate.times(seconds)
        if not account:
            return rate.times(max(seconds, allowances.first_s(self._launch, rate, seconds)))
        most_s = min(account.allowed_s, seconds + RECORD_EVERY_S)
        is_dead = now - account.recorded_start > most_s + self._lag_s
        return rate.times(max(seconds, most_s)) if is_dead else None


def _was_requeued(own: dict[str, Account]) -> bool:
    return len(_one_for_each_node(own)) < len(own)


def _one_for_each_node(own: dict[str, Account]) -> Collection[Account]:
    return {messages.node_of(part): account for part, account in own.items()}.values()
