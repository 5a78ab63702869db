"""Trials compared after as many points of their curves, which is how pruning sees them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from .. import events as ev
from ..spec import Objective
from ..state import TrialState
from .endings import Ending, ending
from .losses import loss

Rungs = dict[int, list[ev.Judged]]  # by trial, in the order of their points


def add_rung(rungs: Rungs, judged: ev.Judged) -> None:
    """A trial that starts over, or goes back to a checkpoint, loses its later rungs."""
    earlier = [j for j in rungs.get(judged.trial, ()) if j.points < judged.points]
    rungs[judged.trial] = [*earlier, judged]


def rungs_of(events: Iterable[ev.Event]) -> Rungs:
    rungs: Rungs = {}
    for event in events:
        if isinstance(event, ev.Judged):
            add_rung(rungs, event)
    return rungs


def count_better(objective: Objective, score: float, others: Iterable[float]) -> int:
    return sum(loss(objective, other) < loss(objective, score) for other in others)


def median_if_ahead(objective: Objective, score: float, others: Collection[float]) -> float | None:
    """Return the median of the others, if it is better than this score."""
    import statistics  # here, as every worker imports the standings

    median = statistics.median(others)
    return median if count_better(objective, score, [median]) else None


def places(
    objective: Objective, trials: Sequence[TrialState], scores: Mapping[int, float], rungs: Rungs
) -> dict[int, float]:
    """Rank trials that ran for different lengths, comparing only scores after as many points.

    The first rung orders all the trials. Each later one, and at last the final result, reorders the
    trials that came so far among the places that they already hold. Equal trials share their places.
    """
    rounds: dict[int, dict[int, tuple[int, float]]] = {}
    for number in scores:
        for rung in rungs.get(number, ()):
            merit = math.inf if math.isnan(rung.score) else loss(objective, rung.score)
            rounds.setdefault(rung.points, {})[number] = 0, merit
    final = {n: (ending(trials[n]).tier, loss(objective, s)) for n, s in scores.items()}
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
