"""Whether a new driver carries on, which depends on what became of the one before."""

from __future__ import annotations

import time

from ..clusters.schedulers.base import JobControl, JobState, look_up
from ..model import events as ev
from ..store import logs
from . import run_endings
from .pool import Pool
from .trial_queue import TrialQueue

MAX_DRIVERS_WITHOUT_PROGRESS = 5
_PAUSE_S = 3.0
_PATIENCE_S = 60.0  # for the scheduler to say how a job ended


def reason_to_end(queue: TrialQueue, pool: Pool, scheduler: JobControl) -> ev.RunEnded | None:
    state, launch = queue.state, queue.launch
    before, left = state.driver, state.driver_left
    if before is None or (left and not left.signaled):
        return None
    if state.drivers_without_progress >= MAX_DRIVERS_WITHOUT_PROGRESS:
        log = logs.last_lines(queue.folder.job_log(launch.chapter, "driver", before.job_id))
        return run_endings.drivers_keep_dying(state.drivers_without_progress, log)
    if before.job_id == pool.own_id:  # requeued
        return None
    fate = _fate(before.job_id, launch, pool, scheduler, must_know=left is not None)
    if fate is JobState.CANCELED:
        return run_endings.canceled_by_hand(before.job_id)
    if left and fate in (JobState.GONE, JobState.ENDING):
        return run_endings.driver_terminated(before.job_id)
    return None


def _fate(
    job_id: str, launch: ev.Launched, pool: Pool, scheduler: JobControl, *, must_know: bool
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
