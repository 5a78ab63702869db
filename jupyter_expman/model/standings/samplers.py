"""What a sampler is told of the trials so far."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from ..spec import Objective
from ..state import TrialState
from . import fronts
from .endings import Ending, ending
from .losses import Losses, loss
from .rungs import Rungs, places


def for_search(
    objective: Objective, trials: Sequence[TrialState], scores: Sequence[float | None], rungs: Rungs
) -> list[float | None]:
    """Deal the trials' scores out again, so that a sampler sees the trials in their true order.

    Those that were cut short come after the finished ones. Among themselves, pruned trials go by
    their `places`, as an early score is not on the scale of a later one. Equal trials stay equal.
    """
    known = {n: s for n, s in enumerate(scores) if s is not None and not math.isnan(s)}
    pruned = {n: s for n, s in known.items() if ending(trials[n]) is Ending.PRUNED}
    own = places(objective, trials, pruned, rungs)
    merits = {n: (ending(trials[n]).tier, own.get(n, loss(objective, s))) for n, s in known.items()}
    in_order = sorted(known.values(), key=partial(loss, objective))
    dealt = dict(zip(sorted(merits.values()), in_order, strict=True))
    return [dealt[merits[n]] if n in merits else score for n, score in enumerate(scores)]


def losses_for_search(objectives: Sequence[Objective], scores: Sequence[float]) -> Losses:
    """Return a trial's scores as a sampler that minimizes takes them."""
    return tuple(map(loss, objectives, scores))


def best_first(results: Sequence[Losses]) -> list[int]:
    """Return the places in `results`, front by front, and then those that are not finite."""
    finite = [n for n, losses in enumerate(results) if all(map(math.isfinite, losses))]
    depths = dict(zip(finite, fronts.depths([results[n] for n in finite]), strict=True))
    return sorted(range(len(results)), key=lambda n: depths.get(n, math.inf))
