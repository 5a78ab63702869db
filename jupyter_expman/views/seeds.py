"""Trials that differ only in their seed, taken together as a mean and a deviation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model.spec import Objective, RunSpec, Scalar, shown
from ..model.state import RunState
from ..model.status import WITH_RESULT, Status
from ..model.units import format_value, plural
from ..store.rows import Row
from ..store.table import Column
from . import reply_types as rt
from .reply_types import wire

SEED = "seed"
DRAWN_GROUPS = 8

# A group has the first of these that any of its trials has, so that no pruned seed goes unseen.
_STATUSES = (
    *(Status.RUNNING, Status.QUEUED, Status.STOPPED, Status.COMPLETE),
    *(Status.ERROR, Status.INTERRUPTED, Status.CANCELED),
)


class Spread(NamedTuple):
    mean: float
    deviation: float  # of the sample; NaN for one value
    n: int

    @classmethod
    def of(cls, values: Iterable[Scalar]) -> Spread:
        """Only finite numbers count."""
        finite = [v for v in values if isinstance(v, int | float) and abs(v) < 1e308]
        if not (n := len(finite)):
            return cls(math.nan, math.nan, 0)
        mean = finite[0] if len(set(finite)) == 1 else math.fsum(v / n for v in finite)
        deviation = math.hypot(*(v - mean for v in finite)) / math.sqrt(n - 1 or math.nan)
        return cls(float(mean), deviation, n)

    def text(self) -> str:
        """Give both to the deviation's second digit where that is short, as the view does."""
        if self.n < 2:
            return format_value(self.mean)
        if self.deviation >= 1e-4 and abs(self.mean) + self.deviation < 1e7:
            decimals = max(0, 1 - math.floor(math.log10(self.deviation)))
            return f"{self.mean:.{decimals}f} ± {self.deviation:.{decimals}f}"
        return f"{format_value(self.mean)} ± {self.deviation:.2g}"


def groups(spec: RunSpec, state: RunState, over: Sequence[str] = (SEED,)) -> list[list[int]]:
    """Return the trials that are alike in all other parameters. A discarded one is in no group."""
    others = [name for name in spec.swept if name not in over]
    found: dict[tuple[str, ...], list[int]] = {}
    for number, trial in enumerate(state.trials):
        if trial.status is not Status.DISCARDED:
            params = spec.params(number, trial.drawn)
            key = tuple(repr(shown(params[name])) if name in params else "" for name in others)
            found.setdefault(key, []).append(number)
    return list(found.values())


def repeated(spec: RunSpec, state: RunState) -> list[list[int]]:
    """Return the groups over the seed, or none if no setting has several seeds."""
    found = groups(spec, state) if SEED in spec.swept else []
    return found if any(len(group) > 1 for group in found) else []


def counted(group: list[int], known: list[Row]) -> list[Row]:
    return [known[number] for number in group if known[number].status in WITH_RESULT]


def mixed_versions(found: list[list[int]], known: list[Row]) -> str:
    """Say so if a mean joins the results of different code."""
    for group in found:
        if len(versions := _versions(counted(group, known))) > 1:
            return (
                f"A mean joins results of versions {', '.join(map(str, versions))} of the function, as in the group of trial "
                f"{group[0]}. If the correction changes results, restart the trials whose `version` is older."
            )
    return ""


def _versions(done: list[Row]) -> list[int]:
    return sorted({r.version or 1 for r in done})


def ranked(
    objective: Objective | None, found: list[list[int]], known: list[Row]
) -> list[tuple[list[int], Spread]]:
    """Return each group with its objective, the best mean first and those with none last."""
    scored = [
        (group, Spread.of(r.score(objective) for r in counted(group, known) if objective))
        for group in found
    ]
    return sorted(
        scored,
        key=lambda pair: objective.loss(pair[1].mean) if objective and pair[1].n else math.inf,
    )


