"""What was submitted: the part of a run that never changes."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .errors import ExpmanError, suggest

Scalar = bool | int | float | str | None

# A scalar stands for itself. Any other value is {"show": label, "object": index into the
# run's pickled objects}, with "literal": true where the label is the value's Python literal.
# Such a literal need not have an object. A distribution is {"show", "draw": kind, "low", "high"},
# with a "step" if its draws are rounded.
Param = Scalar | dict[str, Any]

MODES = ("sequential", "simultaneous", "batch-sequential", "batch-simultaneous")

SEARCHES = ("random", "bayes")  # the strategies that draw their trials into the journal
MAX_TRIALS = 100_000
SEED = "seed"
STATISTICS = ("last", "min", "max")
# A warning in the journal begins so.
UNSEEN = "unseen-objective"  # the code of the warning that no trial has it

Drawn = dict[str, Param]  # what a search chose for one trial: all but the constants
# No parameter can have this name, so a `Drawn` keeps its notes under it. "whole" is true if it has
# every parameter. "proposed" has values for the function's `suggest_*` calls, and "suggested" what
# those calls returned. "confirms" is the number of the trial that it repeats on a new seed.
# "continues" has the fields of its `Parent`.
NOTES = "trial"
Suggestions = dict[str, dict[str, Any]]  # by name: the "value", and the range that it is from


def note_in(drawn: Drawn | None, name: str) -> Any:
    notes = drawn.get(NOTES) if drawn else None
    return notes.get(name) if isinstance(notes, dict) else None


def with_notes(drawn: Drawn | None, **notes: Any) -> Drawn:
    before = (drawn or {}).get(NOTES)
    return {**(drawn or {}), NOTES: {**(before if isinstance(before, dict) else {}), **notes}}


def original(drawn: Drawn | None) -> int | None:
    """Of a rerun for `confirm`, return the trial that it repeats."""
    number: int | None = note_in(drawn, "confirms")
    return number


class Parent(NamedTuple):
    """The result whose checkpoint a trial continues from."""

    trial: int
    attempt: int  # the child's attempts count on from it
    restarts: int
    folder: int
    seed: int  # which the child has too, or it might split its data in another way
    was: list[dict[str, Param]]  # the values that were replaced, for each generation


def parent_of(drawn: Drawn | None) -> Parent | None:
    return Parent(**fields) if drawn and (fields := note_in(drawn, "continues")) else None


def is_batch(mode: str) -> bool:
    return mode.startswith("batch")


def shares_trials(mode: str) -> bool:
    """Tell whether the pool works on one trial together."""
    return mode.endswith("sequential")


def is_distribution(param: Param) -> bool:
    return isinstance(param, dict) and "draw" in param


def examples(grid: Mapping[str, Sequence[Param]]) -> dict[str, list[Param]]:
    """Return values to check a function with. One or two of a distribution's stand for it."""
    return {
        name: [one for value in values for one in _examples(value)] for name, values in grid.items()
    }


def _examples(value: Param) -> list[Param]:
    if not (isinstance(value, dict) and is_distribution(value)):
        return [value]
    low, high = value["low"], value["high"]
    if step := value.get("step"):
        return [(round(low / step) + more) * step for more in (0, 1)]
    # Ends such as 1.0 would pass for whole numbers.
    return [low, low + (high - low) / math.pi] if isinstance(low, float) else [low]


def shown(param: Param) -> Scalar:
    """Return what a table shows for a parameter."""
    label: Scalar = param["show"] if isinstance(param, dict) else param
    return label


def readable(param: Param) -> Any:
    """Return a parameter's value if it is a Python literal, and else its label."""
    is_literal = isinstance(param, dict) and param.get("literal")
    return ast.literal_eval(str(shown(param))) if is_literal else shown(param)


