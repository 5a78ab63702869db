"""Chooses a search's next trials from those so far. It keeps no state, so any driver can go on."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import NamedTuple

from ..model.spec import Drawn, Param, RunSpec, is_distribution
from .distributions import Distribution


class Tried(NamedTuple):
    drawn: Drawn | None  # None if its record is damaged
    score: float | None  # None if it has no result, or that has no number
    is_open: bool  # it is queued or running


def suggest(spec: RunSpec, tried: Sequence[Tried], count: int) -> list[Drawn]:
    """Return the next `count` trials, or fewer if the search has no more to offer."""
    sources = (random.Random(f"{spec.seed}:{len(tried) + n}") for n in range(count))
    return [{name: _draw(spec.grid[name], source) for name in spec.swept} for source in sources]


def _draw(values: list[Param], source: random.Random) -> Param:
    value = source.choice(values)
    if isinstance(value, dict) and is_distribution(value):
        return Distribution(value["draw"], value["low"], value["high"]).draw(source)
    return value
