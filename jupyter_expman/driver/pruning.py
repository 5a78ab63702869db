"""The driver's side of pruning: each trial's scores so far, and which trial they show to be hopeless."""

from __future__ import annotations

from collections import defaultdict

from ..model import events as ev
from ..model.errors import suggest
from ..model.spec import UNSEEN, RunSpec
from ..model.status import WITH_RESULT, Status
from ..model.units import plural
from ..search import pruning

_MAX_BLIND_RESULTS = 3


class Judge:
    def __init__(self, spec: RunSpec) -> None:
        self._pruner, self._objective = spec.prune, spec.objective
        # By points, then by trial.
        self._scores: defaultdict[int, dict[int, float]] = defaultdict(dict)
        self._lengths: set[int] = set()  # of the curves that ran to their end
        self._version = 0
        self._names: dict[str, None] = {}  # of that version's results, until the objective is one
        self._blind = 0  # its complete trials, while that lasts

    def learn(self, event: ev.Event) -> None:
        match event:
            case ev.Judged():
                self._scores[event.points][event.trial] = event.score
            case ev.AttemptEnded() if event.status in WITH_RESULT:
                self._learn_result(event)
            case ev.Launched() if event.version != self._version:
                self._version, self._names, self._blind = event.version, {}, 0
            case ev.Asked(action="restart" | "discard", trial=int(trial)):
                for scores in self._scores.values():
                    scores.pop(trial, None)

    def _learn_result(self, end: ev.AttemptEnded) -> None:
        if is_whole := end.status is Status.COMPLETE:
            self._lengths.add(end.judged_points)
        if self._objective and self._objective.metric not in self._names:
            self._names |= dict.fromkeys([*end.metrics, *end.returned])
            self._blind = 0 if self._objective.metric in self._names else self._blind + is_whole

    def why_pruned(self, judged: ev.Judged) -> str:
        """Say why the trial is pruned, or nothing."""
        # At the end of its curve, pruning a trial would only cost its output.
        if not self._objective or judged.points == max(self._lengths, default=0):
            return ""
        others = [s for trial, s in self._scores[judged.points].items() if trial != judged.trial]
        longest = max([*self._scores, *self._lengths])
        return pruning.why_pruned(
            self._pruner, self._objective, judged.points, judged.score, others, longest
        )

    def complaint(self, end: ev.AttemptEnded) -> str:
        """Say so if a whole trial gave nothing to go by."""
        if not self._objective or end.status is not Status.COMPLETE:
            return ""
        metric = self._objective.metric
        if self._pruner and not any(self._lengths):
            hint = "" if metric in end.metrics else suggest(metric, end.metrics)
            return (
                f"Nothing can be pruned, as the function does not log {metric!r} while it trains.{hint} "
                "Log it once an epoch, with trial.log."
            )
        is_first = self._blind == 1
        return f"{UNSEEN} {self._objective.not_among(self._names)}" if is_first else ""

    def why_blind(self) -> str:
        """Say why a Bayesian search would only burn hours, or nothing."""
        if not self._objective or self._blind < _MAX_BLIND_RESULTS:
            return ""
        return (
            f"The search ended, as {plural(self._blind, 'trial')} finished and none logged or returned its objective "
            f"{self._objective.not_among(self._names)} Submit it with the right name, or resume it with a function that logs it."
        )
