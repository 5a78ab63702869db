"""Where a Bayesian search looks while it knows little, and what is not worth a whole training.

Its numbers were tuned on half of the tasks of `benchmarks.replay`.
"""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Sequence

from ..model.spec import Drawn
from ..parameters.combinations import Space
from ..parameters.distributions import Distribution

_FIRST_WIDTH, _LATER_WIDTH = 0.2, 0.6  # of each range, for the trials before the model's
_REDRAWN_WIDTH = 0.8
_PARENTS = 3
_FIRST_SPREAD = 0.2  # of a range. It counts as one more good trial.
_MARGIN = 0.1  # of a range, at each end
_ROOM = 0.125  # around a whole training, at most, for each range but one

_Shares = dict[str, float]  # by parameter: how far along its range


def _share(width: float, source: random.Random) -> float:
    return 0.5 + (source.random() - 0.5) * width


def central(space: Space, number: int, guess: Drawn, source: random.Random) -> Drawn:
    """People put a range around what they expect to work, so the first trials keep to its middle."""
    width = _LATER_WIDTH if number else _FIRST_WIDTH
    chosen = {name: source.choice(choices) for name, choices in space.choices.items()}
    values = {
        name: choice.at(_share(width, source)) if isinstance(choice, Distribution) else choice
        for name, choice in chosen.items()
    }
    return space.draw(source, values | guess)


def _ranges(space: Space, drawn: Drawn) -> dict[str, Distribution]:
    return {
        name: choices[0]
        for name, choices in space.choices.items()
        if name in drawn and len(choices) == 1 and isinstance(choices[0], Distribution)
    }


def _shares(ranges: dict[str, Distribution], drawn: Drawn, source: random.Random) -> _Shares:
    return {
        name: within.share(value, source)
        if isinstance(value := drawn.get(name), int | float)
        else 0.5
        for name, within in ranges.items()
    }


def _placed(space: Space, drawn: Drawn, shares: _Shares, source: random.Random) -> Drawn:
    values = {name: within.at(shares[name]) for name, within in _ranges(space, drawn).items()}
    return space.draw(source, drawn | values)


def _spreads(
    ranges: dict[str, Distribution], ranked: Sequence[Drawn], source: random.Random
) -> _Shares:
    """Return each parameter's deviation among the good trials. It is large if it matters little."""
    good = [_shares(ranges, one, source) for one in ranked[: max(_PARENTS, len(ranked) // 4)]]
    squares = {n: len(good) * statistics.pvariance([one[n] for one in good]) for n in ranges}
    return {n: math.sqrt((own + _FIRST_SPREAD**2) / (len(good) + 1)) for n, own in squares.items()}


def near(space: Space, ranked: Sequence[Drawn], source: random.Random) -> Drawn:
    """Vary one of the best trials. Where scores are rugged, that does better than a smooth model."""
    drawn = source.choice(ranked[:_PARENTS])
    ranges = _ranges(space, drawn)
    shares, spreads = _shares(ranges, drawn, source), _spreads(ranges, ranked, source)
    moved = {name: min(max(source.gauss(shares[name], spreads[name]), 0), 1) for name in ranges}
    return _placed(space, drawn, moved, source)


def adjusted(
    space: Space,
    drawn: Drawn,
    ranked: Sequence[Drawn],
    costly: Sequence[Drawn],
    source: random.Random,
) -> Drawn:
    """Move a proposal off the ends of its ranges, and away from the trials that train to their end.

    A model is drawn to the ends, as it knows least about them, so it only gets there by way of the
    best trial. It also proposes near twins of that trial, which no early score can tell from it.
    A bolder trial costs little if it is poor. The room is random, so that some trials still refine,
    and the parameters that matter least tend to move first.
    """
    ranges = _ranges(space, drawn)
    point = _shares(ranges, drawn, source)
    for name, lead in _shares(ranges, ranked[0], source).items():
        low, high = min(_MARGIN, lead - _MARGIN), max(1 - _MARGIN, lead + _MARGIN)
        point[name] = min(max(point[name], low), high)
    listed = drawn.keys() - ranges.keys()
    alike = (one for one in costly if all(one.get(name) == drawn[name] for name in listed))
    twins = [[*_shares(ranges, one, source).values()] for one in alike]
    room = source.random() * min(_ROOM * (len(ranges) - 1), math.sqrt(len(ranges)) / 4)
    spreads = _spreads(ranges, ranked, source)
    for name in sorted(ranges, key=lambda name: -spreads[name] * source.lognormvariate(0, 0.25)):
        if all(math.dist([*point.values()], twin) >= room for twin in twins):
            break
        point[name] = _share(_REDRAWN_WIDTH, source)
    return _placed(space, drawn, point, source)
