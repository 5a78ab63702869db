"""Combinations of parameters that pass `where`: listed for a grid or a table, or sampled for a search."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..log import logger
from ..model.errors import ExpmanError
from ..model.spec import (
    MAX_TRIALS,
    NOTES,
    Drawn,
    Param,
    RunSpec,
    is_distribution,
    note_in,
    value_key,
)
from .distributions import Distribution, of_stored
from .labels import identity
from .only_if import OnlyIf
from .where import Where

Choice = Param | Distribution
Row = list[int | None]  # the places of values in the grid; None for the function's default

MAX_DRAWS = 100_000  # before a search concludes that `where` leaves it nothing
_MOST_TESTED = 10 * MAX_TRIALS
_LARGEST_LISTED = 3 * MAX_TRIALS
_PROBES = 200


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


def conditional(
    grid: Mapping[str, Sequence[Param]], only_if: OnlyIf, where: Where | None
) -> list[Row]:
    """Return a grid's trials. Those that would differ only in what they lack are one."""
    names = [name for name in grid if name in only_if.names]
    if (size := math.prod(len(grid[name]) for name in names)) > _MOST_TESTED:
        raise ExpmanError(
            f"only_if would have to test {size:,} combinations of {', '.join(names)}, but can test at most {_MOST_TESTED:,}. "
            "Sweep fewer values, or sample from them with strategy random."
        )
    joint: dict[tuple[int | None, ...], None] = {}
    for places in itertools.product(*(range(len(grid[name])) for name in names)):
        pairs = list(zip(names, places, strict=True))
        kept = only_if.kept({name: grid[name][place] for name, place in pairs})
        joint[tuple(place if name in kept else None for name, place in pairs)] = None
    others = [Factor.of(name, values) for name, values in grid.items() if name not in names]
    rows = combine([Factor(names, [*map(list, joint)]), *others], grid, where, {})[0]
    columns = [*names, *(factor.names[0] for factor in others)]
    order = [columns.index(name) for name in grid]
    in_order = ([row[column] for column in order] for row in rows)
    return sorted(in_order, key=lambda row: [place or 0 for place in row])


