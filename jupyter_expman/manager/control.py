"""Stops, cancels, restarts or discards a trial, and stops or cancels a run."""

from __future__ import annotations

import time

from .. import files
from ..clusters import schedulers
from ..clusters.schedulers.base import SchedulerError
from ..control import run_endings
from ..control.dead_runs import is_up_to_date, unreported_ends
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError, explaining, is_disk_full
from ..model.state import RunState
from ..store import table_cache, transfer
from ..store.job_folder import STALE_HEARTBEAT_S, JobFolder
from ..store.run_folder import RunFolder, Snapshot
from . import attached_runs, guards
from .options import LaunchOptions
from .refresh import refresh
from .resume import relaunch
from .scene import LaunchScene
from .wait import wait_until

ANSWER_S = 10.0


def request_name() -> str:
    """Requests are read in the order of their names."""
    return f"{time.time_ns()}-{files.random_name()}"


def has_driver(state: RunState, launch: ev.Launched) -> bool:
    """Tell whether an answer is worth waiting for."""
    if not schedulers.of(launch).has_queue:
        return True
    return bool(state.driver) and (not state.driver_left or bool(state.holders))


def ask(run: RunFolder, action: ev.Action, trial: int | None = None) -> bool:
    """Make a request. Return False if it still waits for a driver to read it."""
    trial = None if trial is None else guards.check_trial(run, trial)
    if run.is_attached:
        return attached_runs.ask(run, action, trial)
    request = ev.Asked(request=request_name(), action=action, trial=trial)
    with explaining(f"{action} {run.id}"):
        snapshot = refresh(run)
        if (
            snapshot.state.live
            and guards.launch_of(run, snapshot.state).is_tracked
            and action == "stop"
        ):
            run.stop_file.touch()
            return True
        if action == "restart" or snapshot.state.live:
            guards.check_not_tracked(run, snapshot.state, f"{action}ed")
        is_of_old_jobs = (
            snapshot.state.live and not guards.launch_of(run, snapshot.state).reads_format
        )
        if action == "restart" and trial is not None and is_of_old_jobs:
            transfer.set_aside(run, trial, snapshot.state.trials[trial].restarts)
        while request.request not in snapshot.state.requests:
            if snapshot.state.is_in_epilogue and (action, trial) != ("cancel", None):
                if action in ("stop", "cancel"):
                    break
                raise ExpmanError(
                    f"{run.id} is running the profile's job_script_epilogue. Wait for it to end, then {action} the trial."
                )
            if snapshot.state.live:
                snapshot = _ask_driver(run, snapshot, request)
                if snapshot.state.live:
                    return request.request in snapshot.state.requests
            elif action in ("stop", "cancel"):
                break  # nothing is left to end
            else:
                snapshot = _act_alone(run, request)
    return True


def _ask_driver(run: RunFolder, snapshot: Snapshot, request: ev.Asked) -> Snapshot:
    state = snapshot.state
    launch, folder = guards.launch_of(run, state), guards.own_folder(run, state)
    cancels_run = request.trial is None and request.action == "cancel"
    try:
        if folder.exists():
            folder.send_request(launch.chapter, request)
    except OSError as error:
        if cancels_run and is_disk_full(error):
            guards.end_jobs(launch)
        raise

    def winds_down(now: Snapshot) -> bool:
        """Whether a stop has trials or epilogues to wait for, which the driver does."""
        is_heard = request.request in now.state.requests
        return bool(now.state.running) or (launch.has_epilogue and is_heard)

    def answered(now: Snapshot) -> bool:
        if not now.state.live:
            return True
        if request.request not in now.state.requests:
            return False
        if request.trial is None:
            return not cancels_run and winds_down(now)
        return request.action == "stop" or not now.state.trials[request.trial].asked

    if has_driver(state, launch) and not state.is_in_epilogue:
        snapshot = wait_until(run, answered, ANSWER_S)
    if request.trial is None and (cancels_run or not winds_down(snapshot)):
        try:
            snapshot = _close_without_driver(run, snapshot, folder, request)
        except SchedulerError as error:
            raise ExpmanError(
                f"The request to {request.action} {run.id} is stored, and takes effect as soon as one of its jobs runs. "
                f"The jobs could not be removed from the queue: {error}\n"
                f"To remove them, {request.action} the run again later."
            ) from None
        # Once the run has ended, any job that is left leaves as soon as it starts.
        with logged(f"cancel the jobs that {run.id} has left", SchedulerError):
            if not snapshot.state.live:
                guards.end_jobs(launch)
    return snapshot


def _close_without_driver(
    run: RunFolder, snapshot: Snapshot, folder: JobFolder, request: ev.Asked
) -> Snapshot:
    launch = guards.launch_of(run, snapshot.state)
    scene = LaunchScene(run, folder, launch)
    while snapshot.state.live:
        jobs = guards.listed_jobs(launch)  # raises unless the jobs can be ended too
        if not (snapshot := refresh(run, ask_scheduler=False)).state.live:
            break
        if not is_up_to_date(scene, snapshot.recorded, launch, jobs):
            # A driver may have answered, or the run may have ended, where this host cannot see it yet.
            if request.action == "stop":
                break
            guards.end_jobs(launch)
            return wait_until(run, lambda now: not now.state.live, 2 * STALE_HEARTBEAT_S)
        events = [
            *unreported_ends(scene, snapshot.recorded, snapshot.recorded.running),
            request,
            run_endings.on_request(request.action),
        ]
        if run.add_chapter(snapshot.chapter + 1, events):
            guards.fence(run, folder)
        snapshot = refresh(run, ask_scheduler=False)
    return snapshot


def _act_alone(run: RunFolder, request: ev.Asked) -> Snapshot:
    """Restart or discard a trial of a run that has ended."""
    snapshot = refresh(run, verify=request.action == "restart")
    if snapshot.state.live:
        return snapshot
    if request.action == "restart":
        relaunch(run, snapshot, request, LaunchOptions())
    elif run.add_chapter(snapshot.chapter + 1, [*snapshot.verdict, request]) and snapshot.verdict:
        folder = guards.folder_of(run, guards.launch_of(run, snapshot.state))
        if not run.original(folder):
            guards.fence(run, folder)
    table_cache.keep(run, snapshot := run.snapshot())
    return snapshot
