"""Which jobs a run should queue, and which it should take out of the queue. All are pure functions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace

from ..clusters.schedulers.base import Job, JobState
from ..model import events as ev
from ..model.state import RunState
from .effects import Submit

SUCCESSORS = 2  # so that one is queued behind the other from before that starts
_MOST_SUCCESSORS = 6
MAX_FAILED_STARTS = 4  # in a row, if one job is missing
_MAX_IDLE_DRIVER_JOBS = 2

Jobs = Mapping[str, Job]  # those that count, by id


def jobs_for(workers: int, per_job: int) -> int:
    return max(0, math.ceil(workers / per_job))


def successors(state: RunState) -> int:
    """Where jobs have been lost, more will be, and some before they could queue another."""
    return min(SUCCESSORS + len(state.lost_jobs), _MOST_SUCCESSORS)


def is_blocked(job: Job, jobs: Jobs) -> bool:
    """A successor joins the pool once the job before it no longer counts."""
    if job.after == ev.AFTER_ALL:
        return job.state is JobState.PENDING and any(
            j.role == "worker" and not j.after for j in jobs.values()
        )
    return job.state is JobState.PENDING and job.after in jobs


def was_blocked(over: Job, jobs: Jobs) -> bool:
    return is_blocked(replace(over, state=JobState.PENDING), jobs)


def is_waiting(job: Job) -> bool:
    return job.state is JobState.PENDING and job.role == "worker"


def waiting(jobs: Jobs) -> list[Job]:
    return [job for job in jobs.values() if is_waiting(job)]


def longest_line(jobs: Jobs) -> list[Job]:
    """Return the most jobs that wait one behind the other. Those that start together can die together."""
    queued = {job.id: job for job in waiting(jobs)}

    def up_to(job: Job) -> list[Job]:
        return [*up_to(queued[job.after]), job] if job.after in queued else [job]

    return max(
        map(up_to, queued.values()), key=lambda line: (len(line), bool(line[0].after)), default=[]
    )


def in_pool(jobs: Jobs) -> list[Job]:
    return [job for job in jobs.values() if job.role == "worker" and not is_blocked(job, jobs)]


def _capacity(state: RunState, job: Job) -> int:
    return state.holders[job.id].workers if job.id in state.holders else state.per_job


def missing(state: RunState, jobs: Jobs, wanted: int) -> int:
    """Return how many more jobs it takes for that many workers."""
    if not state.queued and not state.to_draw:  # a trial whose job is lost will soon be queued
        return int(bool(state.running) and not in_pool(jobs) and state.asked != "cancel")
    return jobs_for(wanted - sum(_capacity(state, job) for job in in_pool(jobs)), state.per_job)


def has_given_up(state: RunState, lacking: int) -> bool:
    """A large pool's jobs fail together, and so get one more round."""
    return state.failed_starts.get("worker", 0) >= MAX_FAILED_STARTS - 1 + max(1, lacking)


def spare(state: RunState, jobs: Jobs, wanted: int) -> list[str]:
    """Return the waiting jobs that are not needed, with the successors behind them."""
    left, found = dict(jobs), []
    while unblocked := [job for job in in_pool(left) if job.state is JobState.PENDING]:
        if sum(_capacity(state, job) for job in in_pool(left)) - state.per_job < wanted:
            break
        found.append(left.pop(unblocked[-1].id).id)
    return found


def next_order(
    state: RunState, launch: ev.Launched, jobs: Jobs, wanted: int, own_id: str, in_line: int
) -> Submit | None:
    """The pool comes first, then successors until that many wait in line, then a job for the driver."""
    pool, lacking = in_pool(jobs), missing(state, jobs, wanted)
    if lacking and not has_given_up(state, lacking):
        return Submit("worker", free_slots(pool, lacking))
    running, queued = [job for job in pool if job.id in state.holders], longest_line(jobs)
    has_hope = running or (pool and not has_given_up(state, lacking))
    if not has_hope or not state.unfinished or state.asked == "cancel":
        return None
    if len(queued) < in_line:
        # Also by a driver that is leaving: the next may be on a node that is already cut off.
        own = [job for job in running if job.id == own_id]
        before = [*(job for job in queued[-1:] if job.after), *own, *running, *pool][0]
        return Submit("worker", [before.slot or 0], before.id)
    lacks_driver_job = launch.has_driver_job and all(job.role != "driver" for job in jobs.values())
    if (
        running
        and lacks_driver_job
        and state.failed_starts.get("driver", 0) < _MAX_IDLE_DRIVER_JOBS
    ):
        return Submit("driver", [0])
    return None


def free_slots(pool: list[Job], count: int) -> list[int]:
    taken = {job.slot for job in pool}
    return list(itertools.islice((n for n in itertools.count() if n not in taken), count))


def counting(state: RunState, launch: ev.Launched) -> dict[str, str]:
    """Return the jobs that the journal knows of, and has not seen end: their names, by id."""
    names = {
        job.job_id: launch.job_name("worker" if job.workers else "driver")
        for job in state.holders.values()
    }
    names |= {job.job_id: launch.job_name(job.role, after=job.after) for job in state.jobs.values()}
    return {job_id: name for job_id, name in names.items() if job_id not in state.ended_jobs}