@lru_cache(maxsize=1024)
def of_literal(text: str) -> Param:
    """Return a value's stored form, from its `repr`. What is no literal is only a label."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"show": text}
    return value if isinstance(value, Scalar) else {"show": text, "literal": True}


def value_key(param: Param) -> Hashable:
    """Return what tells a value from others. 1 is 1.0, and `np.logspace`'s 0.010000000000000002 is 0.01."""
    value = shown(param)
    if isinstance(value, float) and not value.is_integer():
        return float(f"{value:.12g}") if value == value else ("nan",)
    return (value,) * 2 if isinstance(value, bool) else value


def setting_key(params: Mapping[str, Param], defaults: Mapping[str, Param]) -> Hashable:
    """Two trials that have the same key would do the same."""
    return frozenset((n, value_key(v)) for n, v in {**defaults, **params}.items() if n != NOTES)


@dataclass(frozen=True)
class Objective:
    metric: str
    maximize: bool
    statistic: str = "last"  # or "min", "max"

    @property
    def label(self) -> str:
        return self.metric if self.statistic == "last" else f"{self.metric} ({self.statistic})"

    def not_among(self, names: Collection[str]) -> str:
        """Return the end of an error message: the metric's name, and the names that were found."""
        return f"{self.metric!r}.{suggest(self.metric, names)} Found: {', '.join(names) or 'no metric'}."

    def score(
        self, logged: Mapping[str, Sequence[float]], returned: Mapping[str, Scalar]
    ) -> float | None:
        """`logged` has each curve's statistics. NaN is no score."""
        value = returned.get(self.metric)
        if self.metric in logged and (self.statistic != "last" or self.metric not in returned):
            value = logged[self.metric][STATISTICS.index(self.statistic)]
        return value if isinstance(value, int | float) and not math.isnan(value) else None


Metrics = str | Sequence[str] | None


def objectives_of(maximize: Metrics, minimize: Metrics) -> list[Objective]:
    found = []
    for given, is_high in ((maximize, True), (minimize, False)):
        for text in filter(None, [given] if isinstance(given, str) else given or ()):
            metric, _, statistic = text.rpartition(":")
            is_plain = not metric or statistic not in STATISTICS
            found.append(
                Objective(text, is_high) if is_plain else Objective(metric, is_high, statistic)
            )
    if len(found := list(dict.fromkeys(found))) > 2:
        raise ExpmanError(
            f"A run has at most two objectives, not {', '.join(o.label for o in found)}. Leave one out."
        )
    if len(found) == 2 and found[0].label == found[1].label:
        raise ExpmanError(
            f"{found[0].label} cannot be both maximized and minimized. Give one of the two."
        )
    return found


