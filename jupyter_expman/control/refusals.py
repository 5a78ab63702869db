"""When a driver asks again, after the scheduler has refused a job."""

from __future__ import annotations

import math

from ..clusters.schedulers.base import Scheduler, SchedulerError
from ..model import events as ev

CANNOT_SUBMIT = "cannot-submit"  # the code of a warning

_RETRY_REFUSED_S = 60.0
_RETRY_FORBIDDEN_S = 600.0


class Refusals:
    def __init__(self, scheduler: Scheduler, launch: ev.Launched) -> None:
        self._scheduler, self._launch = scheduler, launch
        self.last, self._count = "", 0  # in a row
        self.submit_due = self._refused_at = self._extra_due = -math.inf

    def has_room(self, now: float) -> bool:
        """Under a limit on submissions, a second successor would take a place that the pool needs."""
        return now >= self._extra_due

    def note(self, error: SchedulerError, now: float, *, is_extra: bool) -> bool:
        """Return whether the user should be told. `is_extra` is a successor while another job waits."""
        scheduler = self._scheduler
        is_unreachable = scheduler.is_unreachable(error)
        if is_at_limit := not is_unreachable and scheduler.is_at_limit(str(error)):
            self._extra_due = now + _RETRY_FORBIDDEN_S
            if is_extra:
                return False
        self.last, self._count, self._refused_at = str(error), self._count + 1, now
        pause_s = min(scheduler.tick_s * 2 ** min(self._count, 20), _RETRY_REFUSED_S)
        is_foreseen = "successors" in self._launch.profile
        if is_at_limit:
            pause_s = max(pause_s, scheduler.poll_s / 2)
        elif is_foreseen and not is_unreachable:
            pause_s = _RETRY_FORBIDDEN_S
        self.submit_due = now + pause_s
        return not (is_unreachable or is_at_limit or is_foreseen)

    def note_accepted(self) -> None:
        self.last, self._count = "", 0

    def note_room(self, now: float) -> None:
        """Some of the run's jobs have left the queue."""
        if self._scheduler.is_at_limit(self.last):
            self.submit_due = now

    def try_again_soon(self) -> bool:
        if is_at_limit := self._scheduler.is_at_limit(self.last):
            soon = self._refused_at + 1.5 * self._scheduler.tick_s
            self.submit_due = min(self.submit_due, soon)
        return is_at_limit
