"""Keeps a search supplied with trials, and ends a run's sweep at its max_time."""

from __future__ import annotations

import math

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.spec import Drawn, Objective, RunSpec, original
from ..model.standings import Ending, Rungs, ending, for_search
from ..model.state import RunState, TrialState
from ..model.status import LIVE, Status
from ..model.units import format_duration
from .effects import Draw
from .steps import Step
from .trial_queue import TrialQueue


class Searcher:
    def __init__(self, step: Step, queue: TrialQueue, lacking: str) -> None:
        self._step, self._queue, self._lacking = step, queue, lacking
        self._is_drawing = False

    def end_if_due(self) -> None:
        queue, state = self._queue, self._queue.state
        limit_s = queue.launch.max_time_s
        if limit_s and not state.search_end and state.spent_s(self._step.recorded) >= limit_s:
            self._end(
                f"The run reached its max_time of {format_duration(limit_s)}, and started no trial after that."
            )
        if self._lacking and state.to_draw:
            self._end(self._lacking, is_fault=True)
        if queue.spec.strategy == "bayes" and state.to_draw and (why := queue.judge.why_blind()):
            self._end(why, is_fault=True)

    def draw_for(self, idle: int) -> None:
        """Draw only for a worker that waits, so that each draw knows all the results so far."""
        queue = self._queue
        if not self._is_drawing and queue.state.to_draw and idle and queue.spec.is_search:
            self._is_drawing = True
            self._step.ask(question(queue.spec, queue.state, queue.judge.rungs), self._add)

    def _add(self, drawn: list[Drawn] | Exception) -> None:
        self._is_drawing = False
        if not self._queue.state.to_draw:
            return
        if isinstance(drawn, Exception):
            said = drawn if isinstance(drawn, ExpmanError) else repr(drawn)
            self._end(f"The search could not sample another trial: {said}", is_fault=True)
        elif drawn:
            try:
                self._queue.sizes.check(drawn)
            except ExpmanError as error:
                return self._end(f"{error} Then resume.", is_fault=True)
            self._queue.record(ev.Suggested(first=len(self._queue.state.trials), trials=drawn))
        else:
            self._end("The search has no untried combination left.")

    def _end(self, reason: str, *, is_fault: bool = False) -> None:
        self._queue.record(ev.SearchEnded(reason=reason, is_fault=is_fault))


def question(spec: RunSpec, state: RunState, rungs: Rungs) -> Draw:
    from ..search.sampling import Tried  # which a grid never needs

    # The reruns of `confirm` would count a few settings many times.
    numbers = [n for n, trial in enumerate(state.trials) if original(trial.drawn) is None]
    trials = [state.trials[n] for n in numbers]
    rungs = {place: rungs[n] for place, n in enumerate(numbers) if n in rungs}
    scores = [for_search(o, trials, [_score(t, o) for t in trials], rungs) for o in spec.objectives]
    tried = []
    for number, trial in enumerate(trials):
        first, second, *_ = *(own[number] for own in scores), None, None
        is_open, is_pruned = trial.status in LIVE, ending(trial) is Ending.PRUNED
        tried.append(
            Tried(trial.drawn, first, is_open, math.nan if second is None else second, is_pruned)
        )
    return Draw(spec, tried)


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
