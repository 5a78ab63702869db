"""Refreshes a run again and again, until something holds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from ..clusters import schedulers
from ..store.run_folder import RunFolder, Snapshot
from .refresh import refresh

_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0


def wait_for_end(
    run: RunFolder,
    timeout_s: float | None = None,
    show: Callable[[Snapshot], object] = lambda _: None,
) -> Snapshot:
    def has_ended(snapshot: Snapshot) -> bool:
        show(snapshot)
        return not snapshot.state.live

    return wait_until(run, has_ended, timeout_s)


def wait_until(
    run: RunFolder,
    done: Callable[[Snapshot], bool],
    timeout_s: float | None = None,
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
            ask_due = now + min(schedulers.of(launch).poll_s, 1 + (now - started) / 4)
        pause_s = min(_SHORTEST_PAUSE_S + (now - started) / 30, _LONGEST_PAUSE_S)
        time.sleep(min(pause_s, give_up - now))
