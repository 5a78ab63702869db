"""Reads plain values out of what training code has at hand: NumPy scalars, one-element tensors."""

from __future__ import annotations

import math
import numbers
from typing import Any

from ..model.spec import Scalar

MAX_TEXT = 1000


class NotScalarError(TypeError):
    pass


def scalar(value: Any) -> Scalar:
    if type(value) is float or (type(value) is int and value.bit_length() < 64):
        return value
    if hasattr(value, "item") and isinstance(shape := getattr(value, "shape", None), tuple):
        if math.prod(shape) == 1:
            value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str) and len(value) <= MAX_TEXT:
        return str.__str__(value)
    if isinstance(value, numbers.Integral) and abs(int(value)) < 1 << 1000:
        return int(value)
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return float(value)
    raise NotScalarError


def numbers_of(metrics: dict[str, Any]) -> dict[str, float]:
    advice = (
        " Reduce it first, for example with .mean(). To record text, use trial.info or trial.text."
    )
    return {
        name: float(value)
        if isinstance(value, float)
        else number(f"The metric {name!r}", value, advice)
        for name, value in metrics.items()
    }


def number(what: str, value: Any, advice: str = "") -> float:
    try:
        plain = scalar(value)
    except NotScalarError:
        plain = None
    if plain is None or isinstance(plain, str):
        shape = getattr(value, "shape", None)
        given = f"a {type(value).__name__}" + (f" of shape {tuple(shape)}" if shape else "")
        raise TypeError(f"{what} must be one number, but it is {given}.{advice}")
    return float(plain)


def step(given: Any) -> int:
    if type(given) is int:
        return given
    if not (exact := number("step", given)).is_integer():
        raise TypeError(f"step must be a whole number, not {exact}. For example, count batches.")
    return int(exact)
