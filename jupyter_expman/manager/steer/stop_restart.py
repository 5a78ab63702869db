"""Stops, cancels, restarts or discards a trial, and stops or cancels a run."""

from __future__ import annotations

from ...clusters.schedulers.base import SchedulerError
from ...control import run_endings
from ...control.dead_runs import is_up_to_date, unreported_ends
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError, explaining, is_disk_full
from ...options.declarations import LaunchOptions, check
from ...store import table_cache
from ...store.job_folder import STALE_HEARTBEAT_S, JobFolder
from ...store.run_folder import RunFolder, Snapshot
from .. import guards, kinds
from ..launch.resume import relaunch
from ..sync.refresh import refresh
from ..sync.scene import LaunchScene
from ..sync.wait import wait_until
from . import requests

_OWN_STOP_S = 3.0  # in which a quick loop ends, so that the answer can say so


def ask(
    run: RunFolder, action: ev.Action, trial: int | None = None, cluster: str | None = None
) -> bool:
    """Make a request. Return False if it still waits for a driver to read it.

    The `cluster` is for a restart in a run that has ended.
    """
    trial = None if trial is None else guards.check_trial(run, trial)
    with explaining(f"{action} {run.id}"):
        state = run.snapshot().state
        if not (kind := kinds.of(run, state)).owns_jobs(state):
            kind.check(action, state)
        return kind.at_home(_ask_at_home, action, trial, cluster)


def _ask_at_home(run: RunFolder, action: ev.Action, trial: int | None, cluster: str | None) -> bool:
    request = ev.Asked(request=requests.new_name(), action=action, trial=trial)
    snapshot, ends_run = refresh(run), (action, trial) == ("cancel", None)
    (kind := kinds.of(run, snapshot.state)).check("end" if ends_run else action, snapshot.state)
    if snapshot.state.live and kind.stops_by_itself():
        wait_until(run, lambda now: not now.state.live, _OWN_STOP_S)
        return True
    while request.request not in snapshot.state.requests:
        if snapshot.state.is_in_epilogue and not ends_run:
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
            snapshot = _act_alone(run, request, cluster)
    return True


def _ask_driver(run: RunFolder, snapshot: Snapshot, request: ev.Asked) -> Snapshot:
    state = snapshot.state
    launch, folder = guards.launch_of(run, state), guards.own_folder(run, state)
    cancels_run = request.trial is None and request.action == "cancel"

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

    if not launch.is_current:  # its driver could not read the request
        return _cancel_by_scheduler(run, snapshot, folder, request)
    try:
        snapshot = requests.send(run, snapshot, request, until=answered)
    except OSError as error:
        if cancels_run and is_disk_full(error):
            guards.end_jobs(launch)
        raise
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


def _cancel_by_scheduler(
    run: RunFolder, snapshot: Snapshot, folder: JobFolder, request: ev.Asked
) -> Snapshot:
    launch = guards.launch_of(run, snapshot.state)
    snapshot = _close_without_driver(run, snapshot, folder, request)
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


def _act_alone(run: RunFolder, request: ev.Asked, cluster: str | None) -> Snapshot:
    """Restart or discard a trial of a run that has ended."""
    snapshot = refresh(run, verify=request.action == "restart")
    if snapshot.state.live:
        return snapshot
    if request.action == "restart":
        relaunch(run, snapshot, request, check(LaunchOptions, {"cluster": cluster}))
    elif run.add_chapter(snapshot.chapter + 1, [*snapshot.verdict, request]) and snapshot.verdict:
        folder = guards.folder_of(run, guards.launch_of(run, snapshot.state))
        if not run.original(folder):
            guards.fence(run, folder)
    table_cache.keep(run, snapshot := run.snapshot())
    return snapshot
