"""Trials compared after as many points of their curves, which is how pruning sees them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

from .. import events as ev
from ..spec import Objective
from ..state import RunState
from .endings import Ending, ending
from .losses import loss


def count_better(objective: Objective, score: float, others: Iterable[float]) -> int:
    return sum(loss(objective, other) < loss(objective, score) for other in others)


def median_if_ahead(objective: Objective, score: float, others: Collection[float]) -> float | None:
    """Return the median of the others, if it is better than this score."""
    import statistics  # here, as every worker imports the standings

    median = statistics.median(others)
    return median if count_better(objective, score, [median]) else None


def places(
    objective: Objective, state: RunState, scores: Mapping[int, float], events: Iterable[ev.Event]
) -> dict[int, float]:
    """Rank trials that ran for different lengths, comparing only scores after as many points.

    The first rung orders all the trials. Each later one, and at last the final result, reorders the
    trials that came so far among the places that they already hold. Equal trials share their places.
    """
    rungs: dict[int, dict[int, float]] = {}  # by trial, then by points
    for event in events:
        if isinstance(event, ev.Judged) and event.trial in scores:
            earlier = {p: s for p, s in rungs.get(event.trial, {}).items() if p < event.points}
            rungs[event.trial] = {**earlier, event.points: event.score}
    rounds: dict[int, dict[int, tuple[int, float]]] = {}
    for number, own in rungs.items():
        for points, score in own.items():
            merit = math.inf if math.isnan(score) else loss(objective, score)
            rounds.setdefault(points, {})[number] = 0, merit
    final = {n: (ending(state.trials[n]).tier, loss(objective, s)) for n, s in scores.items()}
    found: dict[int, float] = {}

    def reorder(merits: Mapping[int, tuple[int, float]], held: Iterable[float]) -> None:
        tied: dict[tuple[int, float], list[float]] = {}
        for merit, place in zip(sorted(merits.values()), sorted(held), strict=True):
            tied.setdefault(merit, []).append(place)
        means = {merit: sum(own) / len(own) for merit, own in tied.items()}
        found.update((number, means[merit]) for number, merit in merits.items())

    reorder(final, range(len(final)))
    if rounds:
        ended = {number: merit for number, merit in final.items() if merit[0] < Ending.PRUNED.tier}
        for merits in (*(rounds[points] for points in sorted(rounds)), ended):
            reorder(merits, [found[number] for number in merits])
    return found
