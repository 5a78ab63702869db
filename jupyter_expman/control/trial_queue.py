"""The trials as the driver keeps them: which is next, with every change written to the journal."""

from __future__ import annotations

import heapq
import statistics
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..model import events as ev
from ..model.spec import MAX_TRIALS, RunSpec
from ..model.state import RunState, TrialState
from ..model.status import Status
from ..search import confirming
from .pruning import Judge
from .steps import Step
from .trial_lengths import TrialLengths
from .trial_sizes import Demand, TrialSizes


class TrialQueue:
    def __init__(
        self, step: Step, spec: RunSpec, launch: ev.Launched, events: list[ev.Event]
    ) -> None:
        self._step, self.spec, self.launch = step, spec, launch
        self.unwritten: list[ev.Event] = []
        self.records = 0  # since it began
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
        self._heaps: dict[str, list[int]] = defaultdict(list)  # by size, as are the next two
        self._counts: Counter[str] = Counter()
        self._durations: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=50))
        self.sizes, self.lengths = TrialSizes(spec, launch), TrialLengths(launch)
        self._size_of: dict[int, str] = {}  # each queued trial
        self._sort(self.state.queued)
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
        if isinstance(event, ev.Extended) and event.first is None:
            event = self.state.only_new(self.spec, event)
            if len(self.state.trials) + len(event.trials) > MAX_TRIALS:  # as two came at once
                self.adopt(replace(event, trials=[]))
                event = ev.Warned(
                    time=self._step.recorded,
                    text=f"The added trials were left out, because a run holds at most {MAX_TRIALS:,} trials.",
                )
        self.unwritten.append(event)
        self.records += 1
        self.state.apply(event)
        if isinstance(event, ev.Ranked):
            self._follow_ranking()
        self.judge.learn(event)
        if isinstance(event, ev.AttemptStarted):
            self._given[event.job_id] = [*self.running_in(event.job_id), event]
        elif isinstance(event, ev.AttemptEnded):
            self._note_duration(self.state.trials[event.trial])
        if isinstance(event, ev.Suggested | ev.Extended):
            self._sort(range(event.first or 0, len(self.state.trials)))
        elif (number := getattr(event, "trial", None)) is not None:
            self._sort([number])
        if len(self._size_of) != len(self.state.queued):
            self._sort(self._size_of.keys() ^ self.state.queued.keys())
        if self.state.is_following and getattr(event, "code", "") == ev.NAME_TAKEN:
            self.record(ev.SearchEnded(reason=""))  # none of its scores will count
        if self.state.deferred:
            self._extend_the_best()

    def _sort(self, numbers: Iterable[int]) -> None:
        """Put those of these trials that are queued in line for their size, and take the others out."""
        for number in numbers:
            if number in self._size_of:
                self._counts[self._size_of.pop(number)] -= 1
            if number in self.state.queued:
                size = self._size_of[number] = self.sizes.of(number, self.state.trials[number])
                self._counts[size] += 1
                heapq.heappush(self._heaps[size], number)

    def demand(self) -> Demand:
        return self.sizes.demand(self.state, self._counts)

    def _extend_the_best(self) -> None:
        """At once, as the workers are sent away when the queue is empty."""
        from ..search import extensions  # which most runs never need

        if asked := extensions.due(self.state):
            for event in extensions.made(self.spec, self.state, asked, self.sizes.check):
                self.record(event)

    def confirm_if_due(self, leaders: Callable[[], int]) -> None:
        """Add the reruns of `confirm`, once no other trial is left."""
        if not self.state.unfinished and self.state.owes_reruns:
            self.record(confirming.made(self.spec, self.state, self.launch.confirm, leaders()))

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

    def take_next(self, size: str, fits: Callable[[int], bool]) -> int | None:
        """Take the first queued trial of this size that fits off the queue."""
        heap, passed_over = self._heaps[size], []
        found = None
        while heap and found is None:
            number = heapq.heappop(heap)
            if self._size_of.get(number) == size and fits(number):
                found = number
            elif self._size_of.get(number) == size:
                passed_over.append(number)
        for number in passed_over:
            heapq.heappush(heap, number)
        return found

    def first(self, size: str) -> int | None:
        """Return the first queued trial of this size."""
        heap = self._heaps[size]
        while heap and self._size_of.get(heap[0]) != size:
            heapq.heappop(heap)
        return heap[0] if heap else None

    def sizes_to_start(self) -> set[str]:
        """Return the sizes of the trials that wait, or will be drawn next."""
        return {*+self._counts, *self.sizes.first * bool(self.demand().unknown)}

    def has_queued(self, size: str) -> bool:
        return self._counts[size] > 0

    def least_useful_time_s(self, size: str) -> float:
        """The grace, or how long a trial takes that has to run in one piece, if that is longer."""
        own = self.launch.sized(size)
        needed_s = max(own.grace_s, statistics.median(self._durations[size] or [0]))
        return needed_s + own.report_margin_s

    def _note_duration(self, trial: TrialState) -> None:
        if self.launch.budget:
            self.lengths.note(trial)
        if (end := trial.result) and end.status is Status.COMPLETE and not end.checkpoint:
            start = trial.counted[-1].start
            self._durations[start.size].append(end.time - start.time - end.setup_s)
