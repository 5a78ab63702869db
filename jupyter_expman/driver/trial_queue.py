"""The trials as the driver keeps them: which is next, with every change written to the journal."""

from __future__ import annotations

import heapq
import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ..model import events as ev
from ..model.errors import is_disk_full
from ..model.spec import MAX_TRIALS
from ..model.state import RunState, TrialState
from ..model.status import Cause, Status
from ..store import records
from ..store.attempt_summary import summarized
from ..store.job_folder import JobFolder
from ..store.journal import Journal
from . import retries
from .pruning import Judge

DISK_PATIENCE_S = 30.0


class TrialQueue:
    def __init__(self, folder: JobFolder, launch: ev.Launched, journal: Journal) -> None:
        self.folder, self.launch, self.journal = folder, launch, journal
        self.spec, self.follows = folder.read_spec(), [0, 0]
        events = []
        for path, scan in zip(
            segments := folder.segments(), records.scan_journal(segments), strict=True
        ):
            events += scan.events
            if path.parent.parent == folder.chapter_dir(launch.chapter) and scan.events:
                self.follows = [int(path.parent.name), scan.size]
        self.state = RunState(self.spec.size).after(events)
        self.judge = Judge(self.spec)
        for event in events:
            self.judge.learn(event)
        self._follow_ranking()
        self._is_set_up = self.spec.setup is None
        # Lowest number first, so that an interrupted trial is finished before a new one begins.
        self._heap = sorted(self.state.queued)
        self._durations: deque[float] = deque(maxlen=50)
        for trial in self.state.trials:
            self._note_duration(trial)

    def record(self, event: ev.Event) -> None:
        if isinstance(event, ev.Extended):
            event = self.state.only_new(self.spec, event)
            if len(self.state.trials) + len(event.trials) > MAX_TRIALS:  # as two came at once
                self.record(replace(event, trials=[]))
                event = ev.Warned(
                    text=f"The added trials were left out, because a run holds at most {MAX_TRIALS:,} trials."
                )
        self.journal.append(event)
        self.state.apply(event)
        if isinstance(event, ev.Ranked):
            self._follow_ranking()
        self.judge.learn(event)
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

    def flush(self, *, sync: bool = False) -> None:
        """Write the journal, waiting out a disk that a trial has filled for a moment."""
        give_up = time.monotonic() + DISK_PATIENCE_S
        while True:
            try:
                return self.journal.flush(sync=sync)
            except OSError as error:
                if not is_disk_full(error) or time.monotonic() > give_up:
                    raise
                time.sleep(0.5)

    @property
    def awaits_setup(self) -> bool:
        self._is_set_up = self._is_set_up or self.folder.is_set_up(self.launch.version)
        return not self._is_set_up

    def running(self) -> list[ev.AttemptStarted]:
        return [self.state.trials[number].attempts[-1].start for number in self.state.running]

    def is_running(self, trial: int, attempt: int) -> bool:
        return trial in self.state.running and self.state.trials[trial].next_attempt == attempt + 1

    def take_next(self, fits: Callable[[TrialState], bool]) -> int | None:
        """Take the first queued trial that fits off the queue."""
        passed_over = []
        found = None
        while self._heap and found is None:
            number = heapq.heappop(self._heap)
            if number in self.state.queued and fits(self.state.trials[number]):
                found = number
            elif number in self.state.queued:
                passed_over.append(number)
        for number in passed_over:
            heapq.heappush(self._heap, number)
        return found

    def end_attempt(self, end: ev.AttemptEnded) -> None:
        """Record an exit record, unless it is known already."""
        if self.is_running(end.trial, end.attempt):
            trial = self.state.trials[end.trial]
            if end.checkpoint and (older := _older_version(trial)):
                text = f"The trial continued from a checkpoint made by version {older} of the function. To start from the beginning, restart it."
                end = replace(end, warnings=[*end.warnings, text])
            end = self.state.conditions.reduced(end, trial.attempts[-1].start.version)
            self.record(end := retries.decide(trial, end, self.launch))
            if end.cause == Cause.MISMATCH and not any(t.result for t in self.state.trials):
                reason = f"Trial {end.trial} did not get its parameters, so no more were started. {end.reason}"
                self.record(ev.SearchEnded(reason=reason, is_fault=True))
            if end.status is Status.ERROR and not end.retry and self.awaits_setup:
                reason = f"The setup failed, so no trial could run. {end.reason} Trial {end.trial} has the traceback and the log."
                self.record(ev.SearchEnded(reason=reason, is_fault=True))
            if text := self.judge.complaint(end):
                if text not in self.state.warnings:
                    self.record(ev.Warned(text=text))
            self._note_duration(self.state.trials[end.trial])

    def end_unreported(self, end: ev.AttemptEnded) -> None:
        """End an attempt for a worker that cannot, keeping what it had logged."""
        self.end_attempt(summarized(self.folder, end, self.state.trials[end.trial].restarts))

    def collect(self, start: ev.AttemptStarted) -> bool:
        """Record an attempt's end if its worker has left an exit record."""
        end = self.folder.read_exit(start.trial, start.attempt)
        if end:
            self.end_attempt(end)
        return end is not None

    def least_useful_time_s(self) -> float:
        """The grace, or how long a trial takes that has to run in one piece, if that is longer."""
        needed_s = max(self.launch.grace_s, statistics.median(self._durations or [0]))
        return needed_s + self.launch.report_margin_s

    def _note_duration(self, trial: TrialState) -> None:
        if (end := trial.result) and end.status is Status.COMPLETE and not end.checkpoint:
            self._durations.append(end.time - trial.counted[-1].start.time - end.setup_s)


def _older_version(trial: TrialState) -> int | None:
    *earlier, last = trial.attempts[trial.since_restart :] or trial.attempts
    versions = (a.start.version for a in earlier if a.end and a.end.checkpoint)
    return next((version for version in versions if version != last.start.version), None)
