"""Finds out whether a run is dead although its journal says that it is live, or why it waits."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .. import files
from ..clusters import schedulers
from ..clusters.places import scheduler_of
from ..clusters.schedulers.base import Job, JobState, look_up
from ..driver import pool_size, retries, run_endings, takeover
from ..log import logged
from ..model import events as ev
from ..model.state import RunState
from ..model.status import Status
from ..model.units import plural
from ..store import logs
from ..store.job_folder import STALE_HEARTBEAT_S, JobFolder
from ..store.layout import Layout

_NEARLY_FULL_BYTES = 1 << 20
_ENDED_FROM_OUTSIDE = (JobState.CANCELED, JobState.PREEMPTED, JobState.NODE_FAILED)
_IN_EPILOGUE = "Its trials have ended, and it waits for the profile's job_script_epilogue."


@dataclass
class Verdict:
    events: list[ev.Event] = field(default_factory=list)  # what the driver would have recorded
    note: str = ""
    doubt: str | None = None  # why nothing can be said
    leftovers: list[str] = field(default_factory=list)  # jobs that would wait for nothing
    # Its events go into the journal, as the scheduler will not tell them again.
    is_final: bool = False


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


def sight(folder: JobFolder, launch: ev.Launched, jobs: list[Job]) -> str:
    """Return a text that stays the same only while no job of the launch can have written anything."""
    live = sorted((job.id, job.state.name) for job in jobs if job.live)
    contact = (
        None if jobs else folder.contact(launch.chapter)
    )  # all that shows of jobs out of sight
    return hashlib.sha256(repr([launch.chapter, live, contact]).encode()).hexdigest()[:16]


def is_up_to_date(folder: JobFolder, state: RunState, launch: ev.Launched, jobs: list[Job]) -> bool:
    """Tell whether the journal, as it was read here, can lack nothing that a job has written."""
    if not schedulers.of(launch).spans_hosts or not folder.may_lag():
        return True
    # Or else its last driver has left, and no job has started that could have followed it.
    waiting = {job.id for job in jobs if job.state is JobState.PENDING}
    expected = pool_size.counting(state, launch).keys()
    others = {job.id for job in jobs} - waiting - state.ended_jobs
    has_driver = state.driver is not None and state.driver_left is None
    return bool(waiting) and expected <= waiting and not others and not has_driver


def judge(
    run: Layout,
    folder: JobFolder,
    state: RunState,
    launch: ev.Launched,
    jobs: list[Job],
    unchanged_s: float,
) -> Verdict:
    """Decide whether a live run has died, from current job logs. Nothing has changed for `unchanged_s`."""
    verdict = _by_what_shows(run, folder, state, launch, jobs, unchanged_s)
    ends_run = any(isinstance(event, ev.RunEnded) for event in verdict.events)
    if ends_run and not state.is_in_epilogue and unchanged_s < files.LATE_FILE_S:
        if not is_up_to_date(folder, state, launch, jobs):
            return Verdict(
                doubt="None of the run's jobs is running, but its end has not been seen yet. "
                "A shared disk can show files late, so refresh again in two minutes."
            )
    return verdict


def _by_what_shows(
    run: Layout,
    folder: JobFolder,
    state: RunState,
    launch: ev.Launched,
    jobs: list[Job],
    unchanged_s: float,
) -> Verdict:
    live = [job for job in jobs if job.live]
    waiting = [job for job in live if job.state is JobState.PENDING]
    # In a launch of format 1, only a job of the driver's own can drive.
    able = [job for job in live if launch.per_job or job.role == "driver"]
    if state.is_in_epilogue and (end := run_endings.natural_end(state)):
        if waiting != live:
            return Verdict(note=_IN_EPILOGUE)
        return Verdict([end], leftovers=[job.id for job in waiting], is_final=True)
    if launch.per_job and (end := takeover.never_starts(schedulers.of(launch), jobs)):
        ends = unreported_ends(folder, state, state.running)
        return Verdict([*ends, end], leftovers=[job.id for job in live], is_final=True)
    if any(job.state is not JobState.PENDING for job in able):
        return Verdict(note="" if state.running else _why_idle(run, state, launch, live))
    fates = look_up(scheduler_of(launch), jobs, _suspects(state, launch, has_successor=bool(able)))
    if not jobs and all(job.state is JobState.GONE for job in fates):
        if unsure := _out_of_sight(state, launch, unchanged_s):
            return unsure

    ends = unreported_ends(folder, state, state.running)
    state = state.after(ends)
    # A request that the next driver has yet to read may give it more to do.
    mail = folder.requests(launch.chapter, state.requests)
    end = None if able and mail else run_endings.natural_end(state)
    if not end and not able and state.after(mail).asked == "cancel":
        end = run_endings.on_request("cancel")
    if not end and (
        canceled := takeover.canceled_by_hand(
            state, list({j.id: j for j in (*able, *fates)}.values())
        )
    ):
        end = run_endings.canceled_by_hand(canceled)
    if not end and able:
        return Verdict([*ends, *_lost_attempts(state, launch, fates)], _waiting(able, launch))
    may_be_in_epilogue = launch.has_epilogue and any(j.state is JobState.RUNNING for j in live)
    if end and end.status is not Status.CANCELED and may_be_in_epilogue:
        return Verdict(ends, _IN_EPILOGUE)
    busy = {state.trials[number].attempts[-1].start.job_id for number in state.running}
    if not end and (finishing := [job for job in live if job.id in busy]):
        note = f"The run's driver is gone, but {plural(len(finishing), 'trial')} will still finish. Resume the run after that."
        return Verdict(ends, note)
    end = end or _death(run, folder, state, launch, fates, unchanged_s)
    return Verdict(
        [*ends, end], leftovers=[job.id for job in live if job.state is not JobState.ENDING]
    )


def _lost_attempts(state: RunState, launch: ev.Launched, fates: list[Job]) -> list[ev.Event]:
    """The next driver will record these, but may wait in the queue for hours."""
    over = {job.id: job for job in fates if not job.live}
    return [
        retries.decide(trial, retries.lost(start, over[start.job_id], launch), launch)
        for trial in (state.trials[number] for number in sorted(state.running))
        if (start := trial.attempts[-1].start).job_id in over
    ]


def _out_of_sight(state: RunState, launch: ev.Launched, unchanged_s: float) -> Verdict | None:
    """The scheduler knows none of the run's jobs. Say so if they may be alive all the same."""
    is_elsewhere = scheduler_of(launch).site() != launch.site
    has_pulse = unchanged_s < STALE_HEARTBEAT_S
    if not schedulers.of(launch).spans_hosts:  # only its own host can list its jobs
        return Verdict() if is_elsewhere and has_pulse else None
    if is_elsewhere:
        return Verdict(
            doubt=f"The run's jobs are on {launch.site}, and cannot be seen from here. The run may have ended."
        )
    if has_pulse and state.driver and not state.driver_left:
        return Verdict(
            doubt="The scheduler lists none of the run's jobs, but the driver has not recorded its exit. Refresh again in two minutes."
        )
    return None


