"""Has a trial judged by a curve that its own process does not log: a printed one, or a child's."""

from __future__ import annotations

import time
from collections import deque

from ..link.messages import Start
from ..model.spec import Objective
from ..search.pruning import next_rung
from ..store.layout import Layout
from ..trial.pruning import ANSWER_S

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 5.0


class CurveWatch:
    """The trial does not wait for the answers, so several rungs can be due at once."""

    def __init__(self, folder: Layout, rule: str, objective: Objective, order: Start) -> None:
        self._folder, self._rule, self._objective, self._order = folder, rule, objective, order
        self._due: deque[list[float]] = deque()  # points, score, step
        self._started = self._asked_at = time.monotonic()
        self._look_at = self._started + _SHORTEST_PAUSE_S
        self.points, self.step = 0, 0

    @property
    def rung(self) -> list[float] | None:
        """While no driver answers, the trial goes on, and can end."""
        is_fresh = time.monotonic() < self._asked_at + ANSWER_S
        return self._due[0] if self._due and is_fresh else None

    def judged(self, points: int, is_pruned: bool) -> None:
        self._asked_at = time.monotonic()
        while self._due and (is_pruned or self._due[0][0] <= points):
            self._due.popleft()

    def look(self, *, now: bool = False) -> None:
        if not now and time.monotonic() < self._look_at:
            return
        import numpy as np

        from ..metrics.reader import read_history

        began, metric = time.monotonic(), self._objective.metric
        history = read_history(self._folder, self._order.trial, self._order.attempt, {metric})
        if series := history.series.get(metric):
            extreme = {"min": np.fmin, "max": np.fmax}.get(self._objective.statistic)
            scores = extreme.accumulate(series.value) if extreme else series.value
            rung = min(self.points, len(scores))
            while (rung := next_rung(self._rule, rung)) <= len(scores):
                self._due.append([rung, float(scores[rung - 1]), int(series.step[rung - 1])])
                self._asked_at = began
            self.points, self.step = len(scores), int(series.step[-1])
        # A long file takes a while to read, and each look is a load on the file server.
        pause_s = min(max(_SHORTEST_PAUSE_S, (began - self._started) / 50), _LONGEST_PAUSE_S)
        self._look_at = began + max(pause_s, 20 * (time.monotonic() - began) if series else 0)
