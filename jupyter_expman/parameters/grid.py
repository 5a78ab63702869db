"""Turns the parameters that a user gives into a run's trials."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..model import costs
from ..model.errors import ExpmanError
from ..model.events import Launched
from ..model.spec import MAX_TRIALS, SEARCHES, Param, RunSpec
from ..model.units import format_duration, plural
from . import labels
from .combinations import Factor, Row, Space, combine, conditional
from .distributions import Distribution
from .only_if import OnlyIf
from .tables import exported, sources
from .tables.sheet import EMPTY, Callee, Sheet
from .where import Where

_LONGEST_SEARCHED = 1000  # of a list in which a distribution is looked for
_NEARLY_A_NUMBER = re.compile(r"(?=.*\d)(?=.*[OolI])[\d.eEOolI+-]+")


@dataclass(frozen=True)
class Fixed:
    value: Any


def fixed(value: Any) -> Fixed:
    """Mark a list, range or array as one value, so that it is not swept.

    Args:
        value: The value that every trial receives.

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


class Crossed(NamedTuple):
    """Each row of a table with each combination of other values, which replace columns of their names."""

    table: Any
    params: Mapping[str, Any]


@dataclass(frozen=True)
class Sweep:
    grid: dict[str, list[Param]]
    strategy: str
    rows: list[Row] | None  # as in RunSpec
    objects: list[tuple[str, Any]]  # what the grid points to, as JSON cannot hold it; by parameter
    given: dict[str, Sequence[Any]]
    warnings: list[str]
    gaps: dict[str, str] = field(default_factory=dict)  # where each column is first empty
    nested: list[str] = field(default_factory=list)  # as in RunSpec
    suggests: bool = False
    only_if: dict[str, str] = field(default_factory=dict)

    def check_gaps(self, function: str, parameters: Mapping[str, str | None]) -> None:
        """Refuse an empty cell that no default fills. `parameters` is as in a manifest."""
        for name, place in self.gaps.items():
            if parameters.get(name.replace("-", "_"), "") is None:
                raise ExpmanError(
                    f"In {place}, {name} is empty, and {function} has no default for it. Give it a value."
                )
        for name in self.only_if:
            if parameters.get(name.replace("-", "_"), "") is None:
                raise ExpmanError(
                    f"only_if leaves {name} out of some trials, but {function} needs it. Give it a default there."
                )


def build(
    params: Any,
    strategy: str | None = None,
    where: str = "",
    callee: Callee = Callee(),  # noqa: B008 (it is frozen)
    runs: exported.Runs = tuple,
    only_if: Mapping[str, str] | None = None,
) -> Sweep:
    """`callee` and the project's `runs` help to read a table."""
    if sources.is_table(params) and not isinstance(params, Crossed):
        params = Crossed(params, {})
    if isinstance(params, Crossed):
        if only_if:
            raise ExpmanError(
                "A table lists all its trials, so only_if cannot change them. Leave a cell empty where a trial has no value."
            )
        sheet = params.table
        if not isinstance(sheet, Sheet):
            sheet = sources.read(sheet, callee, runs, params.params)
        return _table(sheet, _axes(params.params), strategy, where.strip(), callee)
    axes, nested = _unnested(_axes(params))
    sweep = replace(_encoded(axes, _strategy(axes, strategy)), nested=nested)
    sweep = replace(sweep, only_if=dict(only_if or {}))
    for name in sweep.only_if.keys() & nested:
        raise ExpmanError(
            f"only_if cannot leave out {name}, which is inside another parameter. Make it a parameter of its own."
        )
    if sweep.strategy in SEARCHES:
        spec = RunSpec("", 0, "", sweep.grid, 0, strategy=sweep.strategy, where=where.strip())
        Space(replace(spec, only_if=sweep.only_if)).check()
    elif only_if:
        test = Where(where, sweep.grid) if where.strip() else None
        return replace(sweep, rows=conditional(sweep.grid, OnlyIf(only_if, sweep.grid), test))
    elif where.strip():
        factors = [Factor.of(name, values) for name, values in sweep.grid.items()]
        return replace(sweep, rows=combine(factors, sweep.grid, Where(where, sweep.grid), {})[0])
    elif (size := math.prod(map(count, axes.values()))) > MAX_TRIALS:
        raise too_many(size, _factors(axes))
    return sweep


