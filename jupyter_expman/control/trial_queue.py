"""The trials as the driver keeps them: which is next, with every change written to the journal."""

from __future__ import annotations

import heapq
import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ..model import events as ev
from ..model.spec import MAX_TRIALS, RunSpec
from ..model.state import RunState, TrialState
from ..model.status import Status
from .pruning import Judge
from .steps import Step


class TrialQueue:
    def __init__(
        self, step: Step, spec: RunSpec, launch: ev.Launched, events: list[ev.Event]
    ) -> None:
        self._step, self.spec, self.launch = step, spec, launch
        self.unwritten: list[ev.Event] = []
        self.needs_sync = self.is_closed = False
        self.state = RunState(self.spec.size).after(events)
        self._given: dict[str, list[ev.AttemptStarted]] = {}  # by job; some may have ended
        for start in self.running():
            self._given.setdefault(start.job_id, []).append(start)
        # By job, when an earlier driver found it gone.
        self.gone_at = {e.job_id: e.time for e in events if isinstance(e, ev.JobEnded)}
        self.judge = Judge(self.spec)
        for event in events:
            self.judge.learn(event)
        self._follow_ranking()
        self.awaits_setup = self.spec.setup is not None
        # Lowest number first, so that an interrupted trial is finished before a new one begins.
        self._heap = sorted(self.state.queued)
        self._durations: deque[float] = deque(maxlen=50)
        for trial in self.state.trials:
            self._note_duration(trial)

    def record(self, event: ev.Event) -> None:
        """Record a decision of this step."""
        event.time = self._step.recorded
        self.adopt(event)

    def adopt(self, event: ev.Event) -> None:
        """Record what a user or a worker has said, with its own time."""
        if self.is_closed:
            return
        if isinstance(event, ev.Extended):
            event = self.state.only_new(self.spec, event)
            if len(self.state.trials) + len(event.trials) > MAX_TRIALS:  # as two came at once
                self.adopt(replace(event, trials=[]))
                event = ev.Warned(
                    time=self._step.recorded,
                    text=f"The added trials were left out, because a run holds at most {MAX_TRIALS:,} trials.",
                )
        self.unwritten.append(event)
        self.state.apply(event)
        if isinstance(event, ev.Ranked):
            self._follow_ranking()
        self.judge.learn(event)
        if isinstance(event, ev.AttemptStarted):
            self._given[event.job_id] = [*self.running_in(event.job_id), event]
        elif isinstance(event, ev.AttemptEnded):
            self._note_duration(self.state.trials[event.trial])
        numbers = [getattr(event, "trial", -1)]
        if isinstance(event, ev.Suggested | ev.Extended):
            numbers = [*range(event.first or 0, len(self.state.trials))]
        for number in numbers:
            if number in self.state.queued:
                heapq.heappush(self._heap, number)
        if self.state.deferred:
            self._extend_the_best()

    def _extend_the_best(self) -> None:
        """At once, as the workers are sent away when the queue is empty."""
        from ..search import extensions  # which most runs never need

        if asked := extensions.due(self.state):
            for event in extensions.made(self.spec, self.state, asked):
                self.record(event)

    def _follow_ranking(self) -> None:
        if self.state.objectives is not None:
            self.spec = self.spec.ranked_by(self.state.objectives)

    def running(self) -> list[ev.AttemptStarted]:
        return [self.state.trials[number].attempts[-1].start for number in self.state.running]

    def running_in(self, job_id: str) -> list[ev.AttemptStarted]:
        given = self._given.get(job_id, ())
        self._given[job_id] = [s for s in given if self.is_running(s.trial, s.attempt)]
        return self._given[job_id]

    def is_running(self, trial: int, attempt: int) -> bool:
        return trial in self.state.running and self.state.trials[trial].next_attempt == attempt + 1

    def take_next(self, fits: Callable[[int], bool]) -> int | None:
        """Take the first queued trial that fits off the queue."""
        passed_over = []
        found = None
        while self._heap and found is None:
            number = heapq.heappop(self._heap)
            if number in self.state.queued and fits(number):
                found = number
            elif number in self.state.queued:
                passed_over.append(number)
        for number in passed_over:
            heapq.heappush(self._heap, number)
        return found

    def least_useful_time_s(self) -> float:
        """The grace, or how long a trial takes that has to run in one piece, if that is longer."""
        needed_s = max(self.launch.grace_s, statistics.median(self._durations or [0]))
        return needed_s + self.launch.report_margin_s

    def _note_duration(self, trial: TrialState) -> None:
        if (end := trial.result) and end.status is Status.COMPLETE and not end.checkpoint:
            self._durations.append(end.time - trial.counted[-1].start.time - end.setup_s)
