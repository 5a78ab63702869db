"""Refreshes a run again and again, until something holds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress

from ...clusters import schedulers
from ...model.errors import ExpmanError, is_disk_full
from ...store.job_folder import HEARTBEAT_EVERY_S, Contact
from ...store.run_folder import RunFolder, Snapshot
from .. import guards
from .refresh import refresh

_PAUSE_PER_TRIAL_S = 1.2  # between two looks at all the running trials' files
_FULL_DISK_S = 10.0


class _Pulse:
    """While a run's driver beats and its trials run, the scheduler has nothing to add."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._last: Contact | None = None
        self._changed_at = -math.inf

    def beats(self) -> bool:
        state = self._run.snapshot().state
        if not (state.running and state.launch and schedulers.of(state.launch).has_queue):
            return False
        with suppress(ExpmanError, OSError):  # the refresh meets it too, and reports it
            contact = guards.folder_of(self._run, state.launch).contact(state.launch.chapter)[1]
            if contact != self._last:
                self._last, self._changed_at = contact, time.monotonic()
            is_fresh = time.monotonic() < self._changed_at + 1.5 * HEARTBEAT_EVERY_S
            return is_fresh and contact is not None and bool(contact.address)
        return False


def _patient_refresh(run: RunFolder, *, ask_scheduler: bool, only_ended: bool) -> Snapshot:
    """An output that is too large fills the disk only until its trial has failed and removed it."""
    give_up = time.monotonic() + _FULL_DISK_S
    while True:
        try:
            return refresh(run, ask_scheduler=ask_scheduler, only_ended=only_ended, is_poll=True)
        except ExpmanError as error:
            is_full = isinstance(error.__cause__, OSError) and is_disk_full(error.__cause__)
            if not is_full or time.monotonic() > give_up:
                raise
        time.sleep(0.5)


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
    ask_due, curves_at, pulse = started, started, _Pulse(run)
    pool = run.recorded().pool
    while True:
        now = time.monotonic()
        curves_due = curves_at + _PAUSE_PER_TRIAL_S * (pool - 1)
        is_ask_due, is_whole = now >= ask_due, now >= min(curves_due, give_up)
        snapshot = _patient_refresh(
            run, ask_scheduler=is_ask_due and not pulse.beats(), only_ended=not is_whole
        )
        now, launch = time.monotonic(), snapshot.state.launch
        if done(snapshot) or (now >= give_up and is_whole) or not launch:
            is_behind = snapshot.refreshed.open_attempts and not is_whole
            return refresh(run, ask_scheduler=False) if is_behind else snapshot
        # The pauses grow with the time waited: a short run returns at once, a long one costs little.
        scheduler, waited_s = schedulers.of(launch), now - started
        if is_ask_due:
            ask_due = now + min(scheduler.poll_s, 1 + waited_s / 2)
        curves_at, pool = now if is_whole else curves_at, snapshot.state.pool
        if scheduler.has_queue:
            pause_s = min(0.3 + waited_s / 8, 4.0)
        else:
            pause_s = min(0.02 + waited_s / 30, 1.0)
        time.sleep(max(0, min(pause_s, give_up - now)))
