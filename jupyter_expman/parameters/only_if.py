"""Conditional parameters: a trial has one only if its other values meet a condition."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator, Mapping, Sequence

from ..model.errors import ExpmanError, suggest
from ..model.spec import Drawn, Param, is_distribution
from .where import Where


class OnlyIf:
    def __init__(self, conditions: Mapping[str, str], grid: Mapping[str, Sequence[Param]]) -> None:
        for name in conditions.keys() - grid.keys():
            raise ExpmanError(
                f"only_if names {name!r}, which is no parameter.{suggest(name, grid)} The sweep has: {', '.join(grid)}."
            )
        self._grid = grid
        tests = {name: Where(text, grid, "only_if") for name, text in conditions.items()}
        needs = graphlib.TopologicalSorter({name: test.names for name, test in tests.items()})
        try:
            self.names = list(needs.static_order())  # each after those that its condition reads
        except graphlib.CycleError as error:
            raise ExpmanError(
                f"In only_if, {' depends on '.join(error.args[1])}. No parameter can depend on itself."
            ) from None
        self._tests = {name: tests[name] for name in self.names if name in tests}

    def _holds(self, name: str, values: Mapping[str, Param]) -> bool:
        """A condition on a parameter that the trial lacks does not hold."""
        test = self._tests[name]
        return all(other in values for other in test.names) and test.passes(values)

    def kept(self, values: Mapping[str, Param]) -> Drawn:
        """Return a trial's values, less those whose conditions it does not meet."""
        found = dict(values)
        for name in self._tests:
            if not self._holds(name, found):
                found.pop(name, None)
        return found

    def completed(self, values: Drawn) -> Iterator[Drawn]:
        """Like `kept`. A trial that lacks a value which it should have gets each of the listed ones."""
        values = self.kept(values)
        for name in self._tests:
            listed = [value for value in self._grid[name] if not is_distribution(value)]
            if name not in values and listed and self._holds(name, values):
                for value in listed:
                    yield from self.completed({**values, name: value})
                return
        yield values
