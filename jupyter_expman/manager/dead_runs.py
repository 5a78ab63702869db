"""Finds out whether a run is dead although its journal says that it is live, or why it waits."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from .. import files
from ..clusters import schedulers
from ..clusters.places import scheduler_of
from ..clusters.schedulers.base import Job, JobState, look_up
from ..driver import retries, run_endings
from ..log import logged
from ..model import events as ev
from ..model.state import RunState
from ..model.status import Status
from ..model.units import plural
from ..store import logs
from ..store.job_folder import JobFolder
from ..store.layout import Layout

STALE_HEARTBEAT_S = 120.0  # NFS can take a minute to show a change
LONG_WAIT_S = 600.0
_NEARLY_FULL_BYTES = 1 << 20
_IN_EPILOGUE = "Its trials have ended, and it waits for the profile's job_script_epilogue."


@dataclass
class Verdict:
    events: list[ev.Event] = field(default_factory=list)  # what the driver would have recorded
    note: str = ""
    doubt: str | None = None  # why nothing can be said
    leftovers: list[str] = field(default_factory=list)  # jobs that would wait for nothing


def unreported_ends(folder: JobFolder, state: RunState, trials: Iterable[int]) -> list[ev.Event]:
    """Return the exit records that these trials have and the journal lacks, as a driver would."""
    ends: list[ev.Event] = []
    for trial in (state.trials[number] for number in sorted(set(trials))):
        start, known = trial.current or (None, None)
        if (
            state.launch
            and start
            and not known
            and (end := folder.read_exit(start.trial, start.attempt))
        ):
            ends.append(retries.decide(trial, end, state.launch))
    return ends


def judge(
    run: Layout, folder: JobFolder, state: RunState, launch: ev.Launched, jobs: list[Job]
) -> Verdict:
    """`run` has just been given the ends of the jobs' logs."""
    scheduler = scheduler_of(launch.profile)
    live = [job for job in jobs if job.live]
    drivers = [job for job in live if job.slot is None]
    workers = [job for job in live if job.slot is not None]
    if active := [job for job in drivers if job.state is not JobState.PENDING]:
        return Verdict(
            note="" if state.running else _why_idle(run, state, launch, active[0], workers)
        )
    suspects = _suspects(state, has_successor=bool(drivers))
    fates = [look_up(scheduler, jobs, job_id, launch.job_name()) for job_id in suspects]
    if not jobs and all(job.state is JobState.GONE for job in fates):
        if unsure := _out_of_sight(folder, state, launch):
            return unsure

    ends = unreported_ends(folder, state, state.running)
    state = state.after(ends)
    # A request that the next driver has yet to read may give it more to do.
    has_mail = drivers and folder.requests(launch.chapter, state.requests)
    by_hand = (
        run_endings.canceled_by_hand(job.id) for job in fates if job.state is JobState.CANCELED
    )
    end = (None if has_mail else run_endings.natural_end(state)) or next(by_hand, None)
    if not end and drivers:
        return Verdict(ends, _waiting("Its driver is", drivers, launch))
    may_be_in_epilogue = launch.has_epilogue and any(j.state is JobState.RUNNING for j in workers)
    if end and end.status is not Status.CANCELED and may_be_in_epilogue:
        return Verdict(ends, _IN_EPILOGUE)
    busy = {state.trials[number].attempts[-1].start.job_id for number in state.running}
    if not end and (finishing := [job for job in workers if job.id in busy]):
        note = f"Its driver is gone, and {plural(len(finishing), 'trial')} will still finish. Then resume it."
        return Verdict(ends, note)
    end = end or _death(run, folder, state, launch, fates)
    return Verdict(
        [*ends, end], leftovers=[job.id for job in live if job.state is not JobState.ENDING]
    )


