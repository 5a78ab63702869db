"""How much longer a trial may take. A pruned trial says little of that, so whole trials decide."""

from __future__ import annotations

from collections import defaultdict, deque

from ..model import events as ev
from ..model.state import TrialState
from ..model.status import Status

_RECENT = 50  # trials
_HEADROOM = 1.1
_LEAST_LEFT = 0.1  # of its time so far, for a trial that is overdue


class TrialLengths:
    def __init__(self, launch: ev.Launched) -> None:
        self._timeout_s = launch.trial_timeout_s
        self._whole: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))  # by size
        self._longest: dict[str, float] = {}
        self._furthest_s = 0.0  # that any trial has come

    def note(self, trial: TrialState) -> None:
        """Call it when one of the trial's attempts has ended."""
        if (last := trial.current) and last.end:
            seconds, size = trial.worked_s(last.end.time), last.start.size
            self._furthest_s = max(self._furthest_s, seconds)
            if trial.status is Status.COMPLETE:
                self._whole[size].append(seconds)
                self._longest[size] = max(self._whole[size])

    def whole_s(self, size: str, like: TrialState | None = None) -> float:
        """Return what to allow for a trial, which repeats the one that it is `like`. At first that is 0."""
        if like and like.status is Status.COMPLETE and like.result:
            return _HEADROOM * like.worked_s(like.result.time)
        seconds = self._longest.get(size, max(self._longest.values(), default=self._furthest_s))
        return _HEADROOM * min(seconds, self._timeout_s or seconds)

    def left_s(self, trial: TrialState, size: str, now: float, like: TrialState | None) -> float:
        last = trial.current
        is_lost = last and last.end and not (last.end.checkpoint or last.end.saved_at)
        done_s = 0.0 if is_lost else trial.worked_s(now)
        return max(self.whole_s(size, like) - done_s, _LEAST_LEFT * done_s)
