"""Keeps a search supplied with trials, and ends a run's sweep at its max_time."""

from __future__ import annotations

import math
import threading
import time
from concurrent.futures import Future

from ..model import events as ev
from ..model.errors import ExpmanError, suggest
from ..model.spec import Drawn
from ..model.state import TrialState
from ..model.status import LIVE, Status
from ..model.units import format_duration, plural
from ..search import bayes, sampling
from .ledger import Ledger

_MAX_BLIND_RESULTS = 3
_UNSEEN = "A trial finished, and neither logged nor returned the objective"
_LOOKED_AT = 1000  # trials around the running ones, for a sign of the objective


class Searcher:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._coming: Future[list[Drawn]] | None = None
        self._looked_at_s: float | None = None
        self._sees_objective = False
        self._lacking = bayes.lacking() if ledger.spec.strategy == "bayes" else ""

    def tend(self, idle: int) -> None:
        """Draw only for a worker that waits, so that each draw knows all the results so far."""
        ledger, state = self._ledger, self._ledger.state
        limit_s = ledger.launch.max_time_s
        if limit_s and not state.search_end and state.spent_s(time.time()) >= limit_s:
            self._end(
                f"It reached its max_time of {format_duration(limit_s)}, and began no trial after that."
            )
        if self._lacking and state.to_draw:
            self._end(self._lacking, is_fault=True)
        if not self._sees_objective and self._looked_at_s != state.spent_s():
            self._looked_at_s = state.spent_s()  # which moves with each attempt's start and end
            self._check_objective()
        if self._coming and self._coming.done():
            coming, self._coming = self._coming, None
            if state.to_draw:
                self._add(coming)
        elif not self._coming and state.to_draw and idle:
            self._coming = Future()
            tried = [self._tried(trial) for trial in state.trials]
            # A fit can take seconds, in which the workers must still be heard.
            threading.Thread(target=self._think, args=(self._coming, tried), daemon=True).start()

    def _tried(self, trial: TrialState) -> sampling.Tried:
        objective, end = self._ledger.spec.objective, trial.result
        score = objective.score(end.metrics, end.returned) if objective and end else None
        if score is None and trial.status in (Status.COMPLETE, Status.ERROR):
            score = math.nan
        elif score is None and objective and end and objective.metric in end.metrics:
            score = math.nan  # it was stopped at a NaN
        return sampling.Tried(trial.drawn, score, trial.status in LIVE)

    def _think(self, coming: Future[list[Drawn]], tried: list[sampling.Tried]) -> None:
        try:
            coming.set_result(sampling.suggest(self._ledger.spec, tried, 1))
        except Exception as error:
            coming.set_exception(error)

    def _add(self, coming: Future[list[Drawn]]) -> None:
        if error := coming.exception():
            said = error if isinstance(error, ExpmanError) else repr(error)
            self._end(f"The search could not draw another trial: {said}", is_fault=True)
        elif drawn := coming.result():
            self._ledger.record(ev.Suggested(first=len(self._ledger.state.trials), trials=drawn))
        else:
            self._end("The search has no untried combination left.")

    def _check_objective(self) -> None:
        """Warn at the first result that lacks it. A Bayesian search would only burn hours, and ends."""
        ledger, state = self._ledger, self._ledger.state
        if not (objective := ledger.spec.objective):
            return
        first = max(0, min(state.running, default=len(state.trials)) - _LOOKED_AT // 2)
        ends = [
            end
            for trial in state.trials[first : first + _LOOKED_AT]
            if (end := trial.result) and trial.attempts[-1].start.version == ledger.launch.version
        ]
        metric, whole = objective.metric, [end for end in ends if end.status is Status.COMPLETE]
        names = {name: None for end in ends for name in (*end.metrics, *end.returned)}
        if metric in names:
            self._sees_objective = True
        elif whole:
            have = f"{suggest(metric, names)} Found: {', '.join(names) or 'no metric'}."
            warning = f"{_UNSEEN} {metric!r}.{have}"
            # Where there is pruning, the judge has said so.
            if not ledger.spec.prune and not any(w.startswith(_UNSEEN) for w in state.warnings):
                ledger.record(ev.Warned(text=warning))
            is_blind = ledger.spec.strategy == "bayes" and len(whole) >= _MAX_BLIND_RESULTS
            if is_blind and state.to_draw:
                self._end(
                    f"The search ended, as {plural(len(whole), 'trial')} finished and none logged or returned "
                    f"its objective {metric!r}.{have} Submit it with the right name, or resume it with a function that logs it.",
                    is_fault=True,
                )

    def _end(self, reason: str, *, is_fault: bool = False) -> None:
        self._ledger.record(ev.SearchEnded(reason=reason, is_fault=is_fault))
