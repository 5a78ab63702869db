"""Tells a hopeless trial by comparing it with the others after as many points of the objective."""

from __future__ import annotations

import math
from collections.abc import Collection

from ..model import standings
from ..model.spec import Objective

PRUNERS = ("auto", "median", "halving")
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
    scores = [other for other in others if not math.isnan(other)]
    if pruner == "median":
        has_enough = len(scores) >= _FEWEST_FOR_MEDIAN
        median = standings.median_if_ahead(objective, score, scores) if has_enough else None
        if median is None:
            return ""
        return f"{said} {score:.5g} was worse than the median at that point, {median:.5g}."
    better = standings.count_better(objective, score, scores)
    if better < max(1, (len(others) + 1) // _KEEP_ONE_IN):
        return ""
    return f"{said} {score:.5g} was not in the best third at that point: {better} of {len(others)} others did better."
