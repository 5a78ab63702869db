"""`keep_best` as the run goes: the journal gives a trial's files up, and only then are they deleted."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from ..model import thinned
from ..model.standings import Standings
from ..store import needs
from . import effects as fx
from .news import NewsDesk
from .steps import Step
from .trial_queue import TrialQueue

_TRIALS_A_SECOND = 200  # a decision looks at every trial, so a large run decides less often
_ASK_AGAIN_S = 15.0  # for what an evaluation needed


class Thinner:
    def __init__(self, step: Step, queue: TrialQueue, news: NewsDesk) -> None:
        self._step, self._queue, self._news = step, queue, news
        self._keep: int = queue.launch.options.get("keep_best") or 0
        self._left = set(queue.state.thinned)  # an earlier driver may not have deleted them
        self._decided_on, self._not_before, self._again_at = -1, step.now, math.inf
        self._is_busy = False
        self.is_finished = not self._keep

    def tend(self) -> None:
        now = self._step.now
        if self._keep and not self._is_busy and now >= self._not_before:
            if self._queue.records != self._decided_on or now >= self._again_at:
                self._is_busy = True
                self._step.ask(fx.ReadNeeds(), self._take_needs)

    def _take_needs(self, progress: Sequence[needs.Progress]) -> None:
        # A user may just have ranked the run anew, or have asked to continue a trial.
        self._news.after_next_look(partial(self._decide, progress))

    def finish(self) -> None:
        """Once the run's last results are in. A later trial may have added to a thinned one's files."""
        if not self.is_finished:
            self._left = set(self._queue.state.thinned)
            self._step.ask(fx.ReadNeeds(), partial(self._decide, is_last=True))

    def give_up(self) -> None:
        """The journal cannot be written, so nothing may be deleted."""
        self.is_finished = True

    def _decide(self, progress: Sequence[needs.Progress], *, is_last: bool = False) -> None:
        queue, state, now = self._queue, self._queue.state, self._step.now
        if queue.is_closed or self.is_finished:
            return
        due = thinned.due(Standings.recorded(state.spec_now(queue.spec), state), self._keep)
        spared = needs.among(progress, state, due)
        if taken := [number for number in due if number not in spared]:
            queue.record(thinned.record(state, taken, self._keep))
            queue.needs_sync = True
        self._decided_on, self._again_at = queue.records, now + _ASK_AGAIN_S if spared else math.inf
        self._not_before = now + len(state.trials) / _TRIALS_A_SECOND
        asked, self._left = self._left | set(taken), set()
        trials = {n: own for n, own in thinned.to_delete(state).items() if n in asked}
        if trials:
            results = needs.results_of(state, trials)
            self._step.ask(fx.Thin(trials, results), partial(self._take_left, is_last))
        else:
            self._take_left(is_last, set())

    def _take_left(self, is_last: bool, left: set[int]) -> None:
        self._left |= left
        self._is_busy, self.is_finished = False, self.is_finished or is_last
        if left:
            self._again_at = self._step.now + _ASK_AGAIN_S
