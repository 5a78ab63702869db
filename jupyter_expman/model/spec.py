"""What was submitted: the part of a run that never changes."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .errors import suggest

Scalar = bool | int | float | str | None

# A scalar stands for itself. Any other value is {"show": label, "object": index into the
# run's pickled objects}, with "literal": true where the label is the value's Python literal.
# Such a literal need not have an object. A distribution is {"show", "draw": kind, "low", "high"}.
Param = Scalar | dict[str, Any]

MODES = ("sequential", "simultaneous", "batch-sequential", "batch-simultaneous")

SEARCHES = ("random", "bayes")  # the strategies that draw their trials into the journal
MAX_TRIALS = 100_000
STATISTICS = ("last", "min", "max")
# A warning in the journal begins so.
UNSEEN = "A trial finished, and neither logged nor returned the objective"

Drawn = dict[str, Param]  # what a search chose for one trial: all but the constants


def is_batch(mode: str) -> bool:
    return mode.startswith("batch")


def shares_trials(mode: str) -> bool:
    """Tell whether the pool works on one trial together."""
    return mode.endswith("sequential")


def is_distribution(param: Param) -> bool:
    return isinstance(param, dict) and "draw" in param


def examples(grid: Mapping[str, Sequence[Param]]) -> dict[str, list[Param]]:
    """Return values to check a function with. A distribution's lower end stands for it."""
    return {
        name: [value.get("low", value) if isinstance(value, dict) else value for value in values]
        for name, values in grid.items()
    }


def shown(param: Param) -> Scalar:
    """Return what a table shows for a parameter."""
    label: Scalar = param["show"] if isinstance(param, dict) else param
    return label


def readable(param: Param) -> Any:
    """Return a parameter's value if it is a Python literal, and else its label."""
    is_literal = isinstance(param, dict) and param.get("literal")
    return ast.literal_eval(str(shown(param))) if is_literal else shown(param)


@dataclass(frozen=True)
class Objective:
    metric: str
    maximize: bool
    statistic: str = "last"  # or "min", "max"

    @property
    def label(self) -> str:
        return self.metric if self.statistic == "last" else f"{self.metric} ({self.statistic})"

    def loss(self, score: float) -> float:
        """Return the score so that lower is better."""
        return -score if self.maximize else score

    def not_among(self, names: Collection[str]) -> str:
        """Word its name, and those that were found in its place."""
        return f"{self.metric!r}.{suggest(self.metric, names)} Found: {', '.join(names) or 'no metric'}."

    def score(
        self, logged: Mapping[str, Sequence[float]], returned: Mapping[str, Scalar]
    ) -> float | None:
        """`logged` has each curve's statistics. NaN is no score."""
        value = returned.get(self.metric)
        if self.metric in logged and (self.statistic != "last" or self.metric not in returned):
            value = logged[self.metric][STATISTICS.index(self.statistic)]
        return value if isinstance(value, int | float) and not math.isnan(value) else None


@dataclass(frozen=True)
class RunSpec:
    uid: str
    created: float
    function: str
    grid: dict[str, list[Param]]
    seed: int
    objective: Objective | None = None
    note: str = ""
    output_path: str = ""  # its experiment's; a relative one is inside the project
    strategy: str = "grid"  # or "table", or one of the searches
    # Where not every combination is a trial: for each trial, the place of each parameter's value in
    # `grid`, or None for the function's default.
    rows: list[list[int | None]] | None = None
    where: str = ""
    prune: str = ""
    setup: Param = None
    fingerprint: str = ""  # of a batch run's code, parameters and options; empty if in doubt
    data: dict[str, str] = field(default_factory=dict)  # a stamp of each file that its code names

    @property
    def is_search(self) -> bool:
        return self.strategy in SEARCHES

    @cached_property
    def size(self) -> int:
        """How many trials it has before any is drawn."""
        if self.is_search or self.rows is not None:
            return len(self.rows or ())
        return math.prod(len(values) for values in self.grid.values())

    @cached_property
    def swept(self) -> list[str]:
        """The parameters that can differ between trials."""
        return [
            name
            for column, (name, values) in enumerate(self.grid.items())
            if len(values) > 1
            or is_distribution(values[0])
            or any(row[column] is None for row in self.rows or ())
        ]

    def params(self, trial: int, drawn: Drawn | None) -> dict[str, Param]:
        """Return one trial's parameters. In a grid the last one changes fastest, as in nested loops."""
        if self.is_search:
            return {
                name: (drawn or {}).get(name, values[0])
                for name, values in self.grid.items()
                if name in (drawn or ()) or name not in self.swept
            }
        if self.rows is not None:
            pairs = zip(self.grid.items(), self.rows[trial], strict=True)
            return {name: values[place] for (name, values), place in pairs if place is not None}
        return {name: values[trial // stride % count] for name, values, stride, count in self._axes}

    @cached_property
    def _axes(self) -> list[tuple[str, list[Param], int, int]]:
        counts = [len(values) for values in self.grid.values()]
        return [
            (name, values, math.prod(counts[column + 1 :]), counts[column])
            for column, (name, values) in enumerate(self.grid.items())
        ]

    def trial_seed(self, trial: int, drawn: Drawn | None) -> int:
        given = shown(self.params(trial, drawn).get("seed"))
        if isinstance(given, int) and not isinstance(given, bool):
            return given
        import hashlib

        # 31 bits, since many libraries keep their seed in a signed C int.
        return int(hashlib.sha256(f"{self.seed}:{trial}".encode()).hexdigest()[:8], 16) >> 1
