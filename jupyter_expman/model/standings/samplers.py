"""What a sampler is told of the trials so far."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from ..spec import Objective
from ..state import TrialState
from . import fronts
from .endings import ending
from .losses import Losses, loss


def for_search(
    objective: Objective, trials: Sequence[TrialState], scores: Sequence[float | None]
) -> list[float | None]:
    """Deal the trials' scores out again, so that a sampler sees the trials in their true order.

    Nothing changes unless a trial that was cut short has a better score than a finished one.
    """
    known = {n: s for n, s in enumerate(scores) if s is not None and not math.isnan(s)}
    order = sorted(known, key=lambda n: (ending(trials[n]).tier, loss(objective, known[n])))
    dealt = dict(zip(order, sorted(known.values(), key=partial(loss, objective)), strict=True))
    return [dealt.get(number, score) for number, score in enumerate(scores)]


def losses_for_search(objectives: Sequence[Objective], scores: Sequence[float]) -> Losses:
    """Return a trial's scores as a sampler that minimizes takes them."""
    return tuple(map(loss, objectives, scores))


def best_first(results: Sequence[Losses]) -> list[int]:
    """Return the places in `results`, front by front, and then those that are not finite."""
    finite = [n for n, losses in enumerate(results) if all(map(math.isfinite, losses))]
    depths = dict(zip(finite, fronts.depths([results[n] for n in finite]), strict=True))
    return sorted(range(len(results)), key=lambda n: depths.get(n, math.inf))
