"""A job's life, on each of its nodes. It stands between the node's workers and the driver."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState, SchedulerError
from ..link import messages
from ..model import events as ev
from ..model.costs import Cost
from . import allowances
from . import effects as fx
from .election import MAX_CRASHES, Election, Link
from .steps import Answer, Crew, DriverExited, Greeted, Heard, NodeInput, Now, Step, Terminated

_WAIT_FOR_DRIVER_S = 160.0  # and one of the driver's intervals for asking the scheduler
_WAIT_FOR_RECEIPT_S = 3.0
_WAIT_FOR_OWN_DRIVER_S = 240.0  # three calls to the scheduler, and `notify`
_SUSPENDED_S = 30.0  # between two steps
_SPENT = "The job leaves after {:.0f} s, as no driver has allowed it more of the run's budget."


class Post(NamedTuple):
    """One node of one copy of a job. A requeued job keeps its id, while its first copy may live on."""

    job: Job
    incarnation: str  # random, in hexadecimal
    node: int
    capacity: int  # the workers of the whole job
    began: float
    ends: float
    warning: str = ""  # about a line of its prologue that failed
    rate: Cost = Cost()  # the cores and GPUs that it is billed for


class Stage(Enum):
    WORKING = auto()
    TERMINATED = auto()  # its trials may still finish, or save
    DISMISSED = auto()
    GONE = auto()


class Node:
    def __init__(self, launch: ev.Launched, post: Post, now: Now) -> None:
        self._launch, self._post, self._step = launch, post, Step(now)
        self._election = Election(
            self._step, launch, post.job, post.incarnation, is_head=not post.node
        )
        self.stage, self._was_terminated, self._code = Stage.WORKING, False, 0
        self.ends = post.ends
        self._crew = Crew()
        self._reports: dict[str, messages.Report] = {}  # by worker, its present state
        self._unreceived: set[str] = set()  # workers, whose last result no driver has acknowledged
        self._ping = 0
        self._needed_at, self._exit_due = now.steady, math.inf
        self._generation = 0
        self._patience_s = _WAIT_FOR_DRIVER_S + schedulers.of(launch).poll_s
        self._prologue_s = now.steady - post.began
        self._allowed_s = allowances.first_s(launch, post.rate, self._prologue_s)
        self._margin_s = allowances.margin_s(launch) if launch.budget else 0
        self._told_end = self.ends  # to its workers

    @property
    def _paid_until(self) -> float:
        """When its trials must be over, for it to leave within its allowance."""
        return self._post.began + self._allowed_s - self._margin_s

    @property
    def is_running_out(self) -> bool:
        return self._step.now > self._paid_until - self._launch.grace_s

    def step(self, now: Now, inputs: Iterable[NodeInput]) -> list[fx.Effect]:
        step = self._step
        if now.steady > step.now + _SUSPENDED_S:
            self._election.was_suspended(now.steady - step.now)
        step.begin(now)
        calls = self._election.calls
        for given in inputs:
            # Once it has opened a new line, the rest of what it has heard is from the old one.
            if self._election.calls == calls or not isinstance(given, Heard | Greeted):
                self._take(given)
        if self.stage is not Stage.GONE:
            self._election.tend()
            self._tell_time_left()
            self._decide()
        return step.end()

    def _take(self, given: NodeInput) -> None:
        election = self._election
        match given:
            case Answer():
                self._step.take(given)
            case Greeted():
                election.heard()
                self._ping = 0
                self._report_all(with_results=True)
            case Heard(_, None):
                election.line_closed()
            case Heard(_, message) if message:
                election.heard()
                self._obey(message)
            case DriverExited():
                election.driver_exited(could_start=given.could_start)
            case Terminated():
                self._terminate()
            case Crew():
                self._crew = given
                self._forget_dead_workers()
                self._report_job()
            case messages.Report():
                self._hear_worker(given)

    # What it tells the driver.

    def _tell_driver(self, message: messages.Message) -> None:
        if self._election.link is Link.UP:
            self._step.do(fx.TellDriver(message))

    def _report_job(self) -> None:
        post, crew, now = self._post, self._crew, self._step.now
        attempts: list[list[int | str]] = []
        for name, report in self._reports.items():
            if report.running and name in crew.names:
                attempts.append([*report.running, name])
            if report.ended and name in self._unreceived:
                attempts.append([report.ended["trial"], report.ended["attempt"], name])
        report_of_job = messages.JobReport(
            job_id=post.job.id,
            incarnation=post.incarnation,
            node=post.node,
            capacity=post.capacity,
            workers=list(crew.names),
            attempts=attempts,
            call=self._election.calls,
            ping=self._ping,
            age_s=now - post.began,
            time_left_s=self.ends - now if self.ends < math.inf else None,
            leaving=self._was_terminated,
            trouble=crew.trouble,
            is_useless=crew.are_useless and not post.node,
            warning=post.warning,
            size=post.job.size,
        )
        if self._launch.budget:
            report_of_job.rate, report_of_job.prologue_s = [*post.rate], self._prologue_s
            report_of_job.allowed_s = self._allowed_s
        self._tell_driver(report_of_job)

    def _report_all(self, *, with_results: bool) -> None:
        """A new driver gets each last result again, as the old one's last records may be void."""
        self._report_job()
        for name, report in self._reports.items():
            is_known = report.ended and not (with_results or name in self._unreceived)
            self._tell_driver(replace(report, ended={}) if is_known else report)

    def _hear_worker(self, report: messages.Report) -> None:
        """A worker does not report that it has begun, so the job remembers its order."""
        name, before = report.worker, self._reports.get(report.worker)
        ended = report.ended and [report.ended["trial"], report.ended["attempt"]]
        if before and before.running and before.running == ended and not report.running:
            self._unreceived.add(name)
        elif before and before.running:
            report = replace(report, running=before.running)
        self._reports[name] = report
        self._tell_driver(report)

    def _forget_dead_workers(self) -> None:
        kept = {*self._crew.names, *self._unreceived}
        self._reports = {name: report for name, report in self._reports.items() if name in kept}

    # What the driver tells it.

    def _obey(self, message: messages.Message) -> None:
        step, report = self._step, self._reports.get(getattr(message, "worker", ""))
        match message:
            case messages.Start() if report and not report.running:
                self._unreceived.discard(message.worker)
                running = [message.trial, message.attempt]
                self._reports[message.worker] = replace(report, running=running)
                step.do(fx.TellWorkers(message))
            case messages.End():
                step.do(fx.TellWorkers(message))
            case messages.Judgement() if report:
                self._pass_judgement(report, message)
            case messages.Received() if report and report.ended:
                if (report.ended["trial"], report.ended["attempt"]) == message.numbers:
                    self._unreceived.discard(message.worker)
                    self._forget_dead_workers()
            case messages.Ping():
                self._ping = message.number
                self._report_all(with_results=False)
            case messages.TimeLeft() if step.now + message.seconds < self.ends - 2:
                self.ends = step.now + message.seconds
            case messages.Allow():
                self._allowed_s = max(self._allowed_s, message.seconds)
                self._tell_time_left()
                self._report_job()
            case messages.DriverLeaves():
                self._election.driver_leaves(message.heir)
            case messages.Leave():
                self._dismiss(message)

    def _tell_time_left(self) -> None:
        if (end := min(self.ends, self._paid_until)) != self._told_end:
            self._told_end = end
            self._step.do(fx.TellWorkers(messages.TimeLeft(end - self._step.now, end < self.ends)))

    def _pass_judgement(self, report: messages.Report, judgement: messages.Judgement) -> None:
        if report.rung and report.rung[0] == judgement.points:
            self._reports[report.worker] = replace(report, rung=None)
        self._step.do(fx.TellWorkers(judgement))

    # When it leaves.

    @property
    def _is_busy(self) -> bool:
        return any(r.running and name in self._crew.names for name, r in self._reports.items())

    def _terminate(self) -> None:
        """Trials get their chance to finish, or to save, unless the whole run was canceled."""
        self._was_terminated = True
        self._report_job()
        if self.stage is Stage.WORKING:
            self.stage, self._election.may_drive = Stage.TERMINATED, False
            self._step.do(fx.TerminateWorkers())
            if self._election.has_driver:
                self._step.do(fx.EndDriver(kill=False))
            if self._is_busy and not schedulers.is_single(self._launch):
                self._step.ask(fx.ListJobs(), self._take_listing)

    def _take_listing(self, answer: list[Job] | SchedulerError) -> None:
        states = set() if isinstance(answer, SchedulerError) else {job.state for job in answer}
        if states and not states & {JobState.RUNNING, JobState.PENDING}:
            self._dismiss(messages.Leave(is_preempted=True))

    def _dismiss(self, farewell: messages.Leave) -> None:
        if self.stage in (Stage.WORKING, Stage.TERMINATED):
            self.stage, self._election.may_drive = Stage.DISMISSED, False
            self._step.do(fx.TellWorkers(farewell))

    def _decide(self) -> None:
        """Decide whether this job leaves. While it has a driver, the driver decides."""
        election, step, is_busy = self._election, self._step, self._is_busy
        is_connected = election.link is Link.UP
        for report in () if is_connected else list(self._reports.values()):
            if report.running and report.rung:  # with no driver to compare it, it trains on
                (trial, attempt), points = report.running, int(report.rung[0])
                judgement = messages.Judgement(trial, attempt, points, "", report.worker)
                self._pass_judgement(report, judgement)
        is_new = election.generation != self._generation
        if is_connected or election.has_driver or is_busy or is_new:
            self._needed_at, self._generation = step.now, election.generation
        if election.run_is_closed or (step.now > self.ends and not is_busy):
            self._dismiss(messages.Leave())
        elif step.now > self._paid_until and self.stage is not Stage.DISMISSED:
            step.do(fx.Complain(_SPENT.format(step.now - self._post.began)))
            self._dismiss(messages.Leave(is_preempted=True))
        elif election.crashes >= MAX_CRASHES and not self._launch.has_driver_job:
            if not is_busy:
                self._give_up(fx.Complain("Its driver does not start:", with_driver_log=True))
        elif step.now > self._needed_at + self._patience_s and not election.awaits_staleness:
            self._give_up(
                fx.Complain(
                    f"No driver answered at {election.address or 'any address'} for {self._patience_s:g} s. "
                    "If a driver is running, the nodes cannot reach each other at that address. "
                    "In that case, set `interface` in the cluster's profile."
                )
            )
        if self.stage is not Stage.WORKING and not self._crew.names:
            self._exit_due = min(self._exit_due, step.now + _WAIT_FOR_RECEIPT_S)
            if not (self._unreceived and is_connected) or step.now > self._exit_due:
                self.stage = Stage.GONE
                step.do(fx.Exit(self._code, _WAIT_FOR_OWN_DRIVER_S))
        if self.stage is not Stage.GONE and step.now > self._paid_until + self._margin_s / 4:
            self.stage = Stage.GONE  # a worker that loses its job kills its trial, and leaves
            step.do(fx.Exit(self._code, _WAIT_FOR_OWN_DRIVER_S))

    def _give_up(self, complaint: fx.Complain) -> None:
        if self.stage is not Stage.DISMISSED:
            self._step.do(complaint)
            self._code = 1
            self._dismiss(messages.Leave())
