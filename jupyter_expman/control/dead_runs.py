"""Finds out whether a run is dead although its journal says that it is live, or why it waits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from ..clusters import schedulers
from ..clusters.schedulers.base import Job, JobState
from ..files import LATE_FILE_S
from ..model import events as ev
from ..model.state import RunState
from ..model.status import Status
from ..model.units import plural
from ..search import extensions
from ..store.job_folder import STALE_HEARTBEAT_S
from . import pool_size, retries, run_endings, takeover
from .attempts import Evidence, settle
from .effects import Traces

_ENDED_FROM_OUTSIDE = (JobState.CANCELED, JobState.PREEMPTED, JobState.NODE_FAILED)
_DRIVER_MAY_LIVE = "The scheduler lists none of the run's jobs as running, but the driver has not recorded its exit. Refresh again in two minutes."
_IN_EPILOGUE = "Its trials have ended, and it waits for the profile's job_script_epilogue."


class ExitRecords(Protocol):
    def exit_record(self, trial: int, attempt: int) -> ev.AttemptEnded | None: ...


class Scene(ExitRecords, Protocol):
    """What a refresh can see of a launch. Each fact may cost a call over SSH, so few are asked for."""

    @property
    def place(self) -> str: ...
    def may_lag(self) -> bool: ...
    def is_elsewhere(self) -> bool: ...
    def requests(self, known: set[str]) -> list[ev.Event]: ...
    def fates(self, listed: list[Job], names: dict[str, str]) -> list[Job]: ...
    def log(self, role: ev.Role, job_id: str, lines: int | None = None) -> str | None: ...
    def folder_fault(self) -> ev.RunEnded | None: ...


@dataclass
class Verdict:
    events: list[ev.Event] = field(default_factory=list)  # what the driver would have recorded
    note: str = ""
    doubt: str | None = None  # why nothing can be said
    leftovers: list[str] = field(default_factory=list)  # jobs that would wait for nothing
    # Its events go into the journal: the scheduler will not tell them again, or a job may live on.
    is_final: bool = False


def unreported_ends(scene: ExitRecords, state: RunState, trials: Iterable[int]) -> list[ev.Event]:
    """Return the exit records that these trials have and the journal lacks, as a driver would."""
    ends: list[ev.Event] = []
    for trial in (state.trials[number] for number in sorted(set(trials))):
        start, known = trial.current or (None, None)
        if (
            state.launch
            and start
            and not known
            and (end := scene.exit_record(start.trial, start.attempt))
        ):
            ends.append(retries.decide(trial, end, state.launch))
    return ends


def is_up_to_date(scene: Scene, state: RunState, launch: ev.Launched, jobs: list[Job]) -> bool:
    """Tell whether the journal, as it was read here, can lack nothing that a job has written."""
    if not schedulers.of(launch).spans_hosts or not scene.may_lag():
        return True
    # Or else its last driver has left, and no job has started that could have followed it.
    waiting = {job.id for job in jobs if job.state is JobState.PENDING}
    expected = pool_size.counting(state, launch).keys()
    others = {job.id for job in jobs} - waiting - state.ended_jobs
    has_driver = state.driver is not None and state.driver_left is None
    return bool(waiting) and expected <= waiting and not others and not has_driver


def judge(
    scene: Scene,
    state: RunState,
    launch: ev.Launched,
    jobs: list[Job],
    unchanged_s: float,
    before: list[ev.Event],
) -> Verdict:
    """Decide whether a live run has died, from current job logs.

    Nothing has changed for `unchanged_s`. `before` is the last verdict on the same journal.
    """
    verdict = _by_what_shows(scene, state, launch, jobs, unchanged_s)
    ends_run = _ends_run(verdict.events)
    if _ends_run(before) and (ends_run or not any(job.live for job in jobs)):
        # The scheduler forgets how jobs ended. That changes no end, and brings no run back to life.
        ends = max(verdict.events[: -1 if ends_run else None], before[:-1], key=len)
        return Verdict([*ends, before[-1]], leftovers=verdict.leftovers, is_final=verdict.is_final)
    if ends_run and not state.is_in_epilogue and unchanged_s < LATE_FILE_S:
        if not is_up_to_date(scene, state, launch, jobs):
            return Verdict(
                doubt="None of the run's jobs is running, but its end has not been seen yet. "
                "A shared disk can show files late, so refresh again in two minutes."
            )
    return verdict


def _ends_run(events: list[ev.Event]) -> bool:
    return bool(events) and isinstance(events[-1], ev.RunEnded)


def _by_what_shows(
    scene: Scene,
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
    has_stayed = bool(launch.per_job) and unchanged_s >= takeover.NEVER_FOR_S
    if has_stayed and (end := takeover.never_starts(schedulers.of(launch), jobs)):
        ends = unreported_ends(scene, state, state.running)
        return Verdict([*ends, end], leftovers=[job.id for job in live], is_final=True)
    if any(job.state is not JobState.PENDING for job in able):
        return Verdict(note="" if state.running else _why_idle(scene, state, launch, live))
    fates = scene.fates(jobs, _suspects(state, launch, has_successor=bool(able)))
    if not jobs and all(job.state is JobState.GONE for job in fates):
        if unsure := _out_of_sight(scene, state, launch, unchanged_s):
            return unsure

    ends = unreported_ends(scene, state, state.running)
    state = state.after(ends)
    # A request that the next driver has yet to read may give it more to do.
    mail = scene.requests(state.requests)
    has_more = state.owes_reruns or (able and (mail or extensions.due(state)))
    end = None if has_more else run_endings.natural_end(state)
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
    # A job on a node that is only cut off goes on, and could yet drive the run.
    is_unsure = schedulers.of(launch).spans_hosts and any(
        job.state in (JobState.NODE_FAILED, JobState.GONE)
        for job in fates
        if job.id in state.holders
    )
    if is_unsure and not end and _may_have_driver(state, unchanged_s):
        return Verdict(ends, doubt=_DRIVER_MAY_LIVE)
    end = end or scene.folder_fault()
    if not end:
        end = _death(scene, state, launch, fates, unchanged_s)
        is_unsure |= _may_have_earlier_copy(state, launch, fates)
    elif end.status is Status.CANCELED:  # which did not reach a job that was given up before
        attempts = filter(None, (state.trials[number].current for number in state.queued))
        is_unsure |= any(attempt.end and attempt.end.may_still_run for attempt in attempts)
    leftovers = [job.id for job in live if job.state is not JobState.ENDING]
    return Verdict([*ends, end], leftovers=leftovers, is_final=is_unsure)


def _may_have_earlier_copy(state: RunState, launch: ev.Launched, fates: list[Job]) -> bool:
    """The scheduler tells only of a requeued job's last copy. The first may live on."""
    if not schedulers.of(launch).spans_hosts or any(j.state is JobState.COMPLETED for j in fates):
        return False  # a job that left by itself may have written an end that is yet to show
    attempts = (state.trials[number].current for number in (*state.running, *state.queued))
    return any(not attempt.end or attempt.end.may_still_run for attempt in filter(None, attempts))


