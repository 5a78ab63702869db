"""How a sweep went: the best score so far after each trial, and the parameters that decide it."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import TypeVar

from ...model.standings import Ending, Standings, ending, places, rungs_of
from ...model.status import WITH_RESULT
from ...model.units import plural
from ...store import rows
from ...store.rows import Row
from ...store.run_folder import RunFolder
from ...store.table import Column
from ..protocol import reply_types as rt
from ..protocol.reply_types import wire
from .seeds import SEED

_FEWEST_IN_GRID = 8
_MAX_POINTS = 1000
_MAX_EFFECTS = 12
_OVERLAP = 0.25

T = TypeVar("T")


def as_json(
    run: RunFolder, standings: Standings, known: list[Row], columns: Sequence[Column]
) -> rt.Search | None:
    """Return None for a run without an objective, and for a small grid."""
    spec, state = standings.spec, standings.state
    objective, names = spec.objective, [name for name in spec.swept if name != SEED]
    if not objective or not names or not (spec.is_search or len(known) >= _FEWEST_IN_GRID):
        return None
    scores = {
        r.number: score
        for r in known
        if r.status in WITH_RESULT and (score := r.score(objective)) is not None
    }
    by_first = standings
    if spec.second_objective:
        by_first = rows.standings(spec.ranked_by([objective]), state, known)
    competing = by_first.points()

    def points(numbers: list[int]) -> list[rt.Scored]:
        return [
            (n, wire(competing[n][1][0]), competing[n][0] is not Ending.FINISHED)
            for n in some_of(numbers, _MAX_POINTS)
        ]

    params = {c.key: c for c in columns if c.kind == "param" and c.key in names}
    params |= {name: _filled(params[name]) for name in spec.only_if if name in params}
    pruned = {number for number in scores if ending(state.trials[number]) is Ending.PRUNED}
    if objective == run.submitted.objective:
        ranked = places(
            objective, state.trials, scores, rungs_of(run.read_events() if pruned else ())
        )
        remark = " A pruned trial is compared with the others at the point where it was pruned."
    else:  # the rungs have the scores of another objective
        whole = {n: s for n, s in scores.items() if n not in pruned}
        ranked = places(objective, state.trials, whole, {})
        remark = " Pruned trials are left out, because they were pruned by another objective."
    effects, verdict = _importance(params, ranked)
    verdict += remark * bool(pruned)
    return {
        "maximize": objective.maximize,
        "of_means": bool(standings.groups),
        "scored": len(competing),
        "points": points(list(competing)),
        "records": points(by_first.records()),
        "effects": effects,
        "verdict": verdict,
    }


def front(standings: Standings) -> rt.Front | None:
    """Only a run with two objectives has one."""
    if len(standings.spec.objectives) != 2:
        return None
    first, second = standings.spec.objectives
    scores = {n: (n, wire(own[0]), wire(own[1])) for n, (_, own) in standings.points().items()}
    best = [setting.trials[0] for setting in standings.starred]
    shown = {*some_of(list(scores), _MAX_POINTS // 2), *some_of(best, _MAX_POINTS // 2)}
    return {
        "labels": [first.label, second.label],
        "maximize": [first.maximize, second.maximize],
        "points": [point for number, point in scores.items() if number in shown],
        "best": best,
    }


def some_of(items: list[T], limit: int) -> list[T]:
    """Keep the first, the last and always the same others. Every nth would miss part of a grid."""
    if len(items) <= limit:
        return items
    between = sorted(random.Random(0).sample(range(1, len(items) - 1), limit - 2))
    return [items[n] for n in (0, *between, -1)]


def _filled(column: Column) -> Column:
    """That a trial lacks a conditional parameter is an effect of the others, so it must not show here."""
    given = [value for n, value in enumerate(column.values) if n not in column.absent] or [None]
    source = random.Random(0)
    values = (
        source.choice(given) if n in column.absent else v for n, v in enumerate(column.values)
    )
    return column._replace(values=list(values), absent=())


def _importance(params: dict[str, Column], scores: dict[int, float]) -> tuple[list[rt.Effect], str]:
    from .importance import importance

    trials = plural(len(scores), "trial")
    if len(set(scores.values())) < 2:
        alike = f"All {trials} that have a score have the same score."
        return [], alike if len(scores) > 1 else "Too few trials to tell."
    values = {
        name: [math.nan if n in column.absent else column.values[n] for n in scores]
        for name, column in params.items()
    }
    found = importance(values, list(scores.values()))
    if not found.effects:
        verdict = f"Too few to tell: {trials} have a score, and at least {found.needs} are needed."
        return [], verdict
    overlaps = found.explained - sum(effect.share for effect in found.effects) > _OVERLAP
    if any(effect.is_clear for effect in found.effects):
        subject = "The parameters explain" if len(params) > 1 else "The parameter explains"
        verdict = f"{subject} {found.explained:.0%} of the ranking of {trials}."
    else:
        verdict = f"No parameter has a significant effect in {trials}."
    if overlaps:
        verdict += " Some parameters are correlated. Their shared effect is not counted in any bar."
    if (more := len(found.effects) - _MAX_EFFECTS) > 0:
        verdict += f" The {more} smallest effects are not shown."
    effects: list[rt.Effect] = [
        {"name": " × ".join(effect.names), "share": effect.share, "clear": effect.is_clear}
        for effect in found.effects[:_MAX_EFFECTS]
    ]
    return effects, verdict
