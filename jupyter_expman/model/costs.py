"""What jobs cost, in the two units that a budget can limit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .units import format_value

HOUR_S = 3600
UNITS = {"core_hours": "core hours", "gpu_hours": "GPU hours"}  # each has the option max_<unit>


class Cost(NamedTuple):
    """Core seconds and GPU seconds. A job's rate is what one second of it costs."""

    cores: float = 0
    gpus: float = 0

    @classmethod
    def of_hours(cls, hours: Mapping[str, float]) -> Cost:
        """A unit that is left out has no limit."""
        return cls(*(hours.get(unit, math.inf) * HOUR_S for unit in UNITS))

    def plus(self, other: Cost) -> Cost:
        return Cost(self.cores + other.cores, self.gpus + other.gpus)

    def minus(self, other: Cost) -> Cost:
        return Cost(self.cores - other.cores, self.gpus - other.gpus)

    def times(self, factor: float) -> Cost:
        return Cost(self.cores * factor, self.gpus * factor)

    def at_least(self, other: Cost) -> Cost:
        return Cost(*map(max, self, other))

    def buys(self, price: Cost) -> float:
        """Return how many times this pays the price. Of a rate, those are seconds."""
        return min(
            (own / each for own, each in zip(self, price, strict=True) if each), default=math.inf
        )


def total(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(sum, zip(*costs, strict=True)))


def ceilings(options: Mapping[str, Any]) -> dict[str, float]:
    """Return the hours that these options allow, by unit."""
    return {unit: hours for unit in UNITS if (hours := options.get(f"max_{unit}"))}


def in_words(hours: Mapping[str, float]) -> str:
    return " and ".join(f"{format_value(float(hours[unit]))} {UNITS[unit]}" for unit in hours)


def options_of(hours: Mapping[str, float]) -> str:
    return " or ".join(f"max_{unit}" for unit in hours)
