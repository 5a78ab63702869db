"""Tells a hopeless trial by comparing it with the others after as many points of the objective."""

from __future__ import annotations

import math
from collections.abc import Collection

from ..model.spec import Objective

PRUNERS = ("median", "halving")
_FIRST_RUNG = 3
_KEEP_ONE_IN = 3  # under halving
_FEWEST_FOR_MEDIAN = 4
_EARLIEST = 1 / 30  # of a whole curve. Before that, one point says too little.
_LATEST = 0.85  # After that, little is saved, and an output would be lost.


def next_rung(pruner: str, points: int) -> int:
    """Return the first number of points, above this one, at which a trial is judged."""
    rung = _FIRST_RUNG
    while rung <= points:
        rung = rung * _KEEP_ONE_IN if pruner == "halving" else max(rung + 1, round(rung * 1.25))
    return rung


def why_pruned(
    pruner: str,
    objective: Objective,
    points: int,
    score: float,
    others: Collection[float],
    longest: int,
) -> str:
    """Say why a trial is pruned, or nothing. `longest` is the most points that any has logged."""
    said = f"Pruned after {points:,} points of {objective.metric}, as"
    if math.isnan(score):
        return f"{said} it was NaN."
    if points < longest * _EARLIEST or longest * _LATEST < points < longest:
        return ""
    loss = objective.loss
    scores = [other for other in others if not math.isnan(other)]
    if pruner == "median":
        import statistics  # here, as workers need only the rungs

        if len(scores) >= _FEWEST_FOR_MEDIAN and loss(score) > loss(statistics.median(scores)):
            return f"{said} {score:.5g} was worse than the median at that point, {statistics.median(scores):.5g}."
        return ""
    better = sum(loss(other) < loss(score) for other in scores)
    if better < max(1, (len(others) + 1) // _KEEP_ONE_IN):
        return ""
    return f"{said} {score:.5g} was not in the best third at that point: {better} of {len(others)} others did better."
