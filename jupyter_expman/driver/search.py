"""Keeps a search supplied with trials, and ends a run's sweep at its max_time."""

from __future__ import annotations

import math
from concurrent.futures import Future

from ..background import in_background
from ..model import clock
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.spec import Drawn, Objective
from ..model.standings import for_search
from ..model.state import TrialState
from ..model.status import LIVE, Status
from ..model.units import format_duration
from .trial_queue import TrialQueue


class Searcher:
    def __init__(self, queue: TrialQueue) -> None:
        self._queue = queue
        self._coming: Future[list[Drawn]] | None = None
        self._lacking = ""
        if queue.spec.strategy == "bayes":
            from ..search import bayes

            self._lacking = bayes.lacking()

    def tend(self, idle: int) -> None:
        """Draw only for a worker that waits, so that each draw knows all the results so far."""
        queue, state = self._queue, self._queue.state
        limit_s = queue.launch.max_time_s
        if limit_s and not state.search_end and state.spent_s(clock.now()) >= limit_s:
            self._end(
                f"The run reached its max_time of {format_duration(limit_s)}, and started no trial after that."
            )
        if self._lacking and state.to_draw:
            self._end(self._lacking, is_fault=True)
        if queue.spec.strategy == "bayes" and state.to_draw and (why := queue.judge.why_blind()):
            self._end(why, is_fault=True)
        if self._coming and self._coming.done():
            coming, self._coming = self._coming, None
            if state.to_draw:
                self._add(coming)
        elif not self._coming and state.to_draw and idle:
            self._coming = self._draw()

    def _draw(self) -> Future[list[Drawn]]:
        from ..search.sampling import Tried, suggest  # which a grid never needs

        spec, trials = self._queue.spec, self._queue.state.trials
        scores = [for_search(o, trials, [_score(t, o) for t in trials]) for o in spec.objectives]
        tried = []
        for number, trial in enumerate(trials):
            first, second, *_ = *(own[number] for own in scores), None, None
            tried.append(
                Tried(
                    trial.drawn, first, trial.status in LIVE, math.nan if second is None else second
                )
            )
        # A fit can take seconds, in which the workers must still be heard.
        return in_background(lambda: suggest(spec, tried, 1))

    def _add(self, coming: Future[list[Drawn]]) -> None:
        if error := coming.exception():
            said = error if isinstance(error, ExpmanError) else repr(error)
            self._end(f"The search could not sample another trial: {said}", is_fault=True)
        elif drawn := coming.result():
            self._queue.record(ev.Suggested(first=len(self._queue.state.trials), trials=drawn))
        else:
            self._end("The search has no untried combination left.")

    def _end(self, reason: str, *, is_fault: bool = False) -> None:
        self._queue.record(ev.SearchEnded(reason=reason, is_fault=is_fault))


def _score(trial: TrialState, objective: Objective) -> float | None:
    end = trial.result
    score = objective.score(end.metrics, end.returned) if end else None
    should_have_score = trial.status in (Status.COMPLETE, Status.ERROR)
    # One that was stopped at a NaN has failed too.
    return (
        math.nan
        if score is None and (should_have_score or (end and objective.metric in end.metrics))
        else score
    )
