"""Lists the combinations of a grid or a table that pass `where`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..model.errors import ExpmanError
from ..model.spec import MAX_TRIALS, Param
from .where import Where

Row = list[int | None]  # the places of values in the grid; None for the function's default

_MOST_TESTED = 10 * MAX_TRIALS


class Factor(NamedTuple):
    """Parameters that change together: a table's columns, or one that is swept."""

    names: list[str]
    rows: list[Row]

    @classmethod
    def of(cls, name: str, values: Sequence[Param]) -> Factor:
        return cls([name], [[place] for place in range(len(values))])


def combine(
    factors: list[Factor],
    grid: Mapping[str, Sequence[Param]],
    where: Where | None,
    defaults: Mapping[str, Param],
) -> tuple[list[Row], list[int]]:
    """Return the trials in the order of nested loops, and the rows of the first factor that they use."""
    # Only the parameters that `where` reads are gone through, so the others may be many.
    tested = [n for n, f in enumerate(factors) if where and set(f.names) & set(where.names)]
    free = [n for n in range(len(factors)) if n not in tested]
    passed = list(_passing([factors[n] for n in tested], grid, where, defaults)) if where else [()]
    if where and not passed:
        raise ExpmanError(
            f"No combination passes where={where.text!r}. Loosen it, or widen the parameters."
        )
    if (size := len(passed) * math.prod(len(factors[n].rows) for n in free)) > MAX_TRIALS:
        raise ExpmanError(
            f"The sweep has {size:,} trials{' that pass where' * bool(where)}, and a run holds at most {MAX_TRIALS:,}. "
            "Sweep fewer values, or split it into several runs."
        )
    order = [(tested + free).index(n) for n in range(len(factors))]
    others = itertools.product(*(range(len(factors[n].rows)) for n in free))
    picks = sorted(
        [both[n] for n in order] for both in (a + b for a, b in itertools.product(passed, others))
    )
    rows = [[at for f, n in zip(factors, pick, strict=True) for at in f.rows[n]] for pick in picks]
    return rows, sorted({pick[0] for pick in picks if pick})


def _passing(
    factors: list[Factor],
    grid: Mapping[str, Sequence[Param]],
    where: Where,
    defaults: Mapping[str, Param],
) -> Iterator[tuple[int, ...]]:
    if (size := math.prod(len(factor.rows) for factor in factors)) > _MOST_TESTED:
        raise ExpmanError(
            f"where would have to test {size:,} combinations of {', '.join(where.names)}, and can test {_MOST_TESTED:,}. "
            "Sweep fewer values, or draw from them with strategy random."
        )
    settings = [
        [
            {
                name: defaults.get(name) if place is None else grid[name][place]
                for name, place in zip(factor.names, row, strict=True)
            }
            for row in factor.rows
        ]
        for factor in factors
    ]
    values = dict(defaults)
    for pick in itertools.product(*(range(len(factor.rows)) for factor in factors)):
        for options, number in zip(settings, pick, strict=True):
            values.update(options[number])
        if where.passes(values):
            yield pick