def _axes(params: Any) -> dict[str, Sequence[Any]]:
    if params is not None and not isinstance(params, Mapping):
        raise ExpmanError(
            f"The parameters must be a dict such as {{'lr': [0.1, 0.01]}}, not a {type(params).__name__}. "
            "A list of dicts, a DataFrame, or the path of a CSV or .xlsx file gives the trials row by row."
        )
    axes = {name: values_of(given) for name, given in (params or {}).items()}
    for name, values in axes.items():
        if not isinstance(name, str):
            raise ExpmanError(f"A parameter's name must be text, not {name!r}.")
        if not count(values):
            raise ExpmanError(f"The sweep is empty: {name} has no values. Give it at least one.")
        if count(values) > MAX_TRIALS:
            raise too_many(math.prod(map(count, axes.values())), _factors(axes))
    return axes


class Inner(NamedTuple):
    """Values to sweep inside a dict, where a plain list is one value."""

    values: list[Any]


def _unnested(axes: dict[str, Sequence[Any]]) -> tuple[dict[str, Sequence[Any]], list[str]]:
    """Make a parameter, such as optim.lr, of each distribution inside a dict. Return their names too."""
    found: dict[str, Sequence[Any]] = {}
    nested: list[str] = []
    for name, values in axes.items():
        inner: dict[str, Sequence[Any]] = {}
        value = _unwrapped(values[0]) if len(values) == 1 else None
        outer = _marked(name, value, inner) if type(value) in (dict, list, tuple) else None
        if taken := inner.keys() & axes.keys():
            raise ExpmanError(
                f"{taken.pop()} is given twice: by itself, and inside {name}. Leave one out."
            )
        found |= {name: [outer], **inner} if inner else {name: values}
        nested += inner
    return found, nested


def _marked(path: str, value: Any, inner: dict[str, Sequence[Any]], depth: int = 8) -> Any:
    """Return a copy with "{path}" in place of what is swept, which goes into `inner`."""
    if isinstance(value, Distribution | Inner):
        inner[path] = value.values if isinstance(value, Inner) else [value]
        return f"{{{path}}}"
    if depth and type(value) is dict and len(value) <= _LONGEST_SEARCHED:
        return {
            key: _marked(f"{path}.{key}", item, inner, depth - 1) for key, item in value.items()
        }
    if depth and type(value) in (list, tuple) and len(value) <= _LONGEST_SEARCHED:
        return type(value)(
            _marked(f"{path}.{n}", item, inner, depth - 1) for n, item in enumerate(value)
        )
    return value


def _check_value(name: str, value: Any) -> None:
    if type(value) not in (dict, list, tuple):
        return
    if name == "seed" and type(value) is not dict:
        raise ExpmanError(
            f"A trial has one seed, but {value!r} has several values. "
            "To sweep them, write seed=0,1,2 on a command line, or {'seed': [0, 1, 2]} in Python."
        )
    inner: dict[str, Sequence[Any]] = {}
    _marked(name, value, inner)
    if inner:
        raise ExpmanError(
            f"{next(iter(inner))} is a distribution inside one of several values of {name}, so it cannot be sampled. "
            "Make it a parameter of its own, or choose with trial.suggest_categorical and trial.suggest_float."
        )


def _encoded(axes: dict[str, Sequence[Any]], strategy: str) -> Sweep:
    for name, values in axes.items():
        for value in values if not isinstance(values, range) else ():
            _check_value(name, _unwrapped(value))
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
    warnings += [
        f"{name} has the text {value!r} among numbers. Is that a typing mistake?"
        for name, values in grid.items()
        if any(type(value) in (int, float) for value in values)
        for value in values
        if isinstance(value, str) and _NEARLY_A_NUMBER.fullmatch(value)
    ][:1]
    return Sweep(grid, strategy, None, objects, axes, warnings)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Distribution):
        return labels.Stored(value.stored())
    return value.value if isinstance(value, Fixed) else value


def _sampled(axes: Mapping[str, Sequence[Any]]) -> str | None:
    return next((n for n, vs in axes.items() if any(isinstance(v, Distribution) for v in vs)), None)


def _strategy(axes: Mapping[str, Sequence[Any]], given: str | None) -> str:
    if (sampled := _sampled(axes)) and given == "grid":
        raise ExpmanError(
            f"{sampled} is a distribution, which a grid cannot sweep. List its values, or leave strategy out."
        )
    return given or ("random" if sampled else "grid")


