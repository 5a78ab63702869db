"""The trial's side of pruning: at each rung it has its score judged, and waits for the answer."""

from __future__ import annotations

import math
import os
import signal
import threading
import time

from ..link.messages import Start
from ..model.manifest import Manifest
from ..model.spec import Objective
from ..search import pruning
from ..store.layout import Layout
from .stop_flags import Flags, Stop

ANSWER_S = 10.0
_PATIENCE = 3  # times the points at which it was pruned, for a function that has yet to look


class Pruned(BaseException):
    """Not an Exception, which the function might swallow."""


class Pruner:
    def __init__(
        self,
        folder: Layout,
        rule: str,
        objective: Objective,
        manifest: Manifest,
        order: Start,
        flags: Flags,
    ) -> None:
        self.metric = objective.metric
        self._pick = {"min": min, "max": max}.get(objective.statistic)
        self._folder, self._rule, self._order, self._flags = folder, rule, order, flags
        self._pid, self._worker = os.getpid(), os.getppid()
        self._score, self._rung, self._pruned_at = math.nan, 0, 0
        self._may_look = any(map(may_look, manifest.texts))

    def start_over(self) -> None:
        """The points so far were another curve's."""
        self._score, self._rung = math.nan, 0
        self._flags.points = self._flags.rung = self._flags.judged = 0

    def logged(self, value: float, step: int) -> None:
        flags = self._flags
        if os.getpid() != self._pid or (not flags.is_judged_inside and not is_main_thread()):
            return  # the worker judges it, and can end it
        values = self._so_far() if not self._rung and self._order.attempt > 1 else []
        values = values or [value]
        flags.is_judged_inside, flags.step = True, step
        flags.points += len(values)
        numbers = [number for number in (self._score, *values) if not math.isnan(number)]
        self._score = self._pick(numbers, default=math.nan) if self._pick else value
        self._rung = self._rung or pruning.next_rung(self._rule, flags.points - 1)
        if flags.points >= self._rung and not flags.stop:
            self._ask()
        if flags.stop == Stop.PRUNED and not flags.reads:
            self._pruned_at = self._pruned_at or flags.points
            if not self._may_look or flags.points >= _PATIENCE * self._pruned_at:
                flags.stop_seen = Stop.PRUNED  # should the function swallow it, and return
                raise Pruned

    def _so_far(self) -> list[float]:
        """Return the whole curve, which this attempt may have taken up from a checkpoint."""
        from ..metrics.reader import read_history

        history = read_history(self._folder, self._order.trial, self._order.attempt, {self.metric})
        return history.series[self.metric].value.tolist() if history.series else []

    def _ask(self) -> None:
        flags = self._flags
        flags.score, flags.rung = self._score, flags.points
        self._rung = pruning.next_rung(self._rule, flags.points)
        os.kill(self._worker, signal.SIGCHLD)  # which only wakes it
        give_up = time.monotonic() + ANSWER_S
        while flags.judged < flags.rung and time.monotonic() < give_up:
            time.sleep(0.001)


def may_look(source: str) -> bool:
    """A hint that this code will look whether it should stop, though it has not done so yet."""
    return "should_stop" in source or "stop_reason" in source


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
