"""How the pool is divided among the sizes of job. All are pure functions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..clusters.schedulers.base import Job
from ..model import events as ev
from ..model.state import RunState
from .trial_sizes import Demand


class Allotment(NamedTuple):
    workers: Counter[str]  # that each size should have
    demand: Demand

    def room_for(self, size: str, pool: int) -> int:
        """Return how much of the pool the other sizes leave to this one."""
        return pool - self.workers.total() + self.workers[size]


def capacity(state: RunState, job: Job) -> int:
    return state.holders[job.id].workers if job.id in state.holders else state.per_job[job.size]


def allot(
    state: RunState,
    launch: ev.Launched,
    jobs: Iterable[Job],
    demand: Demand,
    pool: int,
    most: Mapping[str, int] | None = None,
) -> Allotment:
    """Running trials come first, then the jobs that the run has, since a new one must wait in the queue.

    So a size keeps its part for as long as it has trials. What is left is divided evenly.
    A budget pays for at `most` so many workers of a size.
    """
    workers, lacking = Counter[str](), demand.running + demand.queued
    unknown, free_slots = demand.unknown, float(launch.all_slots or math.inf)

    def give(size: str, count: int, *, may_draw: bool = False) -> int:
        nonlocal pool, unknown, free_slots
        slots = launch.sized(size).job_slots / state.per_job[size] if launch.all_slots else 0
        fitting = int(free_slots / slots) if slots else pool
        paid = most[size] - workers[size] if most and size in most else pool
        count = max(0, min(count, pool, fitting, paid, lacking[size] + unknown * may_draw))
        unknown -= max(0, count - lacking[size])
        lacking[size] = max(0, lacking[size] - count)
        workers[size] += count
        pool, free_slots = pool - count, free_slots - slots * count
        return count

    for size, count in demand.running.items():
        give(size, count)
    started, every = Counter[str](), Counter[str]()
    for job in jobs:
        every[job.size] += capacity(state, job)
        started[job.size] += capacity(state, job) * (job.id in state.holders)
    for size, count in [*started.items(), *every.items()]:
        give(size, count - workers[size], may_draw=size in demand.first_sizes)
    sizes = [size for size in ("", *launch.sizes) if lacking[size]]
    while sizes:
        part = math.ceil(pool / len(sizes))
        sizes = [s for s in sizes if give(s, math.ceil(part / state.per_job[s]) * state.per_job[s])]
    # Which sizes a search needs is known once a first job has drawn its trials.
    give("", int(not workers.total()) if launch.rules else pool, may_draw=True)
    return Allotment(+workers, demand)
