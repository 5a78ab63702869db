"""How an attempt ends: by its worker's report, by its exit record, or else as the evidence suggests."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState
from ..files import LATE_FILE_S
from ..model import events as ev
from ..model.state import TrialState
from ..model.status import WITH_RESULT, Cause, Status
from ..worker import exit_status
from . import retries
from .effects import ReadTraces, Summarize, Traces
from .news import NewsDesk
from .steps import Step
from .trial_queue import TrialQueue

_READ_AGAIN_S = 3.0


class Seen(Enum):
    """What an attempt's own job saw."""

    NEVER_BEGAN = auto()
    WORKER_DIED = auto()
    NOT_THERE = auto()  # a driver that was replaced may have taken its result


Sign = Seen | Job  # or else how the scheduler shows a job whose copy no longer answers


class Evidence(NamedTuple):
    """All that is known of an attempt whose worker has not reported its end."""

    sign: Sign
    traces: Traces
    waited_s: float  # since the sign
    may_lag: bool  # the disk


def settle(
    start: ev.AttemptStarted, evidence: Evidence, launch: ev.Launched
) -> ev.AttemptEnded | None:
    """Return how an attempt ended, or None while its exit record may yet show."""
    sign, traces = evidence.sign, evidence.traces
    if traces.end:
        return traces.end
    # A job that left by itself has written an exit record.
    left_by_itself = isinstance(sign, Job) and sign.state is JobState.COMPLETED
    may_be_hidden = evidence.may_lag and (traces.has_exit_file or sign is Seen.NOT_THERE)
    is_owed = (traces.has_log and left_by_itself) or may_be_hidden
    if is_owed and evidence.waited_s < LATE_FILE_S:
        return None
    return ev.AttemptEnded(
        trial=start.trial,
        attempt=start.attempt,
        # The scheduler may speak of a later copy of the job. On one machine, all copies are killed.
        may_still_run=isinstance(sign, Job) and schedulers.of(launch).spans_hosts,
        **_fields(start, sign, launch.sized(start.size)),
    )


def _fields(start: ev.AttemptStarted, sign: Sign, launch: ev.Launched) -> exit_status.Fields:
    if sign is Seen.NEVER_BEGAN or sign is Seen.NOT_THERE:
        return exit_status.order_lost()
    if sign is Seen.WORKER_DIED:
        return exit_status.worker_lost(start.job_id, start.host, "was killed")
    if sign.state is JobState.OUT_OF_MEMORY:
        return exit_status.out_of_memory(launch)
    if sign.state is JobState.TIMEOUT:
        return exit_status.walltime(launch)
    causes = {JobState.NODE_FAILED: Cause.NODE, JobState.PREEMPTED: Cause.PREEMPTED}
    what = "was requeued" if sign.live else schedulers.of(launch).describe_end(sign)
    return exit_status.worker_lost(sign.id, start.host, what, causes.get(sign.state, Cause.SIGNAL))


@dataclass
class _Inquest:
    start: ev.AttemptStarted
    sign: Sign
    since: float
    read_due: float | None  # None while a question is open


