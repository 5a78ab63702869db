"""Whether a new driver carries on, which depends on what became of the one before."""

from __future__ import annotations

import time

from ..clusters.schedulers.base import JobState, Scheduler, look_up
from ..model import events as ev
from ..model.status import Status
from ..store import logs
from . import retries
from .pool import Pool
from .trial_queue import Ledger

MAX_DRIVERS_WITHOUT_PROGRESS = 5
_PAUSE_S = 3.0
_PATIENCE_S = 60.0  # for the scheduler to say how a job ended


def reason_to_end(ledger: Ledger, pool: Pool, scheduler: Scheduler) -> ev.RunEnded | None:
    state, launch = ledger.state, ledger.launch
    before, left = state.driver, state.driver_left
    if before is None or (left and not left.signaled):
        return None
    if state.drivers_without_progress >= MAX_DRIVERS_WITHOUT_PROGRESS:
        log = logs.last_lines(ledger.folder.job_log(launch.chapter, "driver", before.job_id))
        reason = (
            f"Its driver died {state.drivers_without_progress} times in a row with no progress. "
            f"Resume to try again.{f' The last one printed:{chr(10)}{log}' if log else ''}"
        )
        return ev.RunEnded(status=Status.ERROR, reason=reason)
    if before.job_id == pool.own_id:  # requeued
        return None
    fate = _fate(before.job_id, launch, pool, scheduler, must_know=left is not None)
    if fate is JobState.CANCELED:
        return retries.canceled_by_hand(before.job_id)
    if left and fate in (JobState.GONE, JobState.ENDING):
        # A cancel and a preemption send the same signal, and a crash sends none.
        reason = (
            f"Its driver (job {before.job_id}) was ended by signal SIGTERM, and nothing tells "
            "whether that was meant. Resume to go on."
        )
        return ev.RunEnded(status=Status.INTERRUPTED, reason=reason)
    return None


def _fate(
    job_id: str, launch: ev.Launched, pool: Pool, scheduler: Scheduler, *, must_know: bool
) -> JobState:
    waited_s = 0.0
    while True:
        if pool.look():
            fate = look_up(scheduler, pool.listing, job_id, launch.job_name()).state
            if fate is not JobState.ENDING or waited_s > _PATIENCE_S:
                return fate
            waited_s += _PAUSE_S
        elif not must_know:
            return JobState.GONE
        time.sleep(_PAUSE_S)  # a scheduler that cannot be reached ends nothing
