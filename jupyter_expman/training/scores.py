"""Adds batches up into an epoch's scores."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from . import batches
from .classes import Classifier
from .plan import Metric
from .task import Result

MAX_CONFUSED_CLASSES = 100


@dataclass
class Tally:
    """Running totals of one rank. They stay on the device until `totals` is called."""

    loss: Any = 0.0
    weight: float = 0.0
    right: Any = 0
    labels: Any = 0
    confusion: Any = 0  # a row for each true class, flattened

    def add_loss(self, loss: float, weight: float) -> None:
        self.loss += loss
        self.weight += weight

    def add_classes(self, classifier: Classifier, result: Result, *, confusion: bool) -> None:
        true, predicted = classifier.pairs(result)
        counted = true != classifier.ignored
        self.labels += counted.sum()
        self.right += ((true == predicted) & counted).sum()
        if confusion and (n := classifier.classes) <= MAX_CONFUSED_CLASSES:
            cells = (true * n + predicted)[counted & (true >= 0) & (true < n)]
            self.confusion += torch.bincount(cells, minlength=n * n)

    def totals(self) -> dict[str, Any]:
        return {
            name: value.cpu() if isinstance(value, torch.Tensor) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def of(cls, totals: Sequence[Mapping[str, Any]], device: Any = "cpu") -> Tally:
        sums = {name: sum(each[name] for each in totals) for name in totals[0]}
        return cls(**batches.to_device(sums, torch.device(device), None))

    def scores(self, split: str) -> dict[str, float]:
        found = {f"{split}_loss": self.loss / self.weight if self.weight else math.nan}
        if self.labels:
            found[f"{split}_accuracy"] = int(self.right) / int(self.labels)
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
