"""The driver's side of pruning: each trial's scores so far, and which trial they show to be hopeless."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..model import events as ev
from ..model import standings
from ..model.errors import suggest
from ..model.spec import UNSEEN, Drawn, Objective, RunSpec, note_in, original, parent_of
from ..model.status import WITH_RESULT, Status
from ..model.units import plural
from ..search import auto_pruning, pruning

_MAX_BLIND_RESULTS = 3
_Result = tuple[ev.AttemptEnded, float]


class Extent(NamedTuple):
    points: int = 0
    step: int = 0

    def at_least(self, points: int, step: int | None) -> Extent:
        return Extent(max(self.points, points), max(self.step, step or 0))

    def in_points_of(self, judged: ev.Judged) -> int:
        """By a trial's own spacing, fewer points may take it to the last step."""
        if not (judged.step and judged.step >= judged.points and self.step):
            return self.points
        return min(self.points, max(judged.points, round(judged.points * self.step / judged.step)))


def _steps_ahead(rung: ev.Judged, judged: ev.Judged) -> int:
    if rung.step is None or judged.step is None:
        return rung.points - judged.points
    return rung.step - judged.step


def _has_reached(last: ev.Judged, judged: ev.Judged) -> bool:
    return last.points >= judged.points or _steps_ahead(last, judged) >= 0


def _as_far(rungs: list[ev.Judged], judged: ev.Judged) -> list[float]:
    """Return another trial's scores that are no further on, in points or in steps.

    Trials may log at different intervals, or take different numbers of steps for an epoch. Either
    way, none is compared with a score that had more training behind it.
    """
    return [r.score for r in rungs if r.points <= judged.points and _steps_ahead(r, judged) <= 0]


def is_spared(spec: RunSpec, drawn: Drawn | None) -> bool:
    """A rerun of `confirm` is wanted whole. So is a continued trial, and what a user adds to a search under `auto`."""
    is_added = spec.prune == "auto" and spec.is_search and note_in(drawn, "whole")
    return bool(is_added or parent_of(drawn)) or original(drawn) is not None


