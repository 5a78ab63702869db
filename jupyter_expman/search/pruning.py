"""Tells a hopeless trial by comparing it with the others after as many points of the objective."""

from __future__ import annotations

import math
from collections.abc import Collection

from ..model import standings
from ..model.spec import Objective

PRUNERS = ("auto", "median", "halving")
FIRST_RUNG = 3  # `auto` has two before it, at which NaN is still forgiven
_KEEP_ONE_IN = 3  # under halving
_FEWEST_FOR_MEDIAN = 4
_EARLIEST = 1 / 30  # of a whole curve. Before that, one point says too little.
_LATEST = 0.85  # After that, little is saved, and an output would be lost.


def next_rung(pruner: str, points: int) -> int:
    """Return the first number of points, above this one, at which a trial is judged."""
    if pruner == "auto":  # 1, 2, 3, 4, 6, 8, 12, 16, …
        power = 1 << points.bit_length()
        return power * 3 // 4 if points < power * 3 // 4 else power
    rung = FIRST_RUNG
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
    """End the sentence that says why, or return nothing. `longest` is the most points of any curve."""
    if points < longest * _EARLIEST or longest * _LATEST < points < longest:
        return ""
    scores = [other for other in others if not math.isnan(other)]
    if pruner == "median":
        has_enough = len(scores) >= _FEWEST_FOR_MEDIAN
        median = standings.median_if_ahead(objective, score, scores) if has_enough else None
        if median is None:
            return ""
        return f"{score:.5g} was worse than the median at that point, {median:.5g}."
    better = standings.count_better(objective, score, scores)
    if better < max(1, (len(others) + 1) // _KEEP_ONE_IN):
        return ""
    return f"{score:.5g} was not in the best third at that point: {better} of {len(others)} others did better."
