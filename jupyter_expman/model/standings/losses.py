"""Scores turned so that lower is better, which is how they are compared."""

from __future__ import annotations

import math
from collections.abc import Collection

from ..spec import Objective

Losses = tuple[float, ...]  # one for each objective


def loss(objective: Objective, score: float) -> float:
    """It is its own inverse."""
    return -score if objective.maximize else score


def mean_of(losses: Collection[Losses]) -> Losses:
    count = len(losses)
    return tuple([math.fsum([x / count for x in own]) for own in zip(*losses, strict=True)])
