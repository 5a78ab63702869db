"""The driver's conversation with its workers: who runs what, who stops, who may go."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from ..link import messages
from ..link.sockets import Line
from ..model import events as ev
from . import retries
from .pool import Pool
from .trial_queue import TrialQueue

_WHOLE_WALLTIME = 0.8  # start-up takes some of it


@dataclass
class _Member:
    line: Line
    report: messages.Report
    reported_at: float = field(default_factory=time.monotonic)
    told: messages.Message | None = None

    def time_left_s(self) -> float | None:
        left_s = self.report.time_left_s
        return None if left_s is None else left_s - (time.monotonic() - self.reported_at)


class Dispatcher:
    def __init__(self, queue: TrialQueue, pool: Pool) -> None:
        self._queue, self._pool = queue, pool
        self._members: dict[str, _Member] = {}
        self.waiting = 0  # workers for which a search has yet to draw a trial
        self._outbox: list[tuple[Line, messages.Message]] = []

    @property
    def on_line(self) -> set[str]:
        return set(self._members)

    def hear(self, line: Line, report: messages.Message | None) -> None:
        if not isinstance(report, messages.Report):  # the line has closed
            self._members = {job_id: m for job_id, m in self._members.items() if m.line is not line}
            self._pool.hurry()
            return
        known = self._members.get(report.job_id)
        self._members[report.job_id] = _Member(line, report)
        if report.ended and isinstance(end := ev.from_dict(report.ended), ev.AttemptEnded):
            self._queue.end_attempt(end)
            self._pool.note_outcome(report.job_id, report.slot, report.trouble)
        if known is None or known.line is not line:
            self._pool.note_connected(report.job_id, report.slot)
            for start in self._queue.running():
                if start.job_id == report.job_id and report.running != [start.trial, start.attempt]:
                    if not self._queue.collect(start):
                        self._queue.end_unreported(retries.never_began(start))
        if report.running and report.rung:
            self._judge(line, report.running, report.rung)

    def _judge(self, line: Line, running: list[int], rung: list[float]) -> None:
        (trial, attempt), points, score, pruned = running, int(rung[0]), rung[1], ""
        if self._queue.is_running(trial, attempt):
            self._queue.record(judged := ev.Judged(trial=trial, points=points, score=score))
            pruned = self._queue.judge.why_pruned(judged)
        self._outbox.append((line, messages.Judgement(trial, attempt, points, pruned)))

    def plan(self) -> None:
        """Decide what to tell each worker. Nothing is said until `send`, after the journal has it."""
        assigned = {start.job_id: start for start in self._queue.running()}
        self.waiting = 0
        for job_id, member in self._members.items():
            if start := assigned.get(job_id):
                if asked := self._queue.state.trials[start.trial].asked:
                    self._tell(
                        member, messages.End(start.trial, start.attempt, kill=asked != "stop")
                    )
            elif running := member.report.running:  # an attempt that no longer counts
                self._tell(member, messages.End(running[0], running[1], kill=True))
            elif job_id in self._pool.dismissed or not self._assign(member):
                self._tell(member, messages.Leave())
                self._pool.dismissed.add(job_id)

    def _assign(self, member: _Member) -> bool:
        """Give a free worker an attempt, or let it wait for one. Return False if it may go."""
        queue, launch, report = self._queue, self._queue.launch, member.report
        is_new = report.ended is None
        left_s = member.time_left_s()
        too_late = not is_new and left_s is not None and left_s < queue.least_useful_time_s()
        if report.leaving or too_late:
            return False
        if (sets_up := queue.awaits_setup) and queue.state.running:
            return True
        number = queue.take_next(lambda trial: is_new or not retries.needs_whole_walltime(trial))
        if number is None:
            is_needed = self.waiting < queue.state.to_draw
            self.waiting += is_needed
            return is_needed
        trial = queue.state.trials[number]
        order = messages.Start(
            number,
            trial.next_attempt,
            trial.restarts,
            retries.time_allowed_s(trial, launch),
            queue.spec.trial_seed(number, trial.drawn),
            trial.drawn,
            sets_up,
        )
        queue.record(
            ev.AttemptStarted(
                trial=number,
                attempt=order.attempt,
                version=launch.version,
                job_id=report.job_id,
                host=report.host,
                device=report.device,
                whole_walltime=is_new
                and (left_s or 0) >= _WHOLE_WALLTIME * (launch.walltime_s or 0),
            )
        )
        self._tell(member, order)
        return True

    def _tell(self, member: _Member, message: messages.Message) -> None:
        if member.told != message:
            member.told = message
            self._outbox.append((member.line, message))

    def send(self) -> None:
        for line, message in self._outbox:
            line.send(message)
        self._outbox.clear()