class Attempts:
    def __init__(self, step: Step, queue: TrialQueue, news: NewsDesk, *, may_lag: bool) -> None:
        self._step, self._queue, self._news, self._may_lag = step, queue, news, may_lag
        self._inquests: dict[int, _Inquest] = {}  # by trial
        self._reading: set[int] = set()  # trials
        self.are_held = 0  # no trial is given out until so many answers have come
        # The trials that were given up while they might still finish, each since when.
        self._unsure = {
            number: step.now for number in queue.state.queued if self._is_unsure(number)
        }
        for number in self._unsure:
            self.are_held += 1
            start = queue.state.trials[number].attempts[-1].start
            step.ask(ReadTraces(number, start.attempt), partial(self._take_held, start))

    @property
    def in_doubt(self) -> int:
        """How many running trials have lost their worker, and may soon need another."""
        return len(self._inquests)

    def in_doubt_of(self, size: str) -> int:
        return sum(inquest.start.size == size for inquest in self._inquests.values())

    def is_in_doubt(self, trial: int) -> bool:
        return trial in self._inquests

    def may_show_result(self, trial: int) -> bool:
        """Tell whether the disk may still be hiding that a trial has finished."""
        since = self._unsure.get(trial)
        return self._may_lag and since is not None and self._step.now < since + LATE_FILE_S

    def _is_unsure(self, trial: int) -> bool:
        last = self._queue.state.trials[trial].current
        end = last.end if last and trial in self._queue.state.queued else None
        return bool(end and end.may_still_run and end.cause != Cause.NEVER_BEGAN)

    def reported(self, worker: str, end: ev.AttemptEnded) -> None:
        """Another worker may have run the same attempt, for a driver that had been replaced."""
        trials = self._queue.state.trials
        last = trials[end.trial].attempts[-1:] if end.trial < len(trials) else ()
        if last and last[0].start.worker == worker:
            self._end(end)

    def look_for_result(self, start: ev.AttemptStarted) -> None:
        """Read the exit record of an attempt whose job cannot be heard."""
        if start.trial not in self._reading and start.trial not in self._inquests:
            self._reading.add(start.trial)
            self._step.ask(ReadTraces(start.trial, start.attempt), partial(self._take_read, start))

    def look_for_late_results(self) -> None:
        self._unsure = {n: since for n, since in self._unsure.items() if self._is_unsure(n)}
        for number in self._unsure:
            self.look_for_result(self._queue.state.trials[number].attempts[-1].start)

    @property
    def is_reading(self) -> bool:
        return bool(self._reading)

    def _take_held(self, start: ev.AttemptStarted, traces: Traces) -> None:
        self.are_held -= 1
        self._take_read(start, traces)

    def _take_read(self, start: ev.AttemptStarted, traces: Traces) -> None:
        self._reading.discard(start.trial)
        if traces.end:
            self._end(traces.end)

    def lost(self, start: ev.AttemptStarted, sign: Sign) -> None:
        """Begin to settle an attempt that no worker will report."""
        if start.trial not in self._inquests:
            # If each driver waited anew, those of short jobs would never be done.
            now, recorded = self._step.now, self._step.recorded
            waited_s = recorded - self._queue.gone_at.get(start.job_id, recorded)
            self._inquests[start.trial] = _Inquest(start, sign, now - waited_s, now)

    def give_up_inquests(self) -> None:
        self._inquests.clear()

    def tend(self) -> None:
        for trial, inquest in self._inquests.items():
            if inquest.read_due is not None and self._step.now >= inquest.read_due:
                inquest.read_due = None
                question = ReadTraces(trial, inquest.start.attempt)
                self._step.ask(question, partial(self._weigh, inquest))

    def _weigh(self, inquest: _Inquest, traces: Traces) -> None:
        start, now = inquest.start, self._step.now
        if self._inquests.get(start.trial) is not inquest:
            return
        evidence = Evidence(inquest.sign, traces, now - inquest.since, self._may_lag)
        if not (end := settle(start, evidence, self._queue.launch)):
            inquest.read_due = now + _READ_AGAIN_S
        elif end is traces.end:
            self._end(end)
        else:
            restarts = self._queue.state.trials[start.trial].restarts
            self._step.ask(Summarize(replace(end, time=self._step.recorded), restarts), self._end)

    def _end(self, end: ev.AttemptEnded) -> None:
        """Record an attempt's end, unless it is known already."""
        queue, trial = self._queue, self._queue.state.trials[end.trial]
        if not queue.is_running(end.trial, end.attempt):
            is_last = trial.next_attempt == end.attempt + 1
            if not (is_last and end.status in WITH_RESULT and self._is_unsure(end.trial)):
                return
            end = replace(end, is_late=True)
        self._inquests.pop(end.trial, None)
        if end.checkpoint and (older := _older_version(trial)):
            text = f"The trial continued from a checkpoint made by version {older} of the function. To start from the beginning, restart it."
            end = replace(end, warnings=[*end.warnings, text])
        end = queue.state.conditions.reduced(end, trial.attempts[-1].start.version)
        queue.adopt(end := retries.decide(trial, end, queue.launch))
        if self._is_unsure(end.trial):
            self._unsure[end.trial] = self._step.now
        else:
            self._unsure.pop(end.trial, None)
        if end.cause == Cause.MISMATCH and not any(t.result for t in queue.state.trials):
            reason = f"Trial {end.trial} did not get its parameters, so no more were started. {end.reason}"
            queue.record(ev.SearchEnded(reason=reason, is_fault=True))
        if queue.awaits_setup:
            self.are_held += 1
            self._news.after_next_look(partial(self._check_setup, end))
        if (warning := queue.judge.complaint(end)) and warning.text not in queue.state.warnings:
            queue.record(warning)

    def _check_setup(self, end: ev.AttemptEnded) -> None:
        self.are_held -= 1
        if end.status is Status.ERROR and not end.retry and self._queue.awaits_setup:
            reason = f"The setup failed, so no trial could run. {end.reason} Trial {end.trial} has the traceback and the log."
            self._queue.record(ev.SearchEnded(reason=reason, is_fault=True))


def _older_version(trial: TrialState) -> int | None:
    *earlier, last = trial.attempts[trial.since_restart :] or trial.attempts
    versions = (a.start.version for a in earlier if a.end and a.end.checkpoint)
    return next((version for version in versions if version != last.start.version), None)
