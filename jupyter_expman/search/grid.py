"""Turns the parameters that a user gives into a grid of trials."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..model.errors import ExpmanError
from ..model.events import Launched
from ..model.spec import MAX_TRIALS, SEARCHES, Param, RunSpec
from ..model.units import format_duration, plural
from . import labels
from .distributions import Distribution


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


@dataclass(frozen=True)
class Sweep:
    grid: dict[str, list[Param]]
    strategy: str
    rows: list[list[int | None]] | None  # as in RunSpec
    objects: list[tuple[str, Any]]  # what the grid points to, as JSON cannot hold it; by parameter
    given: dict[str, Sequence[Any]]
    warnings: list[str]


def build(params: Any, strategy: str | None = None, where: str = "") -> Sweep:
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
        if count(values) > MAX_TRIALS:
            raise too_many(math.prod(map(count, axes.values())), _factors(axes))
    strategy = _strategy(axes, strategy)
    objects: list[tuple[str, Any]] = []
    grid = {
        name: labels.encode(name, [_unwrapped(v) for v in values], objects)
        for name, values in axes.items()
    }
    warnings = [
        f"{name} has the value {value} more than once, so those trials differ only in their seeds."
        for name, values in grid.items()
        if strategy == "grid" and (value := labels.repeated(values))
    ]
    return Sweep(grid, strategy, None, objects, axes, warnings)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Distribution):
        return labels.Stored(value.stored())
    return value.value if isinstance(value, Fixed) else value


def _strategy(axes: Mapping[str, Sequence[Any]], given: str | None) -> str:
    sampled = [n for n, values in axes.items() if any(isinstance(v, Distribution) for v in values)]
    strategy = given or ("random" if sampled else "grid")
    if strategy in SEARCHES:
        return strategy
    if sampled:
        raise ExpmanError(
            f"A grid cannot go through {sampled[0]}'s distribution. List its values, or leave strategy out."
        )
    if (size := math.prod(map(count, axes.values()))) > MAX_TRIALS:
        raise too_many(size, _factors(axes))
    return strategy


def describe(spec: RunSpec, launch: Launched | None) -> str:
    """Word the plan, such as "12 trials = 4 lr × 3 seed"."""
    within = f" within {format_duration(launch.max_time_s)}" if launch and launch.max_time_s else ""
    if spec.is_search:
        limit = launch and launch.options.get("max_trials")
        trials = f"{'up to ' * bool(within)}{plural(limit, 'trial')}" if limit else "trials"
        how = "drawn at random" if spec.strategy == "random" else "chosen by Bayesian search"
        return f"{trials}{within}, {how}"
    trials = plural(spec.size, "trial")
    return f"{trials} = {factors}{within}" if (factors := _factors(spec.grid)) else trials + within


def _factors(axes: Mapping[str, Sequence[Any]]) -> str:
    return " × ".join(f"{count(v):,} {name}" for name, v in axes.items() if count(v) > 1)
