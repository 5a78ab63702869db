"""Adds batches up into an epoch's scores."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from . import batches
from .arguments import Metric
from .classes import Classifier
from .task import Result

MAX_CONFUSED_CLASSES = 100
_MAX_WAITING = 1 << 18  # labels


@dataclass
class Tally:
    """Running totals of one rank. To read them, add the ranks' `totals` up with `of`."""

    loss: float = 0.0
    weight: float = 0.0
    right: int = 0
    labels: int = 0
    confusion: Any = 0  # a row for each true class, flattened
    _counting: tuple[Classifier, bool] | None = None
    _waiting: list[Any] = field(default_factory=list)

    def add_loss(self, loss: float, weight: float) -> None:
        self.loss += loss
        self.weight += weight

    def add_classes(self, classifier: Classifier, result: Result, *, confusion: bool) -> None:
        """Counting takes as long for one batch as for many, so batches wait for each other."""
        self._counting = classifier, confusion
        self._waiting.append(pairs := torch.stack(classifier.pairs(result)))
        if len(self._waiting) * max(pairs.numel(), 1024) > _MAX_WAITING:
            self._count()

    def _count(self) -> None:
        if not self._counting or not self._waiting:
            return
        classifier, confusion = self._counting
        pairs = torch.cat([pairs.flatten(1) for pairs in self._waiting], 1)
        self._waiting.clear()
        true, predicted = pairs[:, pairs[0] != classifier.ignored]
        self.labels += len(true)
        self.right += int((true == predicted).sum())
        if confusion and (n := classifier.classes) <= MAX_CONFUSED_CLASSES:
            cells = (true * n + predicted)[(true >= 0) & (true < n)]
            self.confusion += torch.bincount(cells, minlength=n * n).cpu()

    def totals(self) -> dict[str, Any]:
        self._count()
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def of(cls, totals: Sequence[Mapping[str, Any]]) -> Tally:
        sums: dict[str, Any] = {name: sum(each[name] for each in totals) for name in totals[0]}
        return cls(**sums)

    def scores(self, split: str) -> dict[str, float]:
        found = {f"{split}_loss": self.loss / self.weight if self.weight else math.nan}
        if self.labels:
            found[f"{split}_accuracy"] = self.right / self.labels
        return found

    def matrix(self) -> list[list[int]]:
        if not isinstance(self.confusion, torch.Tensor):
            return []
        return list(self.confusion.view(math.isqrt(len(self.confusion)), -1).tolist())


@dataclass
class Kept:
    """The predictions and targets of one rank's shares, for metrics that need them all at once."""

    shares: list[Any] = field(default_factory=list)

    def add(self, result: Result, samples: int) -> None:
        pair = {"predictions": result.predictions, "targets": result.targets}
        self.shares.append(batches.rebuilt(pair, _for_metrics) if samples else None)


def _for_metrics(leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    is_narrow = leaf.dtype in (torch.float16, torch.bfloat16)  # which NumPy may not know
    return leaf.detach().to("cpu", torch.float32 if is_narrow else leaf.dtype, copy=True)


def measure(metrics: Mapping[str, Metric], ranks: Sequence[Kept]) -> dict[str, float]:
    """Call each metric on everything, in the order in which one process would have met it."""
    by_batch = zip(*(kept.shares for kept in ranks), strict=True)
    whole = batches.joined([share for batch in by_batch for share in batch if share])
    return {f"val_{name}": _call(name, metric, **whole) for name, metric in metrics.items()}


def _call(name: str, metric: Any, predictions: Any, targets: Any) -> float:
    try:
        value = metric(predictions, targets)
    except Exception as error:
        raise ValueError(
            f"Training's metric {name!r} failed on the predictions {batches.describe(predictions)} "
            f"and the targets {batches.describe(targets)}: {error}"
        ) from error
    finally:
        if hasattr(metric, "compute") and hasattr(metric, "reset"):  # torchmetrics would pile up
            metric.reset()
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(
            f"Training's metric {name!r} gave {batches.describe(value)}. It must give one number."
        ) from None
