"""The ranges that a parameter can be drawn from."""

from __future__ import annotations

import math
import numbers
import random
import statistics
from dataclasses import dataclass
from typing import Any

from ..model.errors import ExpmanError
from ..model.spec import Param

KINDS = ("uniform", "loguniform", "randint", "normal", "lognormal")
_BELLS = ("normal", "lognormal")
_LOGARITHMIC = ("loguniform", "lognormal")
_REACH = 4  # deviations from a bell's mean to either end. One draw in 16,000 would lie further out.
_BELL = statistics.NormalDist(0.5, 0.5 / _REACH)  # over the way from one end to the other


@dataclass(frozen=True)
class Distribution:
    kind: str
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.kind}({self._arguments()})"

    def _arguments(self) -> str:
        if self.kind not in _BELLS:
            return f"{self.low!r}, {self.high!r}"
        low, high = map(math.log if self.kind in _LOGARITHMIC else float, (self.low, self.high))
        deviation = (high - low) / 2 / _REACH
        mean = round((low + high) / 2, 10 - math.floor(math.log10(deviation)))
        return f"{mean + 0.0:.12g}, {deviation:.10g}"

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
            "show": repr(Distribution(self.kind, **ends)),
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
        if self.kind in _BELLS:
            share = _BELL.inv_cdf(share)
        if self.kind not in _LOGARITHMIC:
            value = low * (1 - share) + high * share
        else:
            value = math.exp(math.log(low) * (1 - share) + math.log(high) * share)
        return float(min(max(value, low), high))

    def share(self, value: float, source: random.Random) -> float:
        """Invert `at`. Of the shares that give one whole number, draw one."""
        if self.kind == "randint":
            return (value - self.low + source.random()) / (self.high - self.low + 1)
        scale = math.log if self.kind in _LOGARITHMIC else lambda end: end / 2
        low, high = scale(self.low), scale(self.high)
        way = (scale(value) - low) / (high - low or 1)
        return _BELL.cdf(way) if self.kind in _BELLS else way

    def holds(self, value: float) -> bool:
        return isinstance(value, int) == (self.kind == "randint") and self.low <= value <= self.high


@dataclass(frozen=True, repr=False)
class Rounded(Distribution):
    """Its draws are rounded to multiples of `step`, as those of W&B's q_uniform are."""

    step: float

    def __repr__(self) -> str:
        return f"{self.kind}({self._arguments()}, {self.step!r})"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (
            self.kind == "randint"
            or not isinstance(self.step, numbers.Real)
            or not 0 < self.step < math.inf
        ):
            raise ExpmanError(
                f"{self!r} cannot be sampled. randint takes no step, and any other step must be above zero."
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


def of(kind: str, first: float, second: float, step: float | None = None) -> Distribution:
    """Take the arguments as they are written: two limits, or a bell's mean and deviation."""
    low, high = _ends_of_bell(kind, first, second) if kind in _BELLS else (first, second)
    return Distribution(kind, low, high) if step is None else Rounded(kind, low, high, step)


def _ends_of_bell(kind: str, mean: float, deviation: float) -> tuple[float, float]:
    called = f"{kind}({mean!r}, {deviation!r})"
    if not all(isinstance(n, numbers.Real) and math.isfinite(n) for n in (mean, deviation)):
        raise ExpmanError(f"{called} needs a mean and a standard deviation, as finite numbers.")
    low, high = mean - _REACH * deviation, mean + _REACH * deviation
    if not low < high:
        raise ExpmanError(f"{called} needs a standard deviation above zero.")
    if kind not in _LOGARITHMIC:
        return float(low), float(high)
    if max(-low, high) > 700:
        raise ExpmanError(f"{called} is too wide. Give the mean and deviation of the logarithm.")
    return math.exp(low), math.exp(high)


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


def normal(mean: float, deviation: float) -> Distribution:
    """Return a distribution that samples a parameter around a mean, within four deviations of it.

    Args:
        mean: The most likely value.
        deviation: The standard deviation.

    >>> expman.run(train, {"bias": expman.normal(0, 1)}, max_trials=20)
    """
    return of("normal", mean, deviation)


def lognormal(mean: float, deviation: float) -> Distribution:
    """Return a distribution whose natural logarithm is `normal`, as in NumPy and W&B.

    Args:
        mean: The mean of the logarithm. Half of the values are below `exp(mean)`.
        deviation: The standard deviation of the logarithm.

    >>> expman.run(train, {"lr": expman.lognormal(math.log(1e-3), 1)}, max_trials=20)
    """
    return of("lognormal", mean, deviation)
