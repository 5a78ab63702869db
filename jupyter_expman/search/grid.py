"""Turns the parameters that a user gives into a grid of trials."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..model.errors import ExpmanError
from ..model.spec import Param, RunSpec
from ..model.units import plural
from . import labels
from .distributions import Distribution

MAX_TRIALS = 100_000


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
    drawn: int | None  # if the trials were drawn, how many. The nth has each list's nth value.
    objects: list[tuple[str, Any]]  # what the grid points to, as JSON cannot hold it; by parameter
    given: dict[str, Sequence[Any]]
    warnings: list[str]
    ranges: dict[str, str]  # what each parameter was drawn from, as on a command line


def build(
    params: Mapping[str, Any] | None,
    strategy: str | None = None,
    max_trials: int | None = None,
    seed: int = 0,
) -> Sweep:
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
    drawn = _how_many_to_draw(axes, strategy, max_trials)
    objects: list[tuple[str, Any]] = []
    grid = {
        name: labels.encode(name, [_unwrapped(v) for v in values], objects)
        for name, values in axes.items()
    }
    warnings = [
        f"{name} has the value {value} more than once, so those trials differ only in their seeds."
        for name, values in grid.items()
        if not drawn and (value := labels.repeated(values))
    ]
    ranges = {}
    if drawn:
        for name, values in axes.items():
            pairs = zip(values, grid[name], strict=True)
            ranges[name] = ",".join(
                repr(v) if isinstance(v, Distribution) else labels.as_typed(p) for v, p in pairs
            )
        source = random.Random(seed)
        # Trial by trial, so that a longer sweep with the same seed starts with the same trials.
        rows = [[_draw(axes[name], grid[name], source) for name in grid] for _ in range(drawn)]
        columns = zip(grid, zip(*rows, strict=True), strict=True)
        grid = {
            name: list(column) if len(grid[name]) > 1 or _is_sampled(axes[name]) else grid[name]
            for name, column in columns
        }
    return Sweep(grid, drawn, objects, axes, warnings, ranges)


def _unwrapped(value: Any) -> Any:
    return (
        None
        if isinstance(value, Distribution)
        else value.value
        if isinstance(value, Fixed)
        else value
    )


def _is_sampled(values: Sequence[Any]) -> bool:
    return any(isinstance(value, Distribution) for value in values)


def _draw(given: Sequence[Any], encoded: list[Param], source: random.Random) -> Param:
    index = source.randrange(len(encoded))
    value = given[index] if isinstance(given, list) else None
    return value.draw(source) if isinstance(value, Distribution) else encoded[index]


def _how_many_to_draw(
    axes: Mapping[str, Sequence[Any]], strategy: str | None, max_trials: int | None
) -> int | None:
    sampled = next((name for name, values in axes.items() if _is_sampled(values)), None)
    if (strategy or ("random" if sampled else "grid")) == "random":
        if not max_trials:
            raise ExpmanError(
                "A random sweep needs an end. Give max_trials, as in --max-trials 20."
            )
        return max_trials
    if sampled:
        raise ExpmanError(
            f"A grid cannot go through {sampled}'s distribution. List its values, or leave strategy out."
        )
    size = math.prod(map(count, axes.values()))
    if max_trials and max_trials < size:
        raise ExpmanError(
            f"The grid has {size:,} trials, which is over max_trials. To draw {max_trials:,} of them, add --strategy random."
        )
    if size > MAX_TRIALS:
        raise too_many(size, _factors(axes))
    return None


def describe(spec: RunSpec) -> str:
    """Word the plan, such as "12 trials = 4 lr × 3 seed"."""
    trials = plural(spec.size, "trial")
    if spec.drawn:
        return f"{trials}, drawn at random"
    return f"{trials} = {factors}" if (factors := _factors(spec.grid)) else trials


def _factors(axes: Mapping[str, Sequence[Any]]) -> str:
    return " × ".join(f"{count(v):,} {name}" for name, v in axes.items() if count(v) > 1)