class Judge:
    def __init__(self, spec: RunSpec) -> None:
        self._pruner, self._objective = spec.prune, spec.objective
        self._objectives = spec.objectives
        self.rungs: standings.Rungs = {}
        self._finished: dict[int, _Result] = {}  # those that were judged, and have a score
        self._best: list[_Result] | None = None  # of those, in order, once it is asked for
        self._whole = Extent()  # of the longest curve that ran to its end
        self._longest = Extent()
        self._version = 0
        self._begun_since_ranked: set[int] | None = None
        self._names: dict[str, None] = {}  # of that version's results, until the objective is one
        self._blind = 0  # its complete trials, while that lasts

    def learn(self, event: ev.Event) -> None:
        match event:
            case ev.Judged():
                standings.add_rung(self.rungs, event)
                self._longest = self._longest.at_least(event.points, event.step)
            case ev.AttemptEnded() if event.status in WITH_RESULT:
                self._learn_result(event)
            case ev.Launched() if event.version != self._version:
                self._version, self._names, self._blind = event.version, {}, 0
            case ev.Ranked():
                self._rank([Objective(**fields) for fields in event.objectives])
            case ev.AttemptStarted() if self._begun_since_ranked is not None:
                self._begun_since_ranked.add(event.trial)
            case ev.Asked(action="restart" | "discard", trial=int(trial)):
                self.rungs.pop(trial, None)
                self._finished.pop(trial, None)
                self._best = None

    def _rank(self, objectives: list[Objective]) -> None:
        if objectives != self._objectives:
            self._objectives, self._objective = objectives, objectives[0]
            self.rungs, self._finished, self._best = {}, {}, None
            self._whole, self._longest = Extent(), Extent()
            self._blind, self._begun_since_ranked = 0, set()

    def can_judge(self, trial: int) -> bool:
        """An attempt reports the objective that the run had when it began."""
        is_current = self._begun_since_ranked is None or trial in self._begun_since_ranked
        return is_current and len(self._objectives) == 1

    def _learn_result(self, end: ev.AttemptEnded) -> None:
        if (is_whole := end.status is Status.COMPLETE) and self.can_judge(end.trial):
            self._whole = self._whole.at_least(end.judged_points, end.judged_step)
            self._longest = self._longest.at_least(*self._whole)
            result = self._objective.score(end.metrics, end.returned) if self._objective else None
            if result is not None and end.trial in self.rungs:
                self._finished[end.trial], self._best = (end, result), None
        if self._unseen():
            self._names |= dict.fromkeys([*end.metrics, *end.returned])
            self._blind = self._blind + is_whole if self._unseen() else 0

    def _unseen(self) -> Objective | None:
        return next((o for o in self._objectives if o.metric not in self._names), None)

    def why_pruned(self, judged: ev.Judged) -> str:
        """Say why the trial is pruned, or nothing."""
        # At the end of its curve, pruning a trial would only cost its output.
        is_at_end = judged.points == self._whole.points or (
            judged.step and judged.step == self._whole.step
        )
        if not (objective := self._objective) or is_at_end:
            return ""
        longest = self._longest.in_points_of(judged)
        if math.isnan(judged.score):
            why = "it was NaN." if judged.points >= pruning.FIRST_RUNG else ""
        elif self._pruner == "auto":
            own = self.rungs[judged.trial]
            why = auto_pruning.why_pruned(
                objective,
                own,
                self._beside(objective, own),
                lambda rung: [standings.best_of(objective, s) for s in self._others(rung)],
                longest,
            )
        else:
            scores = [curve[-1] for curve in self._others(judged)]
            why = pruning.why_pruned(
                self._pruner, objective, judged.points, judged.score, scores, longest
            )
        when = plural(judged.points, "point")
        return why and f"Pruned after {when} of {objective.metric}, as {why}"

    def _others(self, judged: ev.Judged) -> list[list[float]]:
        """Return the scores up to this rung of each other trial that has reached it."""
        curves = (
            _as_far(rungs, judged)
            for trial, rungs in self.rungs.items()
            if trial != judged.trial and _has_reached(rungs[-1], judged)
        )
        return [curve for curve in curves if curve]

    def _beside(self, objective: Objective, own: list[ev.Judged]) -> list[standings.Finished]:
        """Return the best finished trials, as they stood at each of these rungs."""
        if self._best is None:
            ends = list(self._finished.values())
            losses = [standings.losses_for_search([objective], [result]) for _, result in ends]
            self._best = [ends[n] for n in standings.best_first(losses)]
        found = []
        for end, result in self._best[: auto_pruning.MOST_FINISHED]:
            rungs = self.rungs[end.trial]
            scores = [standings.best_of(objective, _as_far(rungs, judged)) for judged in own]
            last = objective.score(end.metrics, {})
            points = Extent(end.judged_points, end.judged_step or 0).in_points_of(own[-1])
            if last is not None and not math.isnan(scores[-1]):
                best = standings.best_of(objective, [scores[-1], last])
                found.append(standings.Finished(result, scores, best, points))
        return found

    def complaint(self, end: ev.AttemptEnded) -> ev.Warned | None:
        """Say so if a whole trial gave nothing to go by."""
        if not self._objective or end.status is not Status.COMPLETE:
            return None
        metric = self._objective.metric
        if self._pruner and not self._whole.points and self.can_judge(end.trial):
            hint = "" if metric in end.metrics else suggest(metric, end.metrics)
            return ev.Warned(
                text=f"Nothing can be pruned, as the function does not log {metric!r} while it trains.{hint} "
                "Log it once an epoch, with trial.log."
            )
        if not (unseen := self._unseen()) or self._blind != 1:
            return None
        text = "A trial finished, and neither logged nor returned the objective"
        return ev.Warned(text=f"{text} {unseen.not_among(self._names)}", code=UNSEEN)

    def why_blind(self) -> str:
        """Say why a Bayesian search would only burn hours, or nothing."""
        if not (unseen := self._unseen()) or self._blind < _MAX_BLIND_RESULTS:
            return ""
        return (
            f"The search ended, as {plural(self._blind, 'trial')} finished and none logged or returned its objective {unseen.not_among(self._names)} Set the right metric with `expman rank`, then resume. "
            "Or resume with a function that logs this metric."
        )