def _passing(
    factors: list[Factor],
    grid: Mapping[str, Sequence[Param]],
    where: Where,
    defaults: Mapping[str, Param],
) -> Iterator[tuple[int, ...]]:
    if (size := math.prod(len(factor.rows) for factor in factors)) > _MOST_TESTED:
        raise ExpmanError(
            f"where would have to test {size:,} combinations of {', '.join(where.names)}, but can test at most {_MOST_TESTED:,}. "
            "Sweep fewer values, or sample from them with strategy random."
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


class Space:
    """The combinations that a search can choose from."""

    def __init__(self, spec: RunSpec) -> None:
        self.choices = {name: _choices(spec.grid[name]) for name in spec.swept}
        self._where = Where(spec.where, spec.grid) if spec.where else None
        self._constants = {name: values[0] for name, values in spec.grid.items()}
        self._only_if, self._lacking = OnlyIf(spec.only_if, spec.grid), dict.fromkeys(spec.only_if)
        self._has_logged = False

    def kept(self, drawn: Drawn) -> Drawn:
        """Leave out the values whose `only_if` does not hold."""
        if not self._lacking:
            return drawn
        kept = self._only_if.kept(self._constants | drawn)
        return {name: value for name, value in drawn.items() if name in kept}

    def draw(self, source: random.Random, given: Drawn | None = None) -> Drawn:
        """Draw the values that are not given."""
        every = self.choices | {n: [v] for n, v in (given or {}).items() if n in self.choices}
        chosen = ((name, source.choice(choices)) for name, choices in every.items())
        return self.kept(
            {n: c.draw(source) if isinstance(c, Distribution) else c for n, c in chosen}
        )

    def key(self, drawn: Drawn) -> Hashable:
        return tuple(identity(drawn.get(name)) for name in self.choices)

    def own(self, drawn: Drawn) -> Drawn | None:
        """Return a trial as the search would have drawn it, if it could have.

        One that was added by hand may lie outside, or change what the search keeps constant.
        """
        if not note_in(drawn, "whole"):
            return drawn
        given = {name: value for name, value in drawn.items() if name != NOTES}
        if not self._constants.keys() - self._lacking.keys() <= given.keys() <= {*self._constants}:
            return None
        if given.keys() != self.kept(self._constants | given).keys():
            return None
        own = {name: found for name, value in given.items() for found in self.among(name, value)}
        is_inside = len(own) == len(given)
        return {name: own[name] for name in self.choices if name in own} if is_inside else None

    def among(self, name: str, value: Param) -> list[Param]:
        """Return the value as the search would draw it, in a list; or an empty one if it never would."""
        for choice in self.choices.get(name, [self._constants[name]]):
            if not isinstance(choice, Distribution):
                if value_key(value) == value_key(choice):
                    return [choice]
            elif isinstance(value, int | float) and not isinstance(value, bool):
                is_whole = isinstance(choice.at(0.5), int)
                own = int(value) if is_whole and float(value).is_integer() else float(value)
                if choice.holds(own):
                    return [own]
        return []

    def _for_where(self, drawn: Drawn) -> Drawn:
        return {**self._constants, **self._lacking, **drawn}

    def allows(self, drawn: Drawn) -> bool:
        try:
            return not self._where or self._where.passes(self._for_where(drawn))
        except ExpmanError as error:  # too rare for `check` to have met, and no reason to stop
            if not self._has_logged:
                logger.warning("The search leaves out a combination. %s", error)
            self._has_logged = True
            return False

    def check(self) -> None:
        """Raise if `where` often cannot be worked out, or if nothing passes it."""
        source = random.Random(0)
        probes = [self.draw(source) for _ in range(_PROBES if self._where or self._lacking else 0)]
        if not (where := self._where):
            return
        passed = [where.passes(self._for_where(drawn)) for drawn in probes]
        if not any(passed) and not any(map(self.allows, self.candidates(source))):
            tried = "combination" if self._axes is not None else f"sample out of {MAX_DRAWS:,}"
            raise ExpmanError(
                f"No {tried} passes where={where.text!r}. Loosen it, or widen the parameters."
            )

    def size(self) -> int | None:
        """Count the combinations that pass `where`, if they are few enough."""
        if self._axes is None:
            return None
        if not (self._where or self._lacking):
            return math.prod(map(len, self._axes))
        every = map(self._named, itertools.product(*self._axes))
        return len({*map(self.key, filter(self.allows, every))})

    def candidates(self, source: random.Random) -> Iterator[Drawn]:
        """Yield every combination in a random order; or, of too many for that, many draws."""
        if self._axes is None:
            return (self.draw(source) for _ in range(MAX_DRAWS))
        combinations = list(itertools.product(*self._axes))
        source.shuffle(combinations)
        return map(self._named, combinations)

    def _named(self, values: Sequence[Param]) -> Drawn:
        return self.kept(dict(zip(self.choices, values, strict=True)))

    @cached_property
    def _axes(self) -> list[list[Param]] | None:
        """Each parameter's values, if their combinations can be listed."""
        counts = (sum(map(_count, choices)) for choices in self.choices.values())
        if math.prod(min(count, _LARGEST_LISTED + 1) for count in counts) > _LARGEST_LISTED:
            return None
        return [
            list({identity(v): v for choice in choices for v in _listed(choice)}.values())
            for choices in self.choices.values()
        ]


def _choices(values: list[Param]) -> list[Choice]:
    """Each once. A distribution whose ends meet is a plain value."""
    found: list[Choice] = []
    for value in {identity(value): value for value in values}.values():
        if isinstance(value, dict) and is_distribution(value):
            low, high = value["low"], value["high"]
            found.append(of_stored(value) if low < high else low)
        else:
            found.append(value)
    return found


def _count(choice: Choice) -> float:
    if isinstance(choice, Distribution):
        return choice.high - choice.low + 1 if choice.kind == "randint" else math.inf
    return 1


def _listed(choice: Choice) -> Sequence[Param]:
    if isinstance(choice, Distribution):
        return range(int(choice.low), int(choice.high) + 1)
    return [choice]
