"""Turns the parameters that a user gives into a grid of trials."""

from __future__ import annotations

import ast
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..model.errors import ExpmanError
from ..model.spec import Param
from ..model.units import plural

MAX_TRIALS = 100_000
_LABEL_LENGTH = 60


@dataclass(frozen=True)
class Fixed:
    value: Any


def fixed(value: Any) -> Fixed:
    """Mark a list, range or array as one value, so that it is not swept.

    >>> expman.run(train, {"lr": [0.1, 0.01], "layers": expman.fixed([64, 64])})
    """
    return Fixed(value)


def values_of(given: Any) -> Sequence[Any]:
    """Return the values to try: those of a list, a range or a 1-d array, or else the one given."""
    if isinstance(given, Fixed):
        return [given.value]
    if isinstance(given, list | range) or getattr(given, "ndim", None) == 1:
        values: Sequence[Any] = given
        return values
    return [given]


def count(values: Sequence[Any]) -> int:
    try:
        return len(values)
    except OverflowError:
        assert isinstance(values, range)
        return (values[-1] - values[0]) // values.step + 1


def too_many(size: int, detail: str) -> ExpmanError:
    return ExpmanError(
        f"The grid has {size:,} trials ({detail}), and a run holds at most {MAX_TRIALS:,}. "
        "Sweep fewer values, or split it into several runs."
    )


def build(params: Mapping[str, Any] | None) -> tuple[dict[str, list[Param]], list[Any]]:
    """Return the grid, with the objects that it points to because JSON cannot hold them."""
    if params is not None and not isinstance(params, Mapping):
        raise ExpmanError(
            f"The parameters must be a dict such as {{'lr': [0.1, 0.01]}}, not a {type(params).__name__}."
        )
    axes = {name: values_of(given) for name, given in (params or {}).items()}
    for name, values in axes.items():
        if not isinstance(name, str):
            raise ExpmanError(f"A parameter's name must be text, not {name!r}.")
        if not count(values):
            raise ExpmanError(f"The sweep is empty: {name} has no values. Give it at least one.")
    size = math.prod(map(count, axes.values()))
    if size > MAX_TRIALS:
        raise too_many(size, _factors(axes))
    objects: list[Any] = []
    return {name: [_encode(v, objects) for v in values] for name, values in axes.items()}, objects


def describe(grid: Mapping[str, Sequence[Any]]) -> str:
    """Word the plan, such as "12 trials = 4 lr × 3 seed"."""
    trials = plural(math.prod(map(count, grid.values())), "trial")
    return f"{trials} = {factors}" if (factors := _factors(grid)) else trials


def _factors(axes: Mapping[str, Sequence[Any]]) -> str:
    return " × ".join(f"{count(v):,} {name}" for name, v in axes.items() if count(v) > 1)


def _encode(value: Any, objects: list[Any]) -> Param:
    if isinstance(value, Fixed):
        value = value.value
    if value is None or type(value) in (bool, int, float, str):
        plain: Param = value
        return plain
    objects.append(value)
    return {**_label(value), "object": len(objects) - 1}


def _label(value: Any) -> dict[str, Any]:
    if isinstance(value, Enum):
        return {"show": value.name}
    if getattr(value, "ndim", None) == 0 and isinstance(item := value.item(), numbers.Real | str):
        return {"show": item}
    if shape := getattr(value, "shape", None):
        if isinstance(shape, tuple):
            return {"show": f"{type(value).__name__} {'×'.join(map(str, shape))}"}
    if isinstance(name := getattr(value, "__name__", None), str):
        return {"show": name}
    text = " ".join(repr(value).split())
    if " at 0x" in text:
        return {"show": type(value).__name__}
    if len(text) > _LABEL_LENGTH:
        return {"show": text[: _LABEL_LENGTH - 1] + "…"}
    try:
        return {"show": text, "literal": bool(ast.literal_eval(text) == value)}
    except (ValueError, SyntaxError, TypeError):
        return {"show": text}