def _out_of_sight(folder: JobFolder, state: RunState, launch: ev.Launched) -> Verdict | None:
    """The scheduler knows none of the run's jobs. Say so if they may be alive all the same."""
    is_elsewhere = scheduler_of(launch.profile).site() != launch.site
    has_pulse = _silent_for_s(folder, launch) < STALE_HEARTBEAT_S
    if not schedulers.of(launch).spans_hosts:  # only its own host can list its jobs
        return Verdict() if is_elsewhere and has_pulse else None
    if is_elsewhere:
        return Verdict(
            doubt=f"Its jobs are those of {launch.site}, and cannot be seen from here. It may have ended."
        )
    if has_pulse and state.driver and not state.driver_left:
        return Verdict(
            doubt="The scheduler lists none of its jobs, though its driver was alive a moment ago. Refresh again in two minutes."
        )
    return None


def _why_idle(
    run: Layout, state: RunState, launch: ev.Launched, driver: Job, workers: list[Job]
) -> str:
    if not workers and (
        said := logs.last_lines(run.job_log(launch.chapter, "driver", driver.id), 2)
    ):
        return f"It has no worker yet. Its driver says: {said}"
    if launch.has_epilogue and run_endings.natural_end(state):
        return _IN_EPILOGUE
    note = _waiting("Its workers are", workers, launch)
    scheduler = schedulers.of(launch)
    has_waited = state.driver and time.time() - state.driver.time > LONG_WAIT_S
    if note and not scheduler.never_starts(note) and (scheduler.is_at_limit(note) or has_waited):
        note += ' If there is no room for a worker beside the driver, cancel the run, and set allocation = "single" in the profile.'
    return note


def _waiting(who: str, jobs: list[Job], launch: ev.Launched) -> str:
    if not jobs or any(job.state is not JobState.PENDING for job in jobs):
        return ""
    reasons = ", ".join(sorted({job.why_pending for job in jobs} - {""}))
    note = f"{who} waiting in the queue{f' ({reasons})' if reasons else ''}."
    if schedulers.of(launch).never_starts(reasons):
        note += " That request can never be met: cancel the run, and resume it with less, or in another queue."
    return note


def _silent_for_s(folder: JobFolder, launch: ev.Launched) -> float:
    contact = folder.contact(launch.chapter)
    return time.time() - float(contact["time"] if contact else launch.time)


def _suspects(state: RunState, *, has_successor: bool) -> list[str]:
    """Return the drivers that ended, or were to start, without a word: the earlier first."""
    handed_over = state.driver_left is not None and not state.driver_left.signaled
    ids = [state.driver.job_id] if state.driver and not handed_over else []
    if not has_successor:
        ids += [job.job_id for job in state.jobs if job.role == "driver"][-1:]
    return list(dict.fromkeys(ids))


def _death(
    run: Layout, folder: JobFolder, state: RunState, launch: ev.Launched, fates: list[Job]
) -> ev.RunEnded:
    if state.asked == "cancel":
        return run_endings.on_request("cancel")
    if not folder.exists():
        return run_endings.folder_gone(folder)
    with logged(f"find the free space at {folder}", OSError):
        if folder.call(files.free_bytes, folder.path) < _NEARLY_FULL_BYTES:
            return run_endings.disk_full(folder)
    if not fates:
        return run_endings.submission_cut_short()
    last = fates[-1]
    log_file = run.job_log(launch.chapter, "driver", last.id)
    never_claimed = state.driver is None or state.driver.job_id != last.id
    if never_claimed and (log := logs.last_lines(log_file)):
        return run_endings.driver_cannot_start(last.id, log)
    if not schedulers.of(launch).has_queue:
        is_elsewhere = launch.site != scheduler_of(launch.profile).site()
        return run_endings.processes_gone(
            launch.site.rpartition("@")[2],
            terminated=state.driver_left is not None,
            silent_for_s=_silent_for_s(folder, launch) if is_elsewhere else None,
        )
    if state.driver and state.driver_left and state.driver_left.signaled and not log_file.exists():
        # Only a cancel ends a driver and also takes its successor out of the queue.
        return run_endings.canceled_by_hand(state.driver.job_id)
    told = next((job for job in fates if job.state is not JobState.GONE), last)
    return run_endings.no_driver_left(told, None if state.driver or log_file.exists() else folder)
