"""Whether a run goes on after its driver, or some of its jobs, have ended. All are pure functions.

Canceling some of a run's jobs by hand shrinks its pool. Canceling all that run, or a job that
the driver has to itself, cancels the run.
"""

from __future__ import annotations

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState, Scheduler
from ..model import events as ev
from ..model.state import RunState
from . import pool_size, run_endings

MAX_DRIVERS_WITHOUT_PROGRESS = 5
NEVER_FOR_S = 30.0  # a scheduler may give another reason at its next round

Before = tuple[ev.DriverStarted | None, ev.DriverLeft | None]


def must_ask_first(state: RunState, own_id: str) -> bool:
    """A job that was not working yet may have started only because the others were canceled."""
    if state.driver is None or own_id in state.holders or state.driver.job_id == own_id:
        return False
    return bool(state.holders) or state.driver_left is None or state.driver_left.signaled


def awaits_fate(state: RunState, jobs: list[Job], own_id: str) -> bool:
    held = {job.state for job in jobs if job.id in state.holders and job.id != own_id}
    return JobState.ENDING in held and JobState.RUNNING not in held


def canceled_by_hand(state: RunState, jobs: list[Job]) -> Job | None:
    """Return a job whose cancel was that of the whole run."""
    jobs = [job for job in jobs if job.id not in state.ended_jobs]
    canceled = [job for job in jobs if job.state is JobState.CANCELED]
    if drivers := [job for job in canceled if job.role == "driver"]:
        return drivers[0]
    if held := [job for job in jobs if job.id in state.holders and job.role == "worker"]:
        goes_on = any(job.state is JobState.RUNNING for job in held)
    else:  # none has started. A successor does not count while the job before it does.
        before = {job.id: job for job in jobs if job.live or job in canceled}
        behind = {job.id for job in jobs if pool_size.was_blocked(job, before)}
        held = [job for job in jobs if job.role == "worker" and job.id not in behind]
        goes_on = any(job.live for job in held)
    return None if goes_on else next((job for job in canceled if job in held), None)


def never_starts(scheduler: Scheduler, jobs: list[Job]) -> ev.RunEnded | None:
    """Return how the run ends if all of its pool waits for what will never come."""
    pool = pool_size.in_pool({job.id: job for job in jobs if job.live})
    if pool and all(scheduler.why_never(job.why_pending) for job in pool):
        return run_endings.never_starts(
            pool[0].why_pending, scheduler.why_never(pool[0].why_pending)
        )
    return None


def reason_to_end(
    state: RunState, launch: ev.Launched, jobs: list[Job], before: Before
) -> ev.RunEnded | None:
    """`before` is the last driver, with how it left, until the next has looked at the jobs once."""
    if job := canceled_by_hand(state, jobs):
        return run_endings.canceled_by_hand(job)
    driver, left = before
    if (
        not (driver and left and left.signaled and schedulers.of(launch).has_queue)
        or left.preempted
    ):
        return None
    is_unknown = any(job.id == driver.job_id and job.state is JobState.GONE for job in jobs)
    others_run = any(job.id in state.holders and job.state is JobState.RUNNING for job in jobs)
    is_drivers_own = any(job.id == driver.job_id and job.role == "driver" for job in jobs)
    if is_unknown and (is_drivers_own or not others_run):
        return run_endings.driver_terminated(driver.job_id)
    return None
