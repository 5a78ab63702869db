"""Refreshes a run again and again, until something holds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from ..clusters.schedulers import SCHEDULERS, local
from ..model.state import RunState
from ..store.run_folder import RunFolder, Snapshot
from .refresh import refresh

_SHORTEST_PAUSE_S = 0.02
_PAUSE_WHILE_WATCHING_S = 0.2  # a local driver, whose end cuts the pause short
_LONGEST_PAUSE_S = 1.0


def wait_for_end(
    run: RunFolder,
    timeout_s: float | None = None,
    show: Callable[[Snapshot], object] = lambda _: None,
) -> Snapshot:
    def has_ended(snapshot: Snapshot) -> bool:
        show(snapshot)
        return not snapshot.state.live

    return wait_until(run, has_ended, timeout_s, only_end_is_urgent=True)


def wait_until(
    run: RunFolder,
    done: Callable[[Snapshot], bool],
    timeout_s: float | None = None,
    *,
    only_end_is_urgent: bool = False,
) -> Snapshot:
    """Return the first snapshot that is `done`, or the last one before the time is up."""
    started = time.monotonic()
    give_up = math.inf if timeout_s is None else started + timeout_s
    ask_due, was_watched = started, False
    while True:
        ask = time.monotonic() >= ask_due
        snapshot = refresh(run, ask_scheduler=ask)
        now = time.monotonic()
        if done(snapshot) or now >= give_up:
            return snapshot
        # Both pauses grow with the time waited: a short run returns at once, a long one costs little.
        if ask and (launch := snapshot.state.launch):
            ask_due = now + min(SCHEDULERS[launch.scheduler].poll_s, 1 + (now - started) / 4)
        pause_s = min(_SHORTEST_PAUSE_S + (now - started) / 30, _LONGEST_PAUSE_S)
        driver = _driver_here(snapshot.state) if only_end_is_urgent else None
        longer_s = min(max(pause_s, _PAUSE_WHILE_WATCHING_S), give_up - now)
        is_watched = driver is not None and local.watch_for_end(driver, longer_s)
        if not is_watched and not was_watched:  # else it has ended during the refresh
            time.sleep(min(pause_s, give_up - now))
        was_watched = is_watched


def _driver_here(state: RunState) -> str | None:
    if not state.launch or not state.launch.is_here:
        return None
    return state.driver.job_id if state.driver else next((job.job_id for job in state.jobs), None)
