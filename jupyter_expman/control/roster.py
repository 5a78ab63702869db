"""The jobs that a driver is in touch with, and what each has said of itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..clusters.schedulers.base import Job, JobState
from ..link import messages
from ..model import events as ev
from ..model.status import Cause
from .attempts import Attempts, Seen
from .effects import Send
from .steps import Step
from .trial_queue import TrialQueue

PING_EVERY_S = 20.0
SILENT_S = 50.0  # a line that was cut need not close


@dataclass
class Worker:
    report: messages.Report
    told: messages.Message | None = None


@dataclass
class Copy:
    """One incarnation of a job, on one of its nodes."""

    line: object
    report: messages.JobReport
    began: float
    arrived: float
    heard_at: float
    ends: float = math.inf
    workers: dict[str, Worker] = field(default_factory=dict)  # those that are ready
    ordered: dict[str, float] = field(default_factory=dict)  # by worker, the ping before its order
    is_out_of_time: bool = False
    is_sent_away: bool = False


class Roster:
    def __init__(self, step: Step, queue: TrialQueue, attempts: Attempts, own: str) -> None:
        """`own` is the incarnation of the driver's job."""
        self._step, self._queue, self._attempts, self._own = step, queue, attempts, own
        self._copies: dict[tuple[str, int], Copy] = {}  # by job and node
        self._by_line: dict[object, Copy] = {}
        self._calls: dict[str, int] = {}  # by incarnation, the number of its latest line
        self._replaced: set[str] = set()  # incarnations
        self.pings, self._ping_due = 0, step.now + PING_EVERY_S
        self.has_lost_own_job = False
        self._strayed: set[str] = set()  # workers, that have run what the journal does not know

    def __iter__(self) -> Iterator[Copy]:
        return (c for c in self._copies.values() if self._step.now < c.heard_at + SILENT_S)

    @property
    def on_line(self) -> set[str]:
        return {copy.report.job_id for copy in self}

    @property
    def is_own_job_replaced(self) -> bool:
        return self._own in self._replaced

    def tell(self, copy: Copy, message: messages.Message) -> None:
        self._step.do(Send(copy.line, message))

    def tell_all(self, message: messages.Message) -> None:
        for copy in self._copies.values():
            self.tell(copy, message)

    def tend(self) -> None:
        """Each job answers a ping with its whole state, which makes up for any message that was lost."""
        if self._step.now >= self._ping_due:
            self.pings, self._ping_due = self.pings + 1, self._step.now + PING_EVERY_S
            self.tell_all(messages.Ping(self.pings))
            for copy in self._copies.values():
                copy.is_sent_away = False

    def hear(self, line: object, said: messages.Message | None) -> None:
        copy = self._by_line.get(line)
        if isinstance(said, messages.JobReport):
            self._hear_job(line, said)
        elif isinstance(said, messages.Report):
            if said.ended and isinstance(end := ev.from_dict(said.ended), ev.AttemptEnded):
                self._attempts.reported(said.worker, end)
                self._step.do(Send(line, messages.Received(end.trial, end.attempt, said.worker)))
                if copy and end.cause == Cause.WALLTIME:
                    copy.is_out_of_time = True
            if copy and said.worker in copy.report.workers:
                is_first = said.worker not in copy.workers
                copy.workers[said.worker] = Worker(said)
                if is_first:
                    self._note_first_report(copy, said)
        elif said is None and copy:
            self._drop(copy)
            self.has_lost_own_job |= copy.report.incarnation == self._own

    def _note_first_report(self, copy: Copy, report: messages.Report) -> None:
        """A worker that a replaced driver has given more to do no longer tells of the result before."""
        trials = self._queue.state.trials
        last = report.running or (report.ended and [report.ended["trial"], report.ended["attempt"]])
        if last and (last[0] >= len(trials) or last[1] >= trials[last[0]].next_attempt):
            self._strayed.add(report.worker)
        self._find_lost_attempts(copy)

    def _drop(self, copy: Copy) -> None:
        del self._by_line[copy.line], self._copies[copy.report.job_id, copy.report.node]

    def _hear_job(self, line: object, report: messages.JobReport) -> None:
        now, place = self._step.now, (report.job_id, report.node)
        if report.call < self._calls.get(report.incarnation, 0):
            return  # the job has hung up on that line
        self._calls[report.incarnation] = report.call
        copy, began = self._copies.get(place), now - report.age_s
        if copy and copy.report.incarnation != report.incarnation:
            is_later = began > copy.began and report.incarnation not in self._replaced
            self._replaced.add((copy.report if is_later else report).incarnation)
            if is_later:
                self.tell(copy, messages.Leave(is_preempted=True))
        if report.incarnation in self._replaced:
            self._step.do(Send(line, messages.Leave(is_preempted=True)))
            return
        if copy and copy.line != line:
            self._drop(copy)
        if line not in self._by_line:
            self._by_line[line] = self._copies[place] = Copy(line, report, began, now, now)
        copy = self._copies[place]
        copy.report, copy.heard_at = report, now
        copy.ends = math.inf if report.time_left_s is None else now + report.time_left_s
        copy.workers = {name: w for name, w in copy.workers.items() if name in report.workers}
        copy.ordered = {name: n for name, n in copy.ordered.items() if name in report.workers}
        self._find_lost_attempts(copy)

    def _find_lost_attempts(self, copy: Copy) -> None:
        report = copy.report
        for start in self._queue.running_in(report.job_id):
            if not start.worker.startswith(f"{report.node}."):
                continue
            if not start.worker.startswith(messages.worker_prefix(report.node, report.incarnation)):
                # A job starts a further node again by itself. Only a requeue does so for its first.
                state = JobState.FAILED if report.node else JobState.RUNNING
                self._attempts.lost(start, Job(report.job_id, "", state))
            elif [start.trial, start.attempt, start.worker] in report.attempts:
                continue
            elif start.worker not in report.workers:
                if not report.leaving:  # or else the scheduler will say why
                    self._attempts.lost(start, Seen.WORKER_DIED)
            elif start.worker in copy.workers and report.ping > copy.ordered.get(start.worker, -1):
                has_strayed = start.worker in self._strayed
                self._attempts.lost(start, Seen.NOT_THERE if has_strayed else Seen.NEVER_BEGAN)
