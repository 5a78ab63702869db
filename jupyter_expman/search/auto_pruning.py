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
_PATIENCE = 3  # times the doubt
_KEPT, _KEPT_IN_DOUBT = 0.3, 1.2  # of the trials at a rung: always, and times the doubt
_KEPT_AT_FIRST = 0.6  # while none has finished


def why_pruned(
    objective: Objective,
    rungs: Sequence[ev.Judged],
    finished: Sequence[Finished],
    others: Callable[[], list[float]],
    longest: int,
) -> str:
    """End the sentence that says why, or return nothing.

    `others` gives the best score so far of each other trial that has reached the last of the rungs.
    """
    points, leaders = rungs[-1].points, finished[:_LEADERS]
    whole = max((leader.points for leader in leaders), default=math.inf)
    if points < max(2, longest * _EARLIEST) or points > whole * _LATEST:
        return ""
    score = standings.best_of(objective, [rung.score for rung in rungs])
    said, kept, lead = f"its best so far, {score:.5g},", _KEPT_AT_FIRST, ""
    if finished:
        doubt = standings.doubt(objective, finished)
        kept = _KEPT + _KEPT_IN_DOUBT * doubt
        # It may be slower than the leaders: much in doubt and early on, little otherwise.
        allowed = points * (points / whole) ** (_PATIENCE * doubt)
        at = min(range(len(rungs)), key=lambda n: abs(math.log(rungs[n].points / allowed)))
        theirs = [leader.scores[at] for leader in leaders]
        if standings.count_better(objective, score, theirs) == len(theirs):
            who = f"{len(theirs)} best finished trials" if theirs[1:] else "only finished trial"
            had = ", ".join(f"{one:.5g}" for one in theirs)
            when = plural(rungs[at].points, "point")
            return f"{said} was worse than the {who} had after {when}: {had}."
        best = finished[0]
        if not standings.count_better(objective, score, best.scores[-1:]):
            return ""
        lead = f" So did the best finished one, trial {best.trial}, with {best.scores[-1]:.5g}."
    if points % 3:  # so the field is cut once for each doubling of the training
        return ""
    better = standings.count_better(objective, score, field := others())
    if better < kept * (len(field) + 1):
        return ""
    return f"{said} was behind at that point: {better} of {len(field)} others did better.{lead}"