def _why_idle(run: Layout, state: RunState, launch: ev.Launched, live: list[Job]) -> str:
    if launch.has_epilogue and run_endings.natural_end(state):
        return _IN_EPILOGUE
    workers = pool_size.in_pool({job.id: job for job in live})
    if not workers and state.driver:
        if said := logs.last_lines(run.job_log(launch.chapter, "driver", state.driver.job_id), 2):
            return f"It has no worker yet. Its driver says: {said}"
    return _waiting(workers, launch)


def _waiting(jobs: list[Job], launch: ev.Launched) -> str:
    if not jobs or any(job.state is not JobState.PENDING for job in jobs):
        return ""
    first = pool_size.in_pool({job.id: job for job in jobs}) or jobs
    reasons = sorted({job.why_pending for job in first} - {""})
    note = "Its job is" if len(first) == 1 else f"Its {len(first)} jobs are"
    note += f" waiting in the queue{' (' + ', '.join(reasons) + ')' if reasons else ''}."
    if keys := next(filter(None, map(schedulers.of(launch).why_never, reasons)), ""):
        note += f" That request can never be met: cancel the run, change {keys}, then resume it."
    return note


def _suspects(state: RunState, launch: ev.Launched, *, has_successor: bool) -> dict[str, str]:
    """Return the jobs that could drive, and have not been seen to end: their names, by id."""
    if launch.per_job:
        return pool_size.counting(state, launch)
    handed_over = state.driver_left is not None and not state.driver_left.signaled
    ids = [state.driver.job_id] if state.driver and not handed_over else []
    if not has_successor:
        ids += [job.job_id for job in state.jobs.values() if job.role == "driver"][-1:]
    return dict.fromkeys(ids, launch.job_name("driver"))


def _death(
    run: Layout,
    folder: JobFolder,
    state: RunState,
    launch: ev.Launched,
    fates: list[Job],
    unchanged_s: float,
) -> ev.RunEnded:
    if not folder.exists():
        return run_endings.folder_gone(folder)
    owner = folder.marker().get("owner")
    if owner and not folder.transport.host and not Path(owner).exists():
        return run_endings.folder_moved()
    with logged(f"find the free space at {folder}", OSError):
        if folder.call(files.free_bytes, folder.path) < _NEARLY_FULL_BYTES:
            return run_endings.disk_full(folder)
    if not fates and not state.driver:
        return run_endings.submission_cut_short()

    def log_of(job: Job) -> Path:
        return run.job_log(launch.chapter, job.role, job.id)

    has_run = state.holders.keys() | ({state.driver.job_id} if state.driver else set())
    for job in (j for j in fates if j.id not in has_run and j.state not in _ENDED_FROM_OUTSIDE):
        if log := logs.last_lines(log_of(job)):
            return run_endings.job_cannot_start(job, log)
    if not schedulers.of(launch).has_queue:
        is_elsewhere = launch.site != scheduler_of(launch).site()
        return run_endings.processes_gone(
            launch.site.rpartition("@")[2],
            terminated=state.driver_left is not None and state.driver_left.signaled,
            silent_for_s=unchanged_s if is_elsewhere else None,
        )
    if not fates or (schedulers.is_single(launch) and fates[0].state is JobState.TIMEOUT):
        return run_endings.out_of_walltime(launch, "")
    never_started = [job for job in fates if not log_of(job).exists()]
    if state.driver and state.driver_left and state.driver_left.signaled and never_started:
        # Only a cancel ends a driver and also takes its successor out of the queue.
        return run_endings.canceled_by_hand(next((j for j in fates if j.id in has_run), fates[0]))
    told = next((job for job in fates if job.state is not JobState.GONE), fates[-1])
    return run_endings.no_driver_left(
        told, folder if never_started == fates and not state.driver else None
    )
