"""The ranges that a parameter can be drawn from."""

from __future__ import annotations

import math
import numbers
import random
from dataclasses import dataclass
from typing import Any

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
            raise ExpmanError(f"{self!r} has its limits reversed. Give the lower limit first.")
        if self.kind == "loguniform" and self.low <= 0:
            raise ExpmanError(
                f"{self!r} needs limits above zero. Give the values themselves, not their exponents."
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


@dataclass(frozen=True, repr=False)
class Rounded(Distribution):
    """Its draws are rounded to multiples of `step`, as those of W&B's q_uniform are."""

    step: float

    def __repr__(self) -> str:
        return f"{self.kind}({self.low!r}, {self.high!r}, {self.step!r})"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            self.kind == "randint"
            or not isinstance(self.step, numbers.Real)
            or not 0 < self.step < math.inf
        ):
            raise ExpmanError(
                f"{self!r} cannot be sampled. Only uniform and loguniform take a step, and it must be above zero."
            )

    def stored(self) -> Param:
        return {
            "show": repr(self),
            "draw": self.kind,
            "low": self.low,
            "high": self.high,
            "step": self.step,
        }

    def at(self, share: float) -> float:
        value = round(super().at(share) / self.step) * self.step
        return value if isinstance(self.step, int) else float(f"{value:.12g}")

    def share(self, value: float, source: random.Random) -> float:
        return super().share(min(max(value, self.low), self.high), source)

    def holds(self, value: float) -> bool:
        return self.at(0) <= value <= self.at(1)


def of_stored(param: dict[str, Any]) -> Distribution:
    ends = param["draw"], param["low"], param["high"]
    return Rounded(*ends, param["step"]) if "step" in param else Distribution(*ends)


def uniform(low: float, high: float) -> Distribution:
    """Return a distribution that samples a parameter uniformly from a range.

    Args:
        low: The lowest value.
        high: The highest value.

    >>> expman.run(train, {"dropout": expman.uniform(0, 0.5)}, max_trials=20)
    """
    return Distribution("uniform", low, high)


def loguniform(low: float, high: float) -> Distribution:
    """Return a distribution that samples a parameter uniformly on a logarithmic scale.

    Each power of ten is equally likely.

    Args:
        low: The lowest value, above zero. Give the value itself, not its exponent.
        high: The highest value.

    >>> expman.run(train, {"lr": expman.loguniform(1e-4, 1e-1)}, max_trials=20)
    """
    return Distribution("loguniform", low, high)


def randint(low: int, high: int) -> Distribution:
    """Return a distribution that samples a whole number uniformly from a range.

    Args:
        low: The lowest value.
        high: The highest value, which is included.

    >>> expman.run(train, {"layers": expman.randint(1, 4)}, max_trials=20)
    """
    return Distribution("randint", low, high)


KINDS = ("uniform", "loguniform", "randint")
