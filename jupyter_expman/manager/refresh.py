"""Brings runs up to date: copies what is new, and asks each scheduler once."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..clusters.jobs import Job, SchedulerError, of_launch
from ..clusters.schedulers import SCHEDULERS
from ..model import events as ev
from ..model.errors import ExpmanError, describe_os_error, explaining, is_disk_full
from ..store import leases
from ..store.job_folder import JobFolder
from ..store.mirror import mirror, mirror_job_logs
from ..store.run_folder import Refreshed, RunFolder, Snapshot
from .verdict import judge, unreported_ends

Listing = list[Job] | SchedulerError | None  # None where the scheduler was not asked


def refresh(run: RunFolder, *, ask_scheduler: bool = True, from_scratch: bool = False) -> Snapshot:
    """Refresh one run. `from_scratch` copies everything again, which mends a damaged copy."""
    before = run.snapshot()
    scheduler = _scheduler_to_ask(run, before) if ask_scheduler else None
    return _refresh(run, before, _ask(scheduler) if scheduler else None, from_scratch)


def refresh_all(
    runs: Sequence[RunFolder],
) -> tuple[dict[str, Listing], dict[RunFolder, ExpmanError]]:
    """Refresh the runs that can still change. Return each scheduler's answer, and each run's failure."""
    due = []
    for run in runs:
        with suppress(ExpmanError):  # a listing shows it
            before = run.snapshot()
            if before.recorded.live or before.refreshed.open_attempts or before.refreshed.error:
                due.append((run, before, _scheduler_to_ask(run, before)))
    listings = {name: _ask(name) for name in {scheduler for _, _, scheduler in due if scheduler}}
    errors = {}
    for run, before, scheduler in due:
        try:
            _refresh(run, before, listings.get(scheduler or ""), from_scratch=False)
        except ExpmanError as error:
            errors[run] = error
    return listings, errors


def _scheduler_to_ask(run: RunFolder, snapshot: Snapshot) -> str | None:
    state = snapshot.recorded
    # While a run is being submitted, it is live and has no job yet.
    if not state.live or not state.launch or leases.held(run.store, run.spec.uid, "submit"):
        return None
    return state.launch.scheduler


def _ask(scheduler: str) -> Listing:
    try:
        return SCHEDULERS[scheduler].jobs()
    except SchedulerError as error:
        return error


def _refresh(run: RunFolder, before: Snapshot, listing: Listing, from_scratch: bool) -> Snapshot:
    """The scheduler was asked first. So if its driver had ended cleanly, the journal now says so."""
    launch = before.recorded.launch
    found = replace(before.refreshed, time=time.time(), error=None)
    with explaining(f"refresh {run.id}"):
        if launch is None:
            found.error = (
                "The record of its submission is damaged, so its job folder cannot be found."
            )
        elif not before.recorded.cleaned:
            if from_scratch or before.damaged:
                found.offsets = {}
            try:
                folder = run.job_folder(launch)
                found = mirror(folder, run, launch.chapter, found)
                found = _look(run, folder, launch, found, listing)
            except SchedulerError as error:
                found.error = (
                    f"The scheduler could not be asked, so the run may have ended. {error}"
                )
            except OSError as error:
                if is_disk_full(error):
                    raise
                found.error = f"Its files could not be copied: {describe_os_error(error)}"
        if run.exists:
            run.write_refreshed(found)
        return run.snapshot(found)


def _look(
    run: RunFolder, folder: JobFolder, launch: ev.Launched, found: Refreshed, listing: Listing
) -> Refreshed:
    now = run.snapshot()
    state = now.recorded
    if state.launch is None or state.launch.chapter != launch.chapter or state.cleaned:
        return replace(found, note="")  # someone else has just acted on the run
    if not state.live:
        mirror_job_logs(folder, run, launch.chapter)
        gone = f"Its job folder {folder.path} is gone, with all that was not downloaded."
        late = unreported_ends(folder, state, (trial for trial, _ in found.open_attempts))
        return _judged(found, now, late, "" if folder.path.exists() else gone)
    if isinstance(listing, SchedulerError):
        raise listing
    if listing is None:
        return replace(found, note="" if state.running else found.note, error=now.refreshed.error)

    jobs = of_launch(listing, launch)
    if any(job.live for job in jobs) and not folder.path.exists():
        return replace(
            found,
            error=f"Its jobs are alive, but its job folder {folder.path} cannot be seen from here.",
        )
    verdict = judge(folder, state, launch, jobs)
    if verdict.doubt:
        return replace(found, error=verdict.doubt, note="", verdict=[])
    mirror_job_logs(folder, run, launch.chapter)
    with suppress(SchedulerError):
        if verdict.leftovers and not run.original(folder):
            SCHEDULERS[launch.scheduler].cancel(verdict.leftovers)
    events = verdict.events
    if events and len(events) == len(now.verdict) and now.state.status == "canceled":
        events = now.verdict  # the scheduler has since forgotten the cancel
    return _judged(found, now, events, verdict.note)


def _judged(found: Refreshed, now: Snapshot, events: list[ev.Event], note: str) -> Refreshed:
    verdict = [ev.to_dict(event) for event in events]
    return replace(found, note=note, verdict=verdict, journal_bytes=now.journal_bytes)