def label(spec: RunSpec, known: Row) -> str:
    """Name a group by the parameters that set it apart."""
    params = spec.params(known.number, known.drawn)
    names = (name for name in spec.swept if name != SEED and name in params)
    return ", ".join(f"{name}={format_value(shown(params[name]))}" for name in names)


def best_mean(spec: RunSpec, state: RunState, known: list[Row]) -> str:
    """Word which group is best, if one is."""
    order = ranked(spec.objective, repeated(spec, state), known)
    if not (spec.objective and order and order[0][1].n):
        return ""
    group, score = order[0]
    settings = label(spec, known[group[0]])
    return (
        f"★ {'Best mean' if settings else 'Mean'}: {spec.objective.label} = {score.text()} "
        f"over {plural(score.n, 'seed')}{settings and f', at {settings}'}."
    )


def worth_drawing(order: list[list[int]], known: list[Row]) -> list[list[int]]:
    """Choose the groups to draw at first: those that are running, then the best."""
    logged = (group for group in order if any(known[number].logged for number in group))
    first = sorted(logged, key=lambda g: all(known[n].status is not Status.RUNNING for n in g))
    return sorted(first[:DRAWN_GROUPS])


def as_json(
    spec: RunSpec, state: RunState, known: list[Row], columns: list[Column], logged: list[str]
) -> rt.SeedGroups | None:
    """Each group is a row like a trial's, and has the number of its first trial."""
    if not (found := repeated(spec, state)):
        return None
    order = ranked(spec.objective, found, known)
    best, score = order[0]
    ranks = {group[0]: rank for rank, (group, _) in enumerate(order)}
    return {
        "best": best[0] if score.n else None,
        "best_score": _mean(score),
        "drawn": [group[0] for group in worth_drawing([group for group, _ in order], known)],
        "groups": [
            {**_row(group, known, columns, logged), "rank": ranks[group[0]]} for group in found
        ],
    }


def _row(
    group: list[int], known: list[Row], columns: list[Column], logged: list[str]
) -> rt.TrialRow:
    done = counted(group, known)
    statuses = {known[number].status for number in group}
    times = [r.elapsed_s for r in done if r.elapsed_s is not None]
    lacks = [n for n, c in enumerate(columns) if group[0] in c.absent or _is_seed(c)]

    def cell(column: Column) -> rt.Value:
        if column.kind == "param":
            return None if _is_seed(column) else wire(column.values[group[0]])
        if column.kind == "version" and len(versions := _versions(done)) > 1:
            return ", ".join(map(str, versions))
        return _together([column.values[r.number] for r in done], column.kind == "metric")

    def extremes(name: str) -> list[rt.Value]:
        curves = [r.logged[name] for r in done if name in r.logged]
        return [_together([c[end] for c in curves], True) for end in (1, 2)] if curves else []

    return {
        "number": group[0],
        "members": group,
        "size": len(group),
        "counted": len(done),
        "status": next(status for status in _STATUSES if status in statuses),
        "progress": None,
        "elapsed_s": sum(times) / len(times) if times else None,
        "warned": any(known[number].warnings for number in group),
        "download": "nothing",
        "note": "",
        "values": [cell(column) for column in columns],
        "extremes": [extremes(name) for name in logged],
        "lacks": lacks,
    }


def _is_seed(column: Column) -> bool:
    return column.kind == "param" and column.key == SEED


def _together(values: list[Scalar], is_metric: bool) -> rt.Value:
    given = [value for value in values if value is not None]
    is_alike = len(set(map(repr, given))) == 1
    if (is_metric or not is_alike) and (spread := Spread.of(given)).n:
        return _mean(spread)
    return wire(given[0]) if is_alike else "various" if given else None


def _mean(spread: Spread) -> rt.Mean | None:
    deviation = spread.deviation if math.isfinite(spread.deviation) else None
    return {"mean": spread.mean, "deviation": deviation, "n": spread.n} if spread.n else None
