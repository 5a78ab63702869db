"""Trials that differ only in their seed, taken together as a mean and a standard deviation."""

from __future__ import annotations

import math

from ...model.settings import SEED, Spread, groups, repeated
from ...model.spec import Scalar
from ...model.standings import Setting, Standings, counted
from ...model.state import RunState
from ...model.status import Status
from ...store.rows import Row
from ...store.table import Column
from ..protocol import reply_types as rt
from ..protocol.reply_types import wire

__all__ = ["SEED", "Spread", "groups", "repeated"]  # which the views take from here

PLOTTED_GROUPS = 8

# A group has the first of these that any of its trials has, so that no pruned seed goes unseen.
_STATUSES = (
    *(Status.RUNNING, Status.QUEUED, Status.STOPPED, Status.COMPLETE),
    *(Status.ERROR, Status.INTERRUPTED, Status.CANCELED),
)


def mixed_versions(found: list[list[int]], state: RunState, known: list[Row]) -> str:
    """Say so if a mean joins the results of different code."""
    for group in found:
        if len(versions := _versions([known[n] for n in counted(group, state)])) > 1:
            return (
                f"The mean of trial {group[0]} and its other seeds mixes versions {', '.join(map(str, versions))}. "
                "If the difference changes the results, restart the trials that have an older `version`."
            )
    return ""


def _versions(done: list[Row]) -> list[int]:
    return sorted({r.version or 1 for r in done})


def worth_plotting(order: list[list[int]], known: list[Row]) -> list[list[int]]:
    """Choose the groups to plot at first: those that are running, then the best."""
    logged = (group for group in order if any(known[number].logged for number in group))
    first = sorted(logged, key=lambda g: all(known[n].status is not Status.RUNNING for n in g))
    return sorted(first[:PLOTTED_GROUPS])


def as_json(
    standings: Standings, known: list[Row], columns: list[Column], logged: list[str]
) -> rt.SeedGroups | None:
    """Each group is a row like a trial's, and has the number of its first trial."""
    if not standings.groups:
        return None
    order = {s.trials[0]: s for s in (*standings.starred, *standings.settings)}
    best = standings.starred[0] if standings.starred else None
    scores = (standings.scores[number][0] for number in (best.counted if best else ()))
    found = {first: _row(order[first], known, columns, logged) for first in sorted(order)}
    for rank, first in enumerate(order):
        found[first]["rank"] = rank
    for setting in standings.starred if standings.spec.second_objective else ():
        found[setting.trials[0]]["on_front"] = True
    return {
        "best": best.trials[0] if best else None,
        "best_score": _mean(Spread.of(scores)),
        "drawn": [group[0] for group in worth_plotting([s.trials for s in order.values()], known)],
        "groups": list(found.values()),
    }


def _row(
    setting: Setting, known: list[Row], columns: list[Column], logged: list[str]
) -> rt.TrialRow:
    group, done = setting.trials, [known[number] for number in setting.counted]
    statuses = {known[number].status for number in group}
    times = [r.elapsed_s for r in done if r.elapsed_s is not None]
    lacks = [n for n, c in enumerate(columns) if group[0] in c.absent or _is_seed(c)]

    def cell(column: Column) -> rt.Value:
        if column.kind == "param":
            return None if _is_seed(column) else wire(column.values[group[0]])
        if column.kind == "version" and len(versions := _versions(done)) > 1:
            return ", ".join(map(str, versions))
        if column.kind == "parent":
            return (
                ", ".join(str(n) for n in (column.values[m] for m in group) if n is not None)
                or None
            )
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
