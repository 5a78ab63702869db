"""Changes the pool of a live run."""

from __future__ import annotations

from ...clusters import schedulers
from ...clusters.schedulers.base import JobState, SchedulerError
from ...model import events as ev
from ...model.errors import ExpmanError, explaining
from ...model.spec import shares_trials
from ...model.state import RunState
from ...model.units import plural
from ...options.declarations import LaunchOptions, check
from ...store.run_folder import RunFolder
from .. import guards, kinds
from ..launch import first_jobs
from ..sync.refresh import refresh
from . import requests


def scale(run: RunFolder, pool: int) -> str:
    """Return what to tell the user."""
    if not (size := check(LaunchOptions, {"pool": pool}).pool):
        raise ExpmanError(f"pool={pool!r} is wrong. Give 1 or more. To end the run, stop it.")
    request = ev.Scaled(pool=size, request=requests.new_name())
    with explaining(f"scale {run.id}"):
        snapshot = refresh(run)
        launch = guards.launch_of(run, snapshot.state)
        _check_possible(run, snapshot.state, launch)
        has_driver = requests.has_driver(snapshot.state)
        state = requests.send(run, snapshot, request).state
        said = (
            f"{run.id} now has a pool of {size}."
            if request.request in state.requests
            else f"{run.id} will have a pool of {size} as soon as one of its jobs reads the request."
        )
        if len(state.running) > size:
            said += f" Its {plural(len(state.running), 'running trial')} will finish first."
        # A driver does this itself, unless there is none yet or its node may not submit.
        # Only a driver knows what is left of a budget.
        if (
            state.live
            and not launch.budget
            and schedulers.of(launch).has_queue
            and (not has_driver or "successors" in launch.profile)
        ):
            try:
                _queue_more(run, state, launch, size)
            except SchedulerError as error:
                said += f" Its further jobs could not be queued yet: {error}"
    return said


def _check_possible(run: RunFolder, state: RunState, launch: ev.Launched) -> None:
    kinds.of(run, state).check("scale", state)
    if not state.live or state.is_in_epilogue:
        raise ExpmanError(
            f"{run.id} has no trial left to run. To use another pool size, resume it with `pool`."
        )
    if shares_trials(launch.mode):
        why = f"in the mode {launch.mode!r} all workers share each trial, which a simultaneous mode does with `ranks`"
    elif schedulers.is_single(launch):
        why = 'with allocation = "single" one job holds the whole pool'
    elif launch.budget and "successors" in launch.profile:
        why = "only a driver may queue jobs under a budget, and this site lets no job do so"
    else:
        return
    raise ExpmanError(
        f"The pool of {run.id} cannot change while it runs, as {why}. Cancel it, and resume it with `pool`."
    )


def _queue_more(run: RunFolder, state: RunState, launch: ev.Launched, size: int) -> None:
    listed = guards.listed_jobs(launch)
    counting = (JobState.PENDING, JobState.RUNNING)
    jobs = {
        job.id: job for job in listed if job.state in counting and job.id not in state.ended_jobs
    }
    for order in first_jobs.missing(run.submitted, state, launch, jobs, size):
        first_jobs.submit(run, guards.folder_of(run, launch), launch, order)
