"""Scores the model on the validation data."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import torch

from ..trial.trial import Trial
from . import batches, scores
from .batch_norm import WholeBatchNorm
from .classes import Classifier
from .descent import Descent
from .feeds import Feed, Share, StoppedError
from .plan import Training
from .task import Task
from .team import Team


class Validated(NamedTuple):
    scores: dict[str, float]
    confusion: list[list[int]]


class Validation:
    def __init__(
        self,
        plan: Training,
        trial: Trial,
        team: Team,
        task: Task,
        descent: Descent,
        batch_norm: WholeBatchNorm,
    ) -> None:
        self._plan, self._trial, self._team = plan, trial, team
        self._task, self._descent, self._batch_norm = task, descent, batch_norm
        self._device, self._floats = trial.device, batches.floats_of(plan._model)
        self.feed = Feed("val", plan._val, trial, team)

    def run(self, epoch: int, classifier: Classifier | None) -> Validated:
        """Return the same on every rank. Raises `StoppedError` if the trial is asked to stop."""
        tally, kept = self._read(self.feed.epoch(epoch), classifier)
        validated = Validated(tally.scores("val"), tally.matrix())
        if self._plan._metrics and not self._team.rank:
            validated.scores.update(scores.measure(self._plan._metrics, kept))
        return self._team.first(validated)

    def rehearse(self) -> None:
        """Try one batch, so that what is wrong with `val` or a metric does not wait for an epoch."""
        _, kept = self._read(islice(self.feed.spare().epoch(0), 1), None)
        has_failed = False
        if self._plan._metrics and not self._team.rank:
            try:
                scores.measure(self._plan._metrics, kept)
            except ValueError:
                has_failed = True
        # A metric may only need more than one batch, say to see every class.
        if self._team.first(has_failed):
            _, kept = self._read(self.feed.spare().epoch(0), None)
            if not self._team.rank:
                scores.measure(self._plan._metrics, kept)

    def _read(
        self, shares: Iterable[Share], classifier: Classifier | None
    ) -> tuple[scores.Tally, list[scores.Kept]]:
        model: Any = self._plan._model
        tally, kept = scores.Tally(), scores.Kept()
        modes = [(module, module.training) for module in model.modules()]
        model.eval()
        try:
            with torch.no_grad(), self._descent.autocast():
                for batch, samples in shares:
                    self._batch_norm.counts = samples > 0
                    batch = batches.to_device(batch, self._device, self._floats)
                    result = self._task.run(batch, "val")
                    if weight := self._task.weight(result, samples):
                        loss = result.loss.item() * weight
                        tally.add_loss(loss, samples if self._task.is_sum else weight)
                    if classifier and samples:
                        tally.add_classes(classifier, result, confusion=True)
                    if self._plan._metrics:
                        kept.add(result, samples)
                    if self._trial.should_stop:
                        raise StoppedError
        finally:
            for module, was_training in modes:
                module.training = was_training
        ranks = self._team.collect((tally.totals(), kept))
        return scores.Tally.of([totals for totals, _ in ranks]), [kept for _, kept in ranks]
