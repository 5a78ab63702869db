"""One run's refresh: a visit to its job folder and its scheduler."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...clusters import places
from ...clusters.schedulers.base import NO_ANSWER, Job, JobState, SchedulerError, of_launch
from ...control import run_endings
from ...control.dead_runs import judge, unreported_ends
from ...driver import notices
from ...files import LATE_FILE_S
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError, describe_os_error, explaining, is_disk_full
from ...model.state import RunState
from ...store import changes, leases, registry, table_cache, transfer
from ...store.job_folder import JobFolder
from ...store.mirror import Cursor, cursor_of, mirror, mirror_job_logs
from ...store.run_folder import Refreshed, RunFolder, Snapshot
from ...store.transport import HERE, Transport, UnreachableError
from .. import guards
from . import job_listings
from .scene import LaunchScene

_LOOK_AGAIN_S = 2.0


class Depth(NamedTuple):
    ask_scheduler: bool = True
    verify: bool = False  # check all that was copied before, and repair it
    only_ended: bool = False  # leave out the curves and logs of running trials and jobs
    is_poll: bool = False  # leave out the usage curves of running trials


@dataclass
class Visit:
    run: RunFolder
    before: Snapshot
    look: Callable[[Visit, Refreshed], Refreshed]
    transport: Transport = HERE
    source: tuple[ev.Launched, JobFolder, Cursor] | None = None  # if it has a job folder
    wants_listing: bool = False
    only_ended: bool = False
    then: Callable[[RunFolder, RunState], None] | None = None
    listing: job_listings.Listing | None = None
    error: ExpmanError | None = None

    @property
    def jobs(self) -> list[Job]:
        if self.source and isinstance(self.listing, list):
            return of_launch(self.listing, self.source[0])
        return []


def to_jobs(run: RunFolder, before: Snapshot, depth: Depth) -> Visit:
    state = before.recorded
    if state.launch is None or state.cleaned:
        return Visit(run, before, _copy_and_look)
    with explaining(f"refresh {run.id}"):
        folder, verify = guards.folder_of(run, state.launch), depth.verify or before.damaged
        cursor = cursor_of(run, state.launch.chapter, before.refreshed, verify=verify)
        cursor = cursor.for_poll(state) if depth.is_poll else cursor
        # While a run is being submitted, it is live and has no job yet.
        wants = depth.ask_scheduler and state.live
        wants = wants and not leases.held(run.store, run.submitted.uid, "submit")
    source = state.launch, folder, cursor
    return Visit(run, before, _copy_and_look, folder.transport, source, wants, depth.only_ended)


@contextmanager
def surveyed(visits: list[Visit], shared: bool) -> Iterator[None]:
    """Give one machine's runs their listings. What they then read has come in the same round trip."""
    transport = visits[0].transport
    asking: dict[places.Server, list[ev.Launched]] = {}
    for visit in visits:
        if visit.source and visit.wants_listing:
            asking.setdefault(places.Server.of(visit.source[0]), []).append(visit.source[0])
    with job_listings.turns[transport] if shared else nullcontext():
        known = {name: job_listings.recent(asking[name]) if shared else None for name in asking}
        unknown = [name for name in known if known[name] is None]
        folders = [visit.source[1:] for visit in visits if visit.source]
        with transport.ahead(places.survey, unknown, folders):
            known |= {name: job_listings.ask(asking[name][0]) for name in unknown}
            for visit in visits:
                if visit.source and visit.wants_listing:
                    visit.listing = known[places.Server.of(visit.source[0])]
            yield


def pay(visit: Visit) -> Snapshot:
    run = visit.run
    with explaining(f"refresh {run.id}"):
        found = visit.look(visit, replace(visit.before.refreshed, time=time.time(), error=None))
        if run.exists:
            run.write_refreshed(found)
        snapshot = run.snapshot(found)
        if visit.source and not snapshot.state.live:
            has_warned = _notify(run, snapshot, visit.source[1])
            if changes.forget_recorded(run.path, snapshot.changes, snapshot.recorded) or has_warned:
                snapshot = run.snapshot(found)
        table_cache.keep(run, snapshot)
        if visit.then:
            visit.then(run, snapshot.state)
        return snapshot


def _copy_and_look(visit: Visit, found: Refreshed) -> Refreshed:
    """The scheduler was asked first. So if its driver had ended cleanly, the journal now says so."""
    if visit.before.recorded.launch is None:
        found.error = "The record of its submission is damaged, so its job folder cannot be found."
    if not visit.source:
        return found
    _, folder, cursor = visit.source
    try:
        found = mirror(folder, visit.run, cursor, found, only_ended=visit.only_ended)
        found = _look(visit, found)
    except SchedulerError as error:
        found.error = f"The scheduler could not be asked, so the run may have ended. {error}"
    except UnreachableError as error:
        found.error = f"This shows the run as it was when it could last be reached. {error}"
        found.time = visit.before.refreshed.time
    except OSError as error:
        if is_disk_full(error):
            raise
        found.error = f"Its files could not be copied: {describe_os_error(error)}"
    return found