def as_options(objectives: Sequence[Objective]) -> dict[str, list[str]]:
    """Invert `objectives_of`."""
    found: dict[str, list[str]] = {}
    for own in objectives:
        way = "maximize" if own.maximize else "minimize"
        is_plain = own.statistic == "last" and ":" not in own.metric
        found.setdefault(way, []).append(own.metric + f":{own.statistic}" * (not is_plain))
    return found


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
    only_if: dict[str, str] = field(default_factory=dict)  # a condition, by parameter
    # Of a search: what it starts from, as text; its first trials, which may leave values open; and
    # the "objectives" and the "trials" of earlier runs, each as its values and then its scores.
    start_from: list[str] = field(default_factory=list)
    guesses: list[Drawn] = field(default_factory=list)
    earlier: dict[str, Any] = field(default_factory=dict)
    prune: str = ""
    setup: Param = None
    fingerprint: str = ""  # of a batch run's code, parameters and options; empty if in doubt
    data: dict[str, str] = field(default_factory=dict)  # only formats 1 and 2 fill it
    parse: list[str] = field(default_factory=list)  # patterns of printed lines
    capture: bool = True
    nested: list[str] = field(default_factory=list)  # parameters that go inside another's dict
    suggests: bool = False  # the function names its own search space, as an Optuna objective does
    second_objective: Objective | None = None
    # Of a run that scores another's trials: that one's "run" and "uid", the function's "name" and
    # "fingerprint". Earlier ones, whose trials have no note, have the "attempts" that they score.
    evaluates: dict[str, Any] = field(default_factory=dict)
    # Never stored, but worked out from the journal: the values that were added to each parameter,
    # the parameters that have come to differ between trials, and the defaults of those.
    defaults: dict[str, Param] = field(default_factory=dict)
    added: dict[str, list[Param]] = field(default_factory=dict)
    varied: list[str] = field(default_factory=list)
    other_defaults: dict[int, dict[str, Param]] = field(default_factory=dict)  # by trial

    @property
    def objectives(self) -> list[Objective]:
        return [objective for objective in (self.objective, self.second_objective) if objective]

    def ranked_by(self, objectives: Sequence[Objective]) -> RunSpec:
        first, second, *_ = *objectives, None, None
        return replace(self, objective=first, second_objective=second)

    @cached_property
    def names(self) -> list[str]:
        """Every parameter that any trial has."""
        return list(dict.fromkeys([*self.grid, *self.added, *self.varied]))

    def values(self, name: str) -> list[Param]:
        return [*self.grid.get(name, ()), *self.added.get(name, ())]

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
        at_first = {
            name
            for column, (name, values) in enumerate(self.grid.items())
            if len(values) > 1
            or is_distribution(values[0])
            or name in self.only_if
            or any(row[column] is None for row in self.rows or ())
        }
        return [name for name in self.names if name in at_first or name in self.varied]

    def params(self, trial: int, drawn: Drawn | None) -> dict[str, Param]:
        """Return one trial's parameters: those that it was given, and those that it asked for."""
        given = self.arguments(trial, drawn)
        if not (asked := note_in(drawn, "suggested") or {}) and not self.defaults:
            return given
        more = {
            **self.defaults,
            **self.other_defaults.get(trial, {}),
            **{name: record["value"] for name, record in asked.items()},
        }
        return {**given, **{name: value for name, value in more.items() if name not in given}}

    def arguments(self, trial: int, drawn: Drawn | None) -> dict[str, Param]:
        """Return what a trial is given. In a grid the last one changes fastest, as in nested loops."""
        if drawn and note_in(drawn, "whole"):
            return {name: value for name, value in drawn.items() if name != NOTES}
        if self.is_search:
            return {
                name: (drawn or {}).get(name, values[0])
                for name, values in self.grid.items()
                if name in (drawn or ())
                or not (len(values) > 1 or is_distribution(values[0]) or name in self.only_if)
            }
        if trial >= self.size:
            return {}  # it was added, and the record of that is damaged
        if self.rows is not None:
            pairs = zip(self.grid.items(), self.rows[trial], strict=True)
            return {name: values[place] for (name, values), place in pairs if place is not None}
        return {name: values[trial // stride % count] for name, values, stride, count in self._axes}

    def examples(self) -> dict[str, list[Param]]:
        """Return values for each parameter that the function is called with, to check it by."""
        return examples(
            {
                name: self.values(name)
                for name in (*self.grid, *self.added)
                if name not in self.nested
            }
        )

    def assembled(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Put each nested parameter in its place, which holds its name in braces."""
        inner = {f"{{{name}}}": params[name] for name in self.nested if name in params}

        def filled(value: Any) -> Any:
            if type(value) is dict:
                return {key: filled(item) for key, item in value.items()}
            if type(value) in (list, tuple):
                return type(value)(map(filled, value))
            return inner.get(value, value) if type(value) is str else value

        return {n: filled(v) if inner else v for n, v in params.items() if n not in self.nested}

    @cached_property
    def _axes(self) -> list[tuple[str, list[Param], int, int]]:
        counts = [len(values) for values in self.grid.values()]
        return [
            (name, values, math.prod(counts[column + 1 :]), counts[column])
            for column, (name, values) in enumerate(self.grid.items())
        ]

    def trial_seed(self, trial: int, drawn: Drawn | None) -> int:
        if parent := parent_of(drawn):
            return parent.seed
        given = shown(self.arguments(trial, drawn).get(SEED))
        if isinstance(given, int) and not isinstance(given, bool):
            return given
        import hashlib

        # 31 bits, since many libraries keep their seed in a signed C int.
        return int(hashlib.sha256(f"{self.seed}:{trial}".encode()).hexdigest()[:8], 16) >> 1
