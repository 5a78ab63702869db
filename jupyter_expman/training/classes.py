"""Recognises a classifier, and reads the classes out of its predictions."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from .task import Result, ignored_label, is_class_loss


class Classifier(NamedTuple):
    classes: int
    threshold: float | None  # above which an output means "yes"; None where the largest wins
    ignored: int  # the label of a target that does not count

    def pairs(self, result: Result) -> tuple[Any, Any]:
        """Return the true and the predicted class of each target. A true one may be `ignored`."""
        predictions, targets = result.predictions.detach(), result.targets
        if self.threshold is not None:
            return (targets > 0.5).long(), (predictions > self.threshold).long()
        is_soft = targets.ndim == predictions.ndim
        return targets.argmax(1) if is_soft else targets.long(), predictions.argmax(1)


def recognise(loss: Any, result: Result) -> Classifier | None:
    predictions, targets = result.predictions, result.targets
    if not isinstance(predictions, torch.Tensor) or not isinstance(targets, torch.Tensor):
        return None
    ignored = ignored_label(loss)
    if isinstance(loss, nn.BCELoss) or loss is functional.binary_cross_entropy:
        return Classifier(2, 0.5, ignored)
    if (
        isinstance(loss, nn.BCEWithLogitsLoss)
        or loss is functional.binary_cross_entropy_with_logits
    ):
        return Classifier(2, 0.0, ignored)
    if predictions.ndim < 2 or (classes := predictions.shape[1]) < 2:
        return None
    # With a loss of the user's own, whole numbers that each name one of the outputs are labels.
    are_labels = (
        not targets.is_floating_point()
        and targets.shape == predictions.shape[:1] + predictions.shape[2:]
        and bool(((targets == ignored) | (targets >= 0) & (targets < classes)).all())
    )
    return Classifier(classes, None, ignored) if are_labels or is_class_loss(loss) else None