def _table(
    sheet: Sheet, axes: dict[str, Sequence[Any]], strategy: str | None, where: str, callee: Callee
) -> Sweep:
    if strategy in SEARCHES:
        raise ExpmanError(
            f"A table lists all its trials, so a {strategy} search has nothing to choose. Leave strategy out."
        )
    if sampled := _sampled({**sheet.columns, **axes}):
        raise ExpmanError(
            f"{sampled} is a distribution, which cannot be combined with a table. List its values."
        )
    columns = {name: labels.distinct(cells, EMPTY) for name, cells in sheet.columns.items()}
    filled = {name: column for name, column in columns.items() if column.values}
    sweep = _encoded({**{name: c.values for name, c in filled.items()}, **axes}, "table")
    numbers = range(len(sheet.places))
    table = Factor(list(filled), [[c.places[n] for c in filled.values()] for n in numbers])
    factors = [table, *(Factor.of(name, sweep.grid[name]) for name in axes)]
    defaults = {
        name: labels.encode(name, [callee.defaults[name]], [])
        for name in columns
        if name in callee.defaults
    }
    test = Where(where, {**defaults, **sweep.grid}) if where else None
    for name in test.names if test else ():
        if name in columns and name not in defaults and None in columns[name].places:
            raise ExpmanError(
                f"In {sheet.place(columns[name].places.index(None))}, {name} is empty, and where needs it. Give it a value."
            )
    rows, kept = combine(factors, sweep.grid, test, {n: d[0] for n, d in defaults.items()})
    gaps = {
        name: sheet.place(gap)
        for name, column in columns.items()
        if (gap := next((n for n in kept if column.places[n] is None), None)) is not None
    }
    warnings = [*sheet.warnings, *_repeats(sheet, table, kept)]
    return replace(sweep, rows=rows, warnings=warnings, gaps=gaps)


def _repeats(sheet: Sheet, table: Factor, kept: list[int]) -> list[str]:
    firsts: dict[tuple[int | None, ...], int] = {}
    for number in kept:
        if (first := firsts.setdefault(tuple(table.rows[number]), number)) != number:
            return [
                f"In {sheet.name}, {sheet.places[number]} repeats {sheet.places[first]}, so those trials differ only in their seeds."
            ]
    return []


def describe(spec: RunSpec, launch: Launched | None, size: int = 0, added: int = 0) -> str:
    """Word the plan, such as "12 trials, over 4 values of lr × 3 values of seed".

    Of a run that has grown, `size` is how many trials it has now, with the `added` ones.
    """
    limits = [format_duration(launch.max_time_s)] if launch and launch.max_time_s else []
    limits += [costs.in_words(costs.ceilings(launch.options))] if launch and launch.budget else []
    within = f" within {' and '.join(limits)}" if limits else ""
    grown = f"{plural(size, 'trial')}: {size - added:,} at first" * bool(added)
    trials, factors = grown or plural(spec.size, "trial"), _factors(spec.grid)
    if spec.is_search:
        asked = launch.options.get("max_trials") if launch else None
        # A launch draws no more than there are. One that only restarts a trial draws none.
        limit = (launch.max_trials if launch and asked else 0) or asked
        trials = f"{'up to ' * bool(within)}{plural(limit, 'trial')}" if limit else "trials"
        how = "sampled at random" if spec.strategy == "random" else "chosen by Bayesian search"
        plan = f"{grown or trials}{' (all combinations)' * (limit != asked)}{within}, {how}"
    elif spec.strategy == "table":
        plan = f"{trials} from a table{within}"
    else:
        plan = f"{trials}{within}"
        if factors:
            plan += f", {'from' if spec.where or spec.only_if else 'over'} {factors}"
    where = f", where {' '.join(spec.where.split())}" if spec.where else ""
    where += "".join(f", with {name} only if {test}" for name, test in spec.only_if.items())
    plan += where + (f", with {spec.prune} pruning" if spec.prune else "")
    confirm = launch.confirm if launch else 0
    plan += f", and {confirm} seeds for the leading settings" * bool(confirm)
    return plan + f", and {added:,} added later" * bool(added)


def _factors(axes: Mapping[str, Sequence[Any]]) -> str:
    return " × ".join(f"{count(v):,} values of {name}" for name, v in axes.items() if count(v) > 1)
