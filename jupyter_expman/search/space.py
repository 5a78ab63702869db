"""The combinations that a search can choose from."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from ..model.errors import ExpmanError
from ..model.spec import MAX_TRIALS, Drawn, Param, RunSpec, is_distribution
from .distributions import Distribution
from .labels import identity
from .where import Where

Choice = Param | Distribution

MAX_DRAWS = 100_000  # before a search concludes that `where` leaves it nothing
_LARGEST_LISTED = 3 * MAX_TRIALS
_PROBES = 200


class Space:
    def __init__(self, spec: RunSpec) -> None:
        self.choices = {name: _choices(spec.grid[name]) for name in spec.swept}
        self._where = Where(spec.where, spec.grid) if spec.where else None
        self._constants = {name: values[0] for name, values in spec.grid.items()}

    def draw(self, source: random.Random) -> Drawn:
        chosen = ((name, source.choice(choices)) for name, choices in self.choices.items())
        return {name: c.draw(source) if isinstance(c, Distribution) else c for name, c in chosen}

    def key(self, drawn: Drawn) -> Hashable:
        return tuple(identity(drawn.get(name)) for name in self.choices)

    def allows(self, drawn: Drawn) -> bool:
        try:
            return not self._where or self._where.passes(self._constants | drawn)
        except ExpmanError:  # too rare for `check` to have met, and no reason to end a search
            return False

    def check(self) -> None:
        """Raise if `where` often cannot be worked out, or if nothing passes it."""
        if not (where := self._where):
            return
        source = random.Random(0)
        passed = [where.passes(self._constants | self.draw(source)) for _ in range(_PROBES)]
        if not any(passed) and not any(map(self.allows, self.candidates(source))):
            tried = "combination" if self._axes is not None else f"one of {MAX_DRAWS:,} draws"
            raise ExpmanError(
                f"No {tried} passes where={where.text!r}. Loosen it, or widen the parameters."
            )

    def size(self) -> int | None:
        """Count the combinations that pass `where`, if they are few enough."""
        if self._axes is None:
            return None
        if not self._where:
            return math.prod(map(len, self._axes))
        return sum(self.allows(self._named(values)) for values in itertools.product(*self._axes))

    def candidates(self, source: random.Random) -> Iterator[Drawn]:
        """Yield every combination in a random order; or, of too many for that, many draws."""
        if self._axes is None:
            return (self.draw(source) for _ in range(MAX_DRAWS))
        combinations = list(itertools.product(*self._axes))
        source.shuffle(combinations)
        return map(self._named, combinations)

    def _named(self, values: Sequence[Param]) -> Drawn:
        return dict(zip(self.choices, values, strict=True))

    @cached_property
    def _axes(self) -> list[list[Param]] | None:
        """Each parameter's values, if their combinations can be listed."""
        counts = (sum(map(_count, choices)) for choices in self.choices.values())
        if math.prod(min(count, _LARGEST_LISTED + 1) for count in counts) > _LARGEST_LISTED:
            return None
        return [
            list({identity(v): v for choice in choices for v in _listed(choice)}.values())
            for choices in self.choices.values()
        ]


def _choices(values: list[Param]) -> list[Choice]:
    """Each once. A distribution whose ends meet is a plain value."""
    found: list[Choice] = []
    for value in {identity(value): value for value in values}.values():
        if isinstance(value, dict) and is_distribution(value):
            low, high = value["low"], value["high"]
            found.append(Distribution(value["draw"], low, high) if low < high else low)
        else:
            found.append(value)
    return found


def _count(choice: Choice) -> float:
    if isinstance(choice, Distribution):
        return choice.high - choice.low + 1 if choice.kind == "randint" else math.inf
    return 1


def _listed(choice: Choice) -> Sequence[Param]:
    if isinstance(choice, Distribution):
        return range(int(choice.low), int(choice.high) + 1)
    return [choice]