def _may_have_driver(state: RunState, unchanged_s: float) -> bool:
    return unchanged_s < STALE_HEARTBEAT_S and bool(state.driver) and not state.driver_left


def _lost_attempts(state: RunState, launch: ev.Launched, fates: list[Job]) -> list[ev.AttemptEnded]:
    """The next driver will record these, but may wait in the queue for hours.

    Only it finds out how far each had got, so none is given up here.
    """
    over, ends = {job.id: job for job in fates if not job.live}, list[ev.AttemptEnded]()
    for trial in (state.trials[number] for number in sorted(state.running)):
        if job := over.get((start := trial.attempts[-1].start).job_id):
            if end := settle(start, Evidence(job, Traces(None), 0, may_lag=False), launch):
                ends.append(replace(end, retry=True))
    return ends


def _out_of_sight(
    scene: Scene, state: RunState, launch: ev.Launched, unchanged_s: float
) -> Verdict | None:
    """The scheduler knows none of the run's jobs. Say so if they may be alive all the same."""
    is_elsewhere = scene.is_elsewhere()
    has_pulse = unchanged_s < STALE_HEARTBEAT_S
    if not schedulers.of(launch).spans_hosts:  # only its own host can list its jobs
        return Verdict() if is_elsewhere and has_pulse else None
    if is_elsewhere:
        return Verdict(
            doubt=f"The run's jobs are on {launch.site}, and cannot be seen from here. The run may have ended."
        )
    return Verdict(doubt=_DRIVER_MAY_LIVE) if _may_have_driver(state, unchanged_s) else None


def _why_idle(scene: Scene, state: RunState, launch: ev.Launched, live: list[Job]) -> str:
    if launch.has_epilogue and run_endings.natural_end(state):
        return _IN_EPILOGUE
    workers = pool_size.in_pool({job.id: job for job in live})
    if not workers and state.driver:
        if said := scene.log("driver", state.driver.job_id, 2):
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
    elif launch.follows and first[0].after == ev.AFTER_RUN:
        note += f" It starts when {launch.follows['run']} has more to score."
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
    scene: Scene,
    state: RunState,
    launch: ev.Launched,
    fates: list[Job],
    unchanged_s: float,
) -> ev.RunEnded:
    if not fates and not state.driver:
        return run_endings.submission_cut_short()
    has_run = state.holders.keys() | ({state.driver.job_id} if state.driver else set())
    for job in (j for j in fates if j.id not in has_run and j.state not in _ENDED_FROM_OUTSIDE):
        if log := scene.log(job.role, job.id):
            return run_endings.job_cannot_start(job, log)
    if not schedulers.of(launch).has_queue:
        return run_endings.processes_gone(
            launch.site.rpartition("@")[2],
            terminated=state.driver_left is not None and state.driver_left.signaled,
            silent_for_s=unchanged_s if scene.is_elsewhere() else None,
        )
    if not fates or (schedulers.is_single(launch) and fates[0].state is JobState.TIMEOUT):
        return run_endings.out_of_walltime(launch, "")
    never_started = [job for job in fates if scene.log(job.role, job.id) is None]
    if state.driver and state.driver_left and state.driver_left.signaled and never_started:
        # Only a cancel ends a driver and also takes its successor out of the queue.
        return run_endings.canceled_by_hand(next((j for j in fates if j.id in has_run), fates[0]))
    told = next((job for job in fates if job.state is not JobState.GONE), fates[-1])
    return run_endings.no_driver_left(
        told, scene.place if never_started == fates and not state.driver else ""
    )
