"""A search's parameters as positions on axes, which is all that Optuna sees of them."""

from __future__ import annotations

import math
import random
from typing import Any

from ..model.spec import Drawn, Param, shown
from ..parameters.combinations import Choice
from ..parameters.distributions import Distribution
from ..parameters.labels import identity


class Axis:
    """Choice n lies at n. If any choice is a distribution, each has the stretch from n to n + 1."""

    def __init__(self, choices: list[Choice]) -> None:
        plain = [shown(choice) for choice in choices if not isinstance(choice, Distribution)]
        self._is_stretched = len(plain) < len(choices)
        self._is_ordered = all(type(value) in (int, float) for value in plain)
        self._choices = sorted(choices, key=_lowest) if self._is_ordered else choices
        self.length = len(choices)
        self._places = {
            identity(choice): place
            for place, choice in enumerate(self._choices)
            if not isinstance(choice, Distribution)
        }

    def distribution(self) -> Any:
        from optuna import distributions

        count = self.length
        if self._is_stretched:
            return distributions.FloatDistribution(0, count)
        if self._is_ordered:
            return distributions.IntDistribution(0, count - 1)
        return distributions.CategoricalDistribution(range(count))

    def value(self, position: float) -> Param:
        place = min(int(position), self.length - 1)
        choice = self._choices[place]
        return choice.at(position - place) if isinstance(choice, Distribution) else choice

    def between(self, start: float, end: float, share: float) -> float:
        if not self._is_stretched and not self._is_ordered:
            return start if share < 0.5 else end
        position = start + (end - start) * share
        return position if self._is_stretched else round(position)

    def position(self, drawn: Drawn, name: str, source: random.Random) -> float:
        """A value that fills a stretch is put anywhere in it, which shows a model that it is flat.

        Likewise, a parameter that `only_if` has left out is put anywhere at all.
        """
        if name not in drawn:
            return source.randrange(self.length) + (source.random() if self._is_stretched else 0)
        value: Any = drawn[name]
        if (place := self._places.get(identity(value))) is not None:
            return place + source.random() if self._is_stretched else place
        return next(
            place + choice.share(value, source)
            for place, choice in enumerate(self._choices)
            if isinstance(choice, Distribution) and choice.holds(value)
        )


def _lowest(choice: Choice) -> float:
    lowest = choice.low if isinstance(choice, Distribution) else shown(choice)
    return lowest if isinstance(lowest, int | float) and lowest == lowest else math.inf
