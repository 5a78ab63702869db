"""Remembers how each trial scored along its way, which is what pruning compares."""

from __future__ import annotations

from collections import defaultdict

from ..model import events as ev
from ..model.errors import suggest
from ..model.spec import RunSpec
from ..model.status import Status
from ..search import pruning


class Judge:
    def __init__(self, spec: RunSpec) -> None:
        self._pruner, self._objective = spec.prune, spec.objective
        self._scores: defaultdict[int, dict[int, float]] = defaultdict(
            dict
        )  # by points, then trial
        self._lengths: set[int] = set()  # of the curves that ran to their end

    def learn(self, event: ev.Event) -> None:
        match event:
            case ev.Judged():
                self._scores[event.points][event.trial] = event.score
            case ev.AttemptEnded(status=Status.COMPLETE):
                self._lengths.add(event.judged_points)
            case ev.Asked(action="restart" | "discard", trial=int(trial)):
                for scores in self._scores.values():
                    scores.pop(trial, None)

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
        """Say so if a whole trial gave pruning nothing to go by."""
        if (
            not (self._pruner and self._objective)
            or end.status is not Status.COMPLETE
            or any(self._lengths)
        ):
            return ""
        metric = self._objective.metric
        hint = "" if metric in end.metrics else suggest(metric, end.metrics)
        return (
            f"Nothing can be pruned, as the function does not log {metric!r} while it trains.{hint} "
            "Log it once an epoch, with trial.log."
        )
