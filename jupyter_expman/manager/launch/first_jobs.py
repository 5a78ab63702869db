"""The jobs that a launch begins with: queues them, and says what they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...clusters import places, schedulers
from ...clusters.schedulers.base import SchedulerError
from ...control import pool_size
from ...control.allotment import allot
from ...control.effects import Submit
from ...control.pool_size import SUCCESSORS, Jobs, jobs_for
from ...control.trial_sizes import TrialSizes
from ...log import logged
from ...model import events as ev
from ...model.spec import RunSpec
from ...model.state import RunState
from ...model.units import format_duration, plural
from ...store.job_folder import JobFolder
from ...store.run_folder import RunFolder
from .. import guards


def count(launch: ev.Launched, trials: int) -> int:
    """Of a launch whose jobs all have one size."""
    return max(1, jobs_for(min(launch.pool, trials), launch.per_job))


def missing(
    spec: RunSpec, state: RunState, launch: ev.Launched, jobs: Jobs, pool: int
) -> list[Submit]:
    """Return what a driver would queue for that pool, besides these jobs."""
    demand = TrialSizes(spec, launch).demand(state)
    wanted = allot(state, launch, pool_size.in_pool(jobs), demand, pool)
    lacking = pool_size.missing(state, jobs, wanted) or Counter([""] * (not jobs))
    return list(pool_size.orders(launch, jobs, lacking))


def sleepers(launch: ev.Launched, behind: Sequence[str], trials: int) -> Submit:
    """Of an evaluation that begins by waiting for these jobs. One will do, if it can queue others."""
    jobs = count(launch, trials) if "successors" in launch.profile else 1
    return Submit("worker", list(range(jobs)), ev.after_run(behind))


def successors(launch: ev.Launched) -> int:
    """Without the profile's key there are two, and each driver queues the next."""
    if schedulers.is_single(launch) or not schedulers.of(launch).has_queue:
        return 0
    return int(launch.profile.get("successors", SUCCESSORS))


def queue(
    run: RunFolder, folder: JobFolder, launch: ev.Launched, orders: list[Submit], behind: int
) -> None:
    """Raise only if no job of the pool was queued. Those that run will queue the rest."""

    def add(order: Submit) -> list[str]:
        ids, role, after, size = (
            submit(run, folder, launch, order),
            order.role,
            order.after,
            order.size,
        )
        events = (ev.JobSubmitted(job_id=i, role=role, after=after, size=size) for i in ids)
        run.extend_chapter(launch.chapter, *events)
        return ids

    first, jobs = orders[0], sum(len(order.slots) for order in orders)
    pool = add(first)
    for order in orders[1:]:
        with logged("queue the jobs of another size", SchedulerError):
            pool += add(order)
    if len(pool) < jobs:
        text = f"The scheduler took only {len(pool)} of its {jobs} jobs. The others are queued when it allows."
        run.extend_chapter(launch.chapter, ev.Warned(text=text))
    if launch.has_driver_job and not first.after:
        with logged("queue the driver's own job", SchedulerError):
            add(Submit("driver", [0]))
    # Where none can be queued later, they must outlast whichever job ends last.
    before = pool if "successors" in launch.profile else pool[:1]
    for number in range(behind):
        try:
            before = add(replace(first, slots=first.slots[:1], after=":".join(before)))
        except SchedulerError as error:
            if "successors" in launch.profile:
                text = f"Only {number} of its {behind} `successors` could be queued. {error}"
                run.extend_chapter(launch.chapter, ev.Warned(text=text))
            break


def submit(run: RunFolder, folder: JobFolder, launch: ev.Launched, order: Submit) -> list[str]:
    scheduler, role, after = places.scheduler_of(launch), order.role, order.after
    try:
        ids = scheduler.submit(folder, launch.sized(order.size), role, order.slots, after)
    except SchedulerError as error:
        ids, known = [], run.snapshot().state.jobs
        if schedulers.of(launch).is_unreachable(error):  # it may have taken them all the same
            with logged("look for jobs whose submission timed out", SchedulerError):
                listed = guards.listed_jobs(launch)
                ids = [
                    j.id
                    for j in listed
                    if (j.role, bool(j.after)) == (role, bool(after)) and j.id not in known
                ]
        if not ids:
            raise
    return ids


def describe(launch: ev.Launched, trials: int) -> str:
    """Say what a launch on a cluster asks for."""
    jobs, workers = count(launch, trials), launch.per_job * launch.ranks
    holding = (
        "a worker for each GPU of its node" if launch.fills_node else plural(workers, "worker")
    )
    walltime = (
        f"a walltime of {format_duration(launch.walltime_s)}"
        if launch.walltime_s
        else "the queue's own walltime"
    )
    if launch.walltime_s and "walltime" not in launch.profile:
        walltime += " (the default; change it with `walltime`)"
    said = [f"{plural(jobs, 'job')}{', each' * (jobs > 1)} with {holding} and {walltime}."]
    if launch.rules:
        said = [f"Jobs for up to {plural(launch.pool, 'trial')} at a time.", *_by_rule(launch)]
        said.append(f"The job of any other trial has {holding} and {walltime}.")
    if launch.has_driver_job:
        said.append("The driver has a job of its own.")
    if behind := successors(launch):
        said.append(
            f"{plural(behind, 'more job')} {'waits' if behind == 1 else 'wait'} to take over, if needed."
        )
    if launch.whole_nodes and launch.ranks == 1 and not schedulers.is_single(launch):
        said.append("This queue gives whole nodes, so each job fills one.")
    if launch.fills_node and not launch.pool_may_grow:
        said.append(
            "The scheduler does not report how many GPUs a node has. Give `per_job` to queue the whole pool at once."
        )
    elif (
        (idle := jobs * launch.per_job - launch.pool) > 0
        and trials > launch.pool
        and not (launch.fills_node or launch.rules)
    ):
        said.append(
            f"A pool of {launch.pool} leaves {plural(idle, 'worker')} idle: give a pool of {launch.pool + idle}."
        )
    return " ".join(said)


def _by_rule(launch: ev.Launched) -> Iterator[str]:
    for where, asks in launch.options["resources"].items():
        yield f"Where {where}: {', '.join(f'{key}={value}' for key, value in asks.items())}."
