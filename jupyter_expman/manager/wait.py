"""Refreshes a run again and again, until something holds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from ..clusters.schedulers import SCHEDULERS
from ..store.run_folder import RunFolder, Snapshot
from .refresh import refresh

_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0


def wait_until(
    run: RunFolder, done: Callable[[Snapshot], bool], timeout_s: float | None = None
) -> Snapshot:
    """Return the first snapshot that is `done`, or the last one before the time is up."""
    started = time.monotonic()
    give_up = math.inf if timeout_s is None else started + timeout_s
    ask_due = started
    while True:
        ask = time.monotonic() >= ask_due
        snapshot = refresh(run, ask_scheduler=ask)
        now = time.monotonic()
        if done(snapshot) or now >= give_up:
            return snapshot
        # Both pauses grow with the time waited: a short run returns at once, a long one costs little.
        if ask and (launch := snapshot.state.launch):
            ask_due = now + min(SCHEDULERS[launch.scheduler].poll_s, 1 + (now - started) / 4)
        time.sleep(min(_SHORTEST_PAUSE_S + (now - started) / 30, _LONGEST_PAUSE_S, give_up - now))
