"""The ranges that a parameter can be drawn from."""

from __future__ import annotations

import math
import numbers
import random
from dataclasses import dataclass

from ..model.errors import ExpmanError
from ..model.spec import Param


@dataclass(frozen=True)
class Distribution:
    kind: str
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.kind}({self.low!r}, {self.high!r})"

    def __post_init__(self) -> None:
        wanted = numbers.Integral if self.kind == "randint" else numbers.Real
        if not all(isinstance(end, wanted) and math.isfinite(end) for end in (self.low, self.high)):
            raise ExpmanError(
                f"{self!r} needs two {'whole' if self.kind == 'randint' else 'finite'} numbers."
            )
        if self.low > self.high:
            raise ExpmanError(f"{self!r} has its ends reversed. Give the lower one first.")
        if self.kind == "loguniform" and self.low <= 0:
            raise ExpmanError(
                f"{self!r} needs ends above zero: the values, and not their exponents."
            )

    def stored(self) -> Param:
        kind = int if self.kind == "randint" else float
        ends = {"low": kind(self.low), "high": kind(self.high)}
        return {
            "show": f"{self.kind}({ends['low']!r}, {ends['high']!r})",
            "draw": self.kind,
            **ends,
        }

    def draw(self, source: random.Random) -> float:
        if self.kind == "randint":
            return source.randint(int(self.low), int(self.high))
        return self.at(source.random())

    def at(self, share: float) -> float:
        """Return the value below which this share of the draws lies."""
        low, high = self.low, self.high
        if self.kind == "randint":
            return min(low + int(share * (high - low + 1)), high)
        if share <= 0 or share >= 1:
            return float(high if share > 0 else low)
        if self.kind == "uniform":
            value = low * (1 - share) + high * share
        else:
            value = math.exp(math.log(low) * (1 - share) + math.log(high) * share)
        return float(min(max(value, low), high))

    def share(self, value: float, source: random.Random) -> float:
        """Invert `at`. Of the shares that give one whole number, draw one."""
        if self.kind == "randint":
            return (value - self.low + source.random()) / (self.high - self.low + 1)
        scale = math.log if self.kind == "loguniform" else lambda end: end / 2
        low, high = scale(self.low), scale(self.high)
        return (scale(value) - low) / (high - low or 1)

    def holds(self, value: float) -> bool:
        return isinstance(value, int) == (self.kind == "randint") and self.low <= value <= self.high


def uniform(low: float, high: float) -> Distribution:
    """Draw a number evenly between two ends.

    >>> expman.run(train, {"dropout": expman.uniform(0, 0.5)}, max_trials=20)
    """
    return Distribution("uniform", low, high)


def loguniform(low: float, high: float) -> Distribution:
    """Draw a number whose logarithm is even, so that each power of ten is as likely.

    >>> expman.run(train, {"lr": expman.loguniform(1e-4, 1e-1)}, max_trials=20)
    """
    return Distribution("loguniform", low, high)


def randint(low: int, high: int) -> Distribution:
    """Draw a whole number. Both ends are included.

    >>> expman.run(train, {"layers": expman.randint(1, 4)}, max_trials=20)
    """
    return Distribution("randint", low, high)


KINDS = ("uniform", "loguniform", "randint")
