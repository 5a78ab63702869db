"""The columns of a run's results table."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

from ..model.spec import RunSpec, Scalar, parent_of, shown
from .rows import Row

Kind = Literal["param", "metric", "info", "version", "parent"]


class Column(NamedTuple):
    name: str
    kind: Kind
    values: list[Scalar]
    key: str  # its name without a prefix
    absent: Collection[int] = ()  # the trials that were not given this parameter


def columns(spec: RunSpec, known: list[Row]) -> list[Column]:
    """Return parameters, metrics and info values. On a clash the later column gets a prefix."""
    groups: dict[Kind, list[dict[str, Scalar]]] = {
        "param": [
            {name: shown(value) for name, value in spec.params(r.number, r.drawn).items()}
            for r in known
        ],
        "metric": [r.metrics for r in known],
        "info": [r.info for r in known],
    }
    if any((r.version or 1) > 1 for r in known):
        groups["version"] = [{"version": r.version} for r in known]
    if any(parents := [parent_of(r.drawn) for r in known]):
        groups["parent"] = [{"parent": parent and parent.trial} for parent in parents]
    taken = {"status", "trial"}
    found = []
    for kind, cells in groups.items():
        names = (name for cell in cells for name in cell)
        for name in dict.fromkeys([*spec.names, *names] if kind == "param" else names):
            unique = name
            while unique in taken:
                unique = f"{'run' if kind in ('version', 'parent') else kind}:{unique}"
            taken.add(unique)
            absent = {n for n, c in enumerate(cells) if name not in c} if kind == "param" else ()
            found.append(Column(unique, kind, [cell.get(name) for cell in cells], name, absent))
    return found


def peaks(spec: RunSpec, known: list[Row]) -> list[Column]:
    """Return the objectives that are not a metric's last value, and so are in no other column."""
    return [
        Column(objective.label, "metric", [r.score(objective) for r in known], objective.label)
        for objective in spec.objectives
        if objective.statistic != "last" and any(objective.metric in r.logged for r in known)
    ]


def values(spec: RunSpec, known: list[Row]) -> dict[str, list[Scalar]]:
    """Return the whole table, by column."""
    statuses: list[Scalar] = [r.status.value for r in known]
    return {"status": statuses, **{column.name: column.values for column in columns(spec, known)}}
