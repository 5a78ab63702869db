"""`prune="auto"`, which is as strict as the run's finished curves show that it may be.

Its numbers were tuned on half of the tasks of `benchmarks.replay`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..model import events as ev
from ..model import standings
from ..model.spec import Objective
from ..model.standings import Finished
from ..model.units import plural

MOST_FINISHED = 6  # the best ones, as only their kind of curve is worth waiting for
_LEADERS = 3
_EARLIEST = 1 / 50  # of a whole curve
_LATEST = 0.6  # of the leaders' curves. A trial that came so far may well win.
_PATIENCE = 2  # times the doubt
_KEPT, _KEPT_IN_DOUBT = 0.45, 0.6  # of the trials at a rung: always, and times the doubt
_HEAD_START = 4  # times the training of those that overtake a trial
_OVERTAKERS = 2

Field = Callable[[ev.Judged], list[float]]  # the best so far of the others that reached a rung


def why_pruned(
    objective: Objective,
    rungs: Sequence[ev.Judged],
    finished: Sequence[Finished],
    field: Field,
    longest: int,
) -> str:
    """End the sentence that says why, or return nothing. `finished` has the best first."""
    points, leaders = rungs[-1].points, finished[:_LEADERS]
    whole = max((leader.points for leader in leaders), default=math.inf)
    if points < max(2, longest * _EARLIEST) or points > whole * _LATEST:
        return ""
    scores = [rung.score for rung in rungs]
    if finished and not standings.is_left_behind(objective, scores, finished[0]):
        return ""
    score = standings.best_of(objective, scores)
    doubt = standings.doubt(objective, finished) if finished else 0
    pace = (points / whole) ** (_PATIENCE * doubt)
    why = _too_slow(objective, score, rungs, leaders, pace)
    if not why and len(finished) < MOST_FINISHED:
        why = _overtaken(objective, score, rungs, field)
    if not why and points % 3 == 0:  # once for each doubling of the training
        why = _outranked(objective, score, field(rungs[-1]), _KEPT + _KEPT_IN_DOUBT * doubt)
    return why and f"its best so far, {score:.5g}, {why}."


def _too_slow(
    objective: Objective,
    score: float,
    rungs: Sequence[ev.Judged],
    leaders: Sequence[Finished],
    pace: float,
) -> str:
    """A trial may learn more slowly than the leaders did, down to this share of their speed."""
    due = rungs[-1].points * pace
    at = min(range(len(rungs)), key=lambda n: abs(math.log(rungs[n].points / due)))
    theirs = [leader.scores[at] for leader in leaders]
    if not theirs or standings.count_better(objective, score, theirs) < len(theirs):
        return ""
    who = f"{len(theirs)} best finished trials" if theirs[1:] else "only finished trial"
    had = ", ".join(f"{one:.5g}" for one in theirs)
    return f"was worse than the {who} had after {plural(rungs[at].points, 'point')}: {had}"


def _overtaken(objective: Objective, score: float, rungs: Sequence[ev.Judged], field: Field) -> str:
    """The first trials have few before them to be compared with, but later ones may pass them."""
    early = [rung for rung in rungs if rung.points * _HEAD_START <= rungs[-1].points]
    better = standings.count_better(objective, score, field(early[-1])) if early else 0
    if better < _OVERTAKERS:
        return ""
    return f"was worse than {better} others had after only {plural(early[-1].points, 'point')}"


def _outranked(objective: Objective, score: float, others: list[float], kept: float) -> str:
    better = standings.count_better(objective, score, others)
    if better < kept * (len(others) + 1):
        return ""
    return f"was behind at that point: {better} of {len(others)} others did better"
