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
        if self.kind == "uniform":
            return float(source.uniform(self.low, self.high))
        drawn = math.exp(source.uniform(math.log(self.low), math.log(self.high)))
        return float(min(max(drawn, self.low), self.high))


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