def look_at_tracked(visit: Visit, found: Refreshed) -> Refreshed:
    """Its process records the end before it lets go of the lease."""
    run = visit.run
    is_held = leases.held(run.store, run.submitted.uid, "track")
    now = run.snapshot()
    return _judged(
        found,
        now,
        [] if is_held or not now.recorded.live else [run_endings.tracked_process_gone()],
        "",
    )


def _notify(run: RunFolder, snapshot: Snapshot, folder: JobFolder) -> bool:
    """Run `notify` if no driver did. Return whether the command failed."""
    state, launch = snapshot.state, guards.launch_of(run, snapshot.state)
    if not launch.options.get("notify") or not (command := registry.notify_command(run, launch)):
        return False
    with logged(f"tell of the end of {run.id}", OSError, UnreachableError):
        # With its job folder gone, only a verdict shows that no driver has told of it.
        is_untold = notices.claim(folder, launch) if folder.exists() else bool(snapshot.verdict)
        if notices.claim(run, launch) and is_untold:
            if failure := notices.send(
                command, run.id, snapshot.spec, state, str(run.store.parent)
            ):
                changes.write_warning(run.path, f"notify-{launch.chapter}", failure)
                return True
    return False


def _look(visit: Visit, found: Refreshed) -> Refreshed:
    assert visit.source
    run, listing, (launch, folder, cursor) = visit.run, visit.listing, visit.source
    now = run.snapshot()
    state, scene = now.recorded, LaunchScene(run, folder, launch)
    if state.launch is None or state.launch.chapter != launch.chapter or state.cleaned:
        return replace(found, note="")  # someone else has just acted on the run
    if not state.live:
        mirror_job_logs(folder, run, cursor)
        gone = f"Its job folder {folder} is gone, with all that was not downloaded."
        late = unreported_ends(scene, state, (trial for trial, _ in found.open_attempts))
        found = found.having_seen(f"the end of {launch.chapter}")
        return _judged(
            found, now, late, "" if folder.exists() else guards.left_behind(run, folder) or gone
        )
    if isinstance(listing, ExpmanError):
        raise listing
    if listing is None:
        return replace(found, note="" if state.running else found.note, error=now.refreshed.error)

    jobs = of_launch(listing, launch)
    if any(job.live for job in jobs) and not folder.exists():
        error = f"Its jobs are alive, but its job folder {folder} cannot be seen from here."
        return replace(found, error=error)
    if jobs and not registry.knows(run) and not run.original(folder):  # its project was moved
        registry.remember(run, launch)
    is_at_work = state.running and any(job.state is JobState.RUNNING for job in jobs)
    if not (visit.only_ended and is_at_work):
        mirror_job_logs(folder, run, cursor)
    found = found.having_seen(scene.sight(jobs))
    verdict = judge(scene, state, launch, jobs, found.unchanged_for_s(), now.verdict)
    if verdict.doubt:
        return _judged(replace(found, error=verdict.doubt), now, verdict.events, "")
    is_ours = bool(verdict.is_final or verdict.leftovers) and not run.original(folder)
    if verdict.is_final and is_ours and run.add_chapter(now.chapter + 1, verdict.events):
        guards.fence(run, folder)
        verdict.events = []
    with logged(f"cancel the jobs that {run.id} has left", *NO_ANSWER):
        if verdict.leftovers and is_ours:
            places.scheduler_of(launch).cancel(verdict.leftovers)
    return _judged(found, now, verdict.events, verdict.note)


def _judged(found: Refreshed, now: Snapshot, events: list[ev.Event], note: str) -> Refreshed:
    verdict = [ev.to_dict(event) for event in events]
    return replace(found, note=note, verdict=verdict, journal_bytes=now.journal_bytes)


def items_once_seen(
    run: RunFolder, state: RunState, numbers: list[int]
) -> dict[int, list[transfer.Item]]:
    """List these trials' items, waiting out a cache that shows them as they were before they ended."""
    folder = guards.folder_of(run, guards.launch_of(run, state))
    held = transfer.items(folder, run, state, numbers)
    seen_for_s = 0 if state.live else run.snapshot().refreshed.unchanged_for_s()
    give_up = time.monotonic() + LATE_FILE_S - seen_for_s
    while late := [n for n in held if transfer.unseen(state, n, held[n])]:
        if state.cleaned or guards.left_behind(run, folder):
            break
        if time.monotonic() > give_up or not folder.may_lag():
            break
        time.sleep(_LOOK_AGAIN_S)
        held |= transfer.items(folder, run, state, late)
    return held
