"""Which jobs a run should queue, and which it should take out of the queue. All are pure functions."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..clusters.schedulers.base import Job, JobState
from ..model import events as ev
from ..model.state import RunState
from .allotment import Allotment, capacity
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


def is_sleeper(job: Job) -> bool:
    """An evaluation's job that waits for the run which it follows."""
    return is_waiting(job) and job.after == ev.AFTER_RUN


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


def _workers_in(state: RunState, pool: list[Job]) -> Counter[str]:
    workers = Counter[str]()
    for job in pool:
        workers[job.size] += capacity(state, job)
    return workers


def missing(state: RunState, jobs: Jobs, wanted: Allotment) -> Counter[str]:
    """Return how many more jobs of each size it takes for those workers."""
    held, demand, lacking = _workers_in(state, pool := in_pool(jobs)), wanted.demand, Counter[str]()
    for size, count in wanted.workers.items():
        if demand.queued[size] or demand.to_draw(size):
            lacking[size] = jobs_for(count - held[size], state.per_job[size])
    if lacking.total() or pool or state.asked == "cancel":
        return +lacking
    return Counter([*demand.running][:1])  # a trial whose job is lost will soon be queued


def orders(launch: ev.Launched, jobs: Jobs, lacking: Counter[str]) -> Iterator[Submit]:
    """On this machine, a job is left out until the GPUs that it needs are free."""
    taken = {
        slot
        for job in in_pool(jobs)
        if job.slot is not None
        for slot in range(job.slot, job.slot + launch.sized(job.size).job_slots)
    }
    for size, count in lacking.items():
        width = launch.sized(size).job_slots
        starts = (
            range(0, launch.all_slots - width + 1, width) if launch.all_slots and width else None
        )
        free = (n for n in starts or itertools.count() if taken.isdisjoint(range(n, n + width)))
        if slots := list(itertools.islice(free, count)):
            taken |= {slot + offset for slot in slots for offset in range(width)}
            yield Submit("worker", slots, size=size)


def has_given_up(state: RunState, lacking: int) -> bool:
    """A large pool's jobs fail together, and so get one more round."""
    return state.failed_starts.get("worker", 0) >= MAX_FAILED_STARTS - 1 + max(1, lacking)


def _may_be_needed(state: RunState, job: Job, wanted: Allotment) -> bool:
    demand = wanted.demand
    may_be_drawn = state.to_draw and job.size in demand.first_sizes
    return bool(may_be_drawn or demand.running[job.size] or demand.queued[job.size])


def spare(state: RunState, jobs: Jobs, wanted: Allotment) -> list[str]:
    """Return the waiting jobs that are not needed, with the successors behind them."""
    left = dict(jobs)
    while True:
        held = _workers_in(state, pool := in_pool(left))
        surplus = [
            job
            for job in pool
            if job.state is JobState.PENDING
            and held[job.size] - state.per_job[job.size] >= wanted.workers[job.size]
        ]
        if not surplus:
            break
        del left[surplus[-1].id]
    for job in waiting(left) if state.unfinished else ():
        if not _may_be_needed(state, job, wanted):
            del left[job.id]
    return [job_id for job_id in jobs if job_id not in left]


def next_order(
    state: RunState, launch: ev.Launched, jobs: Jobs, wanted: Allotment, own_id: str, in_line: int
) -> Submit | None:
    """The pool comes first, then successors until that many wait in line, then a job for the driver."""
    lacking = missing(state, jobs, wanted)
    gave_up = has_given_up(state, lacking.total())
    if not gave_up and (order := next(orders(launch, jobs, lacking), None)):
        return order
    pool = [job for job in in_pool(jobs) if _may_be_needed(state, job, wanted)]
    running, queued = [job for job in pool if job.id in state.holders], longest_line(jobs)
    has_hope = running or (pool and not gave_up)
    if not has_hope or not state.unfinished or state.asked == "cancel":
        return None
    if len(queued) < in_line:
        # Also by a driver that is leaving: the next may be on a node that is already cut off.
        own = [job for job in running if job.id == own_id]
        before = [*(job for job in queued[-1:] if job.after), *own, *running, *pool][0]
        return Submit("worker", [before.slot or 0], before.id, before.size)
    lacks_driver_job = launch.has_driver_job and all(job.role != "driver" for job in jobs.values())
    if (
        running
        and lacks_driver_job
        and state.failed_starts.get("driver", 0) < _MAX_IDLE_DRIVER_JOBS
    ):
        return Submit("driver", [0])
    return None


def counting(state: RunState, launch: ev.Launched) -> dict[str, str]:
    """Return the jobs that the journal knows of, and has not seen end: their names, by id."""
    names = {
        job.job_id: launch.sized(job.size).job_name("worker" if job.workers else "driver")
        for job in state.holders.values()
    }
    names |= {
        job.job_id: launch.sized(job.size).job_name(job.role, after=job.after)
        for job in state.jobs.values()
    }
    return {job_id: name for job_id, name in names.items() if job_id not in state.ended_jobs}
