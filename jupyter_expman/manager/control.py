"""Stops, cancels, restarts or discards a trial, and stops or cancels a run."""

from __future__ import annotations

import time

from .. import files
from ..clusters import schedulers
from ..driver import run_endings
from ..log import logged
from ..model import events as ev
from ..model.errors import explaining, is_disk_full
from ..store import table_cache, transfer
from ..store.job_folder import JobFolder
from ..store.run_folder import RunFolder, Snapshot
from . import guards
from .dead_runs import unreported_ends
from .options import LaunchOptions
from .refresh import refresh
from .resume import relaunch
from .wait import wait_until

_ANSWER_S = 10.0


def ask(run: RunFolder, action: ev.Action, trial: int | None = None) -> bool:
    """Make a request. Return False if it still waits for a driver to read it."""
    trial = None if trial is None else guards.check_trial(run, trial)
    # Requests are read in the order of their names.
    request = ev.Asked(
        request=f"{time.time_ns()}-{files.random_name()}", action=action, trial=trial
    )
    with explaining(f"{action} {run.id}"):
        snapshot = refresh(run)
        if action == "restart" and trial is not None:
            transfer.set_aside(run, trial, snapshot.state.trials[trial].restarts)
        while request.request not in snapshot.state.requests:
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

    has_driver = not schedulers.of(launch).has_queue or (state.driver and not state.driver_left)
    if has_driver:
        snapshot = wait_until(run, answered, _ANSWER_S)
    if request.trial is None and (cancels_run or not winds_down(snapshot)):
        while snapshot.state.live:
            snapshot = _close_without_driver(run, snapshot, folder, request)
        guards.end_jobs(launch)
    return snapshot


def _close_without_driver(
    run: RunFolder, snapshot: Snapshot, folder: JobFolder, request: ev.Asked
) -> Snapshot:
    launch = guards.launch_of(run, snapshot.state)
    guards.live_jobs(launch)  # raises unless the jobs can be ended too
    events = [
        *unreported_ends(folder, snapshot.recorded, snapshot.recorded.running),
        request,
        run_endings.on_request(request.action),
    ]
    if run.add_chapter(snapshot.chapter + 1, events):
        _fence(run, folder)
    return refresh(run, ask_scheduler=False)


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
            _fence(run, folder)
    table_cache.keep(run, snapshot := run.snapshot())
    return snapshot


def _fence(run: RunFolder, folder: JobFolder) -> None:
    """Show any driver or worker that is still alive, out of sight, that the run has ended."""
    with logged(f"tell the jobs of {run.id} that it has ended", OSError):
        if folder.exists():
            transfer.upload_chapters(run, folder)
