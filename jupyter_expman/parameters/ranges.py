"""The range that a `trial.suggest_*` call names, as it is stored.

It is {"choices": labels}, or {"low", "high", "step", "log"}. The ends of whole numbers are ints.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

from ..model.spec import Scalar
from .labels import identity

Range = dict[str, Any]


def of_floats(name: str, low: float, high: float, step: float | None, log: bool) -> Range:
    return _checked(name, float(low), float(high), None if step is None else float(step), log)


def of_ints(name: str, low: int, high: int, step: int, log: bool) -> Range:
    return _checked(name, int(low), int(high), None if log and step == 1 else int(step), log)


def _checked(name: str, low: float, high: float, step: float | None, log: bool) -> Range:
    if not -math.inf < low <= high < math.inf:
        raise ValueError(
            f"{name} needs two finite limits, with the lower one first. It has {low} and {high}."
        )
    if log and (low <= 0 or step is not None):
        raise ValueError(f"With log=True, {name} needs limits above zero, and no step.")
    if step is not None and step <= 0:
        raise ValueError(f"The step of {name} must be above zero, but it is {step}.")
    return {"low": low, "high": high, "step": step, "log": bool(log)}


def place_of(value: Scalar, choices: Sequence[Scalar]) -> int:
    """True is not 1 here."""
    return [*map(identity, choices)].index(identity(value))


def holds(within: Range, value: Any) -> bool:
    if "choices" in within:
        return identity(value) in map(identity, within["choices"])
    low, high, step = within["low"], within["high"], within["step"]
    if type(value) is not type(low) or not low <= value <= high:
        return False
    return not step or bool(abs((steps := (value - low) / step) - round(steps)) < 1e-8)


def draw(within: Range, source: random.Random) -> Any:
    if "choices" in within:
        return source.choice(within["choices"])
    low, high, step = within["low"], within["high"], within["step"]
    if step:
        value = low + step * source.randint(0, int((high - low) / step + 1e-8))
        return min(high, value if type(low) is int else float(f"{value:.12g}"))
    if not within["log"]:
        return source.uniform(low, high)
    half = 0.5 * (type(low) is int)  # so that each end gets all of its share
    value = math.exp(source.uniform(math.log(low - half), math.log(high + half)))
    return min(max(round(value) if half else value, low), high)
