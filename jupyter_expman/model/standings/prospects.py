"""A running trial beside the finished ones, whose curves show how far an early rank can be trusted."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..spec import Objective
from .losses import loss

_FIRST_DOUBT = 0.6  # of a rank at the start of a curve, before any pair of trials has tested it
_FIRST_PAIRS = 6  # as many as that counts for
_NOISE = 0.01  # of what the best trial went on to gain
_RUNGS_AHEAD = 2  # over which a trial may go on gaining as it did at its last one


class Finished(NamedTuple):
    result: float
    scores: list[float]  # its best so far at each of the running trial's rungs; NaN if unknown
    end: float  # its best score, counting the last of its curve
    points: int

    def gains(self) -> tuple[float, float]:
        """Return how much it gained over its whole curve, and how much after those rungs."""
        first = next(score for score in self.scores if not math.isnan(score))
        return abs(first - self.end), abs(self.scores[-1] - self.end)


def best_of(objective: Objective, scores: Collection[float]) -> float:
    """Return NaN only if there is nothing else."""
    known = (score for score in scores if not math.isnan(score))
    return min(known, key=lambda score: loss(objective, score), default=math.nan)


def is_left_behind(objective: Objective, scores: Sequence[float], best: Finished) -> bool:
    """Tell from a trial's scores at its rungs whether it is clearly behind, and not catching up.

    Before anything has been learned, as in a warm-up, scores differ by chance alone.
    """
    before, now = (loss(objective, best_of(objective, own)) for own in (scores[:-1], scores))
    gain = before - now if math.isfinite(before) else 0
    end = loss(objective, best.end)
    lead = now - loss(objective, best.scores[-1])
    return lead > _NOISE * best.gains()[1] and now - _RUNGS_AHEAD * gain >= end


def doubt(objective: Objective, finished: Sequence[Finished]) -> float:
    """Estimate how often the better of two good trials is not ahead at the last of those rungs.

    `finished` has the best first. Their pairs are the evidence. While those are few, the doubt goes
    by how much of its gain the best trial had still to make, which is most of it during a warm-up.
    """
    gain, to_come = finished[0].gains()
    upsets = [
        loss(objective, winner.scores[-1]) >= loss(objective, loser.scores[-1])
        for winner, loser in itertools.combinations(finished, 2)
        if winner.result != loser.result
    ]
    expected = _FIRST_PAIRS * _FIRST_DOUBT * (to_come / gain if 0 < gain < math.inf else 1)
    return (sum(upsets) + expected) / (len(upsets) + _FIRST_PAIRS)
