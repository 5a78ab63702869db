"""The driver's conversation with its jobs: who runs what, who stops, and which job may go."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from ..link import messages
from ..link.sockets import Peer
from ..model import events as ev
from ..model.status import Cause
from . import retries
from .pool import Pool
from .trial_queue import TrialQueue

_WHOLE_WALLTIME = 0.8  # start-up takes some of it


@dataclass
class _Worker:
    report: messages.Report
    told: messages.Message | None = None


@dataclass
class _Node:
    """A job, on one of its nodes."""

    line: Peer
    report: messages.JobReport
    ends: float = math.inf
    workers: dict[str, _Worker] = field(default_factory=dict)  # those that are ready

    def time_left_s(self) -> float:
        return self.ends - time.monotonic()


class Dispatcher:
    def __init__(self, queue: TrialQueue, pool: Pool) -> None:
        self._queue, self._pool = queue, pool
        self._nodes: dict[Peer, _Node] = {}
        self._given: set[str] = {a.start.job_id for t in queue.state.trials for a in t.attempts}
        self.waiting = 0  # workers for which a search has yet to draw a trial
        self._outbox: list[tuple[Peer, messages.Message]] = []
        self._out_of_time: set[str] = set()  # jobs
        self._sent_away: set[Peer] = set()
        self._latest: dict[str, int] = {}  # by job, the rank of its last order among all
        self._orders = 0

    @property
    def on_line(self) -> set[str]:
        return {node.report.job_id for node in self._nodes.values()}

    def time_left_s(self, job_id: str) -> float:
        nodes = (node for node in self._nodes.values() if node.report.job_id == job_id)
        return min((node.time_left_s() for node in nodes), default=math.inf)

    def heir(self, own_id: str, least_s: float) -> str:
        """Choose the next driver's job: one that only drives, or else the job that got a trial last."""
        state = self._queue.state
        able = [
            node.report
            for node in self._nodes.values()
            if node.report.job_id in state.holders
            and not (node.report.job_id == own_id or node.report.node or node.report.leaving)
            and node.time_left_s() > least_s
        ]
        best = max(
            able, key=lambda r: (not r.capacity, self._latest.get(r.job_id, 0)), default=None
        )
        return best.job_id if best else ""

    def hear(self, line: Peer, said: messages.Message | None) -> None:
        node = self._nodes.get(line)
        if isinstance(said, messages.JobReport):
            self._hear_job(line, said)
        elif isinstance(said, messages.Report) and node:
            self._hear_worker(node, said)
        elif said is None and node:
            del self._nodes[line]
            self._sent_away.discard(line)
            self._pool.note_silent(node.report.job_id)

    def _hear_job(self, line: Peer, report: messages.JobReport) -> None:
        for old in [
            n for n in self._nodes.values() if n.line is not line and _is_same(n.report, report)
        ]:
            del self._nodes[old.line]  # a line that was cut need not have closed
        node = self._nodes.setdefault(line, _Node(line, report))
        node.report = report
        node.ends = (
            math.inf if report.time_left_s is None else time.monotonic() + report.time_left_s
        )
        node.workers = {name: w for name, w in node.workers.items() if name in report.workers}
        for start in self._queue.running():
            is_here = start.job_id == report.job_id and start.worker.startswith(f"{report.node}.")
            if is_here and start.worker not in report.workers and not self._queue.collect(start):
                if not report.leaving:  # or else the scheduler will say why
                    self._queue.end_unreported(retries.worker_died(start))

    def _hear_worker(self, node: _Node, report: messages.Report) -> None:
        is_first = report.worker not in node.workers
        node.workers[report.worker] = _Worker(report)
        if report.ended and isinstance(end := ev.from_dict(report.ended), ev.AttemptEnded):
            # Another worker may have run the same attempt, for a driver that had been replaced.
            if any(
                (s.trial, s.worker) == (end.trial, report.worker) for s in self._queue.running()
            ):
                self._queue.end_attempt(end)
            if end.cause == Cause.WALLTIME:
                self._out_of_time.add(node.report.job_id)
        for start in self._queue.running() if is_first else ():
            if start.worker == report.worker and report.running != [start.trial, start.attempt]:
                if not self._queue.collect(start):
                    self._queue.end_unreported(retries.never_began(start))
        if report.running and report.rung:
            (trial, attempt), points, pruned = report.running, int(report.rung[0]), ""
            if self._queue.is_running(trial, attempt) and self._queue.judge.can_judge(trial):
                _, score, step = report.rung
                judged = ev.Judged(trial=trial, points=points, score=score, step=int(step))
                self._queue.record(judged)
                pruned = self._queue.judge.why_pruned(judged)
            answer = messages.Judgement(trial, attempt, points, pruned, report.worker)
            self._outbox.append((node.line, answer))

    def tell_time_left(self, seconds_by_job: dict[str, float]) -> None:
        for node in self._nodes.values():
            if (
                left_s := seconds_by_job.get(node.report.job_id, math.inf)
            ) < node.time_left_s() - 2:
                node.ends = time.monotonic() + left_s
                self._outbox.append((node.line, messages.TimeLeft(left_s)))

    def plan(self) -> None:
        """Decide what to tell each job. Nothing is said until `send`, after the journal has it."""
        state, self.waiting = self._queue.state, 0
        by_job: dict[str, list[_Node]] = {}
        for node in self._nodes.values():
            by_job.setdefault(node.report.job_id, []).append(node)
            self._pool.note_report(node.report)
        assigned: dict[str, dict[str, ev.AttemptStarted]] = {job_id: {} for job_id in by_job}
        for start in self._queue.running():
            assigned.setdefault(start.job_id, {})[start.worker] = start
        # The fullest jobs come first, so that a pool with room to spare holds as few as it can.
        room = state.pool
        for job_id in sorted(by_job, key=lambda job_id: -len(assigned[job_id])):
            nodes, head = by_job[job_id], by_job[job_id][0].report
            may_work = job_id in state.holders and not head.leaving and room > 0
            is_needed = self._plan_job(nodes, assigned[job_id], room if may_work else 0)
            room -= head.capacity if may_work and is_needed else 0
            if not is_needed and not head.leaving and head.capacity:
                self._pool.dismiss(job_id)
            for node in nodes if job_id in state.ended_jobs else ():
                if node.line not in self._sent_away:
                    self._sent_away.add(node.line)
                    self._outbox.append((node.line, messages.Leave()))

    def _plan_job(
        self, nodes: list[_Node], assigned: dict[str, ev.AttemptStarted], room: int
    ) -> bool:
        """Keep up to `room` of a job's workers busy. Return whether the job is still needed."""
        state, busy, is_needed = self._queue.state, len(assigned), bool(assigned)
        for node in nodes:
            for name, worker in node.workers.items():
                if start := assigned.get(name):
                    if asked := state.trials[start.trial].asked:
                        self._tell(
                            node,
                            worker,
                            messages.End(start.trial, start.attempt, asked != "stop", name),
                        )
                elif running := worker.report.running:  # an attempt that no longer counts
                    self._tell(node, worker, messages.End(running[0], running[1], True, name))
                elif busy < room and not worker.report.leaving and self._assign(node, worker):
                    busy, is_needed = busy + 1, True
        # A worker that is starting, or being replaced, will take a trial.
        is_ready = sum(not w.report.leaving for n in nodes for w in n.workers.values())
        may_start = not is_ready and room > 0 and not self._is_too_late(nodes[0])
        return is_needed or (may_start and bool(state.queued or state.to_draw))

    def _is_too_late(self, node: _Node) -> bool:
        """A job gets at least one trial, so that a walltime that is too short shows."""
        job_id, left_s = node.report.job_id, node.time_left_s()
        if job_id in self._out_of_time:
            return True
        may_be = job_id in self._given and left_s < math.inf and not self._is_fresh(node)
        return may_be and left_s < self._queue.least_useful_time_s()

    def _is_fresh(self, node: _Node) -> bool:
        return node.time_left_s() >= _WHOLE_WALLTIME * (self._queue.launch.walltime_s or 0)

    def _assign(self, node: _Node, worker: _Worker) -> bool:
        """Give a free worker an attempt, or let it wait for one. Return False if it has no use."""
        queue, launch, report, job_id = (
            self._queue,
            self._queue.launch,
            worker.report,
            node.report.job_id,
        )
        if self._is_too_late(node):
            return False
        sets_up = queue.awaits_setup
        if len(queue.state.running) >= (1 if sets_up else queue.state.pool):
            return bool(queue.state.queued or queue.state.to_draw)
        is_new = report.ended is None and (job_id not in self._given or self._is_fresh(node))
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
            home=retries.least_home(trial, launch),
            follows=retries.follows(trial),
            wrote=retries.written_before(trial),
            saved_at=last.saved_at if trial.current and (last := trial.current.end) else 0,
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
                whole_walltime=is_new and self._is_fresh(node),
            )
        )
        self._given.add(job_id)
        self._latest[job_id] = self._orders = self._orders + 1
        self._tell(node, worker, order)
        return True

    def _tell(self, node: _Node, worker: _Worker, message: messages.Message) -> None:
        if worker.told != message:
            worker.told = message
            self._outbox.append((node.line, message))

    def send(self) -> None:
        for line, message in self._outbox:
            line.send(message)
        self._outbox.clear()

    def tell_all(self, message: messages.Message) -> None:
        for line in self._nodes:
            line.send(message)


def _is_same(one: messages.JobReport, other: messages.JobReport) -> bool:
    return (one.job_id, one.node) == (other.job_id, other.node)
