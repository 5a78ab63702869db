"""The driver's side of pruning: each trial's scores so far, and which trial they show to be hopeless."""

from __future__ import annotations

from typing import NamedTuple

from ..model import events as ev
from ..model.errors import suggest
from ..model.spec import UNSEEN, Objective, RunSpec
from ..model.status import WITH_RESULT, Status
from ..model.units import plural
from ..search import pruning

_MAX_BLIND_RESULTS = 3


class Extent(NamedTuple):
    points: int = 0
    step: int = 0

    def at_least(self, points: int, step: int | None) -> Extent:
        return Extent(max(self.points, points), max(self.step, step or 0))


def _as_far(rungs: list[ev.Judged], judged: ev.Judged) -> ev.Judged | None:
    """Return another trial's last score that is no further on, in points or in steps, if it came as far.

    Trials may log at different intervals, or take different numbers of steps for an epoch. Either
    way, none is compared with a score that had more training behind it.
    """

    def steps_ahead(rung: ev.Judged) -> int:
        return (
            rung.points - judged.points
            if rung.step is None or judged.step is None
            else rung.step - judged.step
        )

    if rungs[-1].points < judged.points and steps_ahead(rungs[-1]) < 0:
        return None
    return next(
        (r for r in reversed(rungs) if r.points <= judged.points and steps_ahead(r) <= 0), None
    )


class Judge:
    def __init__(self, spec: RunSpec) -> None:
        self._pruner, self._objective = spec.prune, spec.objective
        self._objectives = spec.objectives
        self._scores: dict[int, list[ev.Judged]] = {}  # by trial, in the order of their points
        self._whole = Extent()  # of the longest curve that ran to its end
        self._longest = Extent()
        self._version = 0
        self._begun_since_ranked: set[int] | None = None
        self._names: dict[str, None] = {}  # of that version's results, until the objective is one
        self._blind = 0  # its complete trials, while that lasts

    def learn(self, event: ev.Event) -> None:
        match event:
            case ev.Judged():
                earlier = [j for j in self._scores.get(event.trial, ()) if j.points < event.points]
                self._scores[event.trial] = [*earlier, event]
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
                self._scores.pop(trial, None)

    def _rank(self, objectives: list[Objective]) -> None:
        if objectives != self._objectives:
            self._objectives, self._objective = objectives, objectives[0]
            self._scores, self._whole, self._longest = {}, Extent(), Extent()
            self._blind, self._begun_since_ranked = 0, set()

    def can_judge(self, trial: int) -> bool:
        """An attempt reports the objective that the run had when it began."""
        is_current = self._begun_since_ranked is None or trial in self._begun_since_ranked
        return is_current and len(self._objectives) == 1

    def _learn_result(self, end: ev.AttemptEnded) -> None:
        if (is_whole := end.status is Status.COMPLETE) and self.can_judge(end.trial):
            self._whole = self._whole.at_least(end.judged_points, end.judged_step)
            self._longest = self._longest.at_least(*self._whole)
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
        if not self._objective or is_at_end:
            return ""
        others = (
            _as_far(js, judged) for trial, js in self._scores.items() if trial != judged.trial
        )
        longest = self._longest.points
        if judged.step and judged.step >= judged.points and self._longest.step:
            # By its own spacing, as many points would take it to the last step.
            longest = min(
                longest, max(judged.points, round(judged.points * self._longest.step / judged.step))
            )
        scores = [other.score for other in others if other]
        return pruning.why_pruned(
            self._pruner, self._objective, judged.points, judged.score, scores, longest
        )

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
