"""`expman check`: tries a cluster stage by stage, ending with a tiny real run."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from ...control.pool import PROLOGUE_FAILED
from ...control.refusals import CANNOT_SUBMIT
from ...log import logged
from ...manager import guards
from ...manager.launch import first_jobs, launch, submit
from ...manager.steer import stop_restart
from ...manager.sync.wait import wait_until
from ...model import events as ev
from ...model.errors import ExpmanError, suggest
from ...model.manifest import minor
from ...model.state import RunState
from ...model.units import plural
from ...store import leases
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from ...store.transport import UnreachableError
from ...worker import probe
from .. import places, profiles, resources, schedulers
from ..schedulers.base import Job, JobState, SchedulerError
from ..schedulers.batch import BatchScheduler
from . import leftovers


class Stage(NamedTuple):
    name: str
    problem: str | None  # with the setting that fixes it
    advice: str = ""  # what the site is like, and the profile's lines that suit it


_PROBE_WAITS_S = 60


def diagnose(
    project: Project, cluster: str, pool: int, on_waiting: Callable[[str], None]
) -> Generator[Stage, None, None]:
    """Yield each stage as it is settled, up to the first that fails. Nothing is left behind.

    `on_waiting` is told again and again why the check waits, if that is known. It may raise.
    """
    given = {"cluster": cluster, "pool": pool, "experiment": leftovers.EXPERIMENT}
    settings = profiles.resolve(cluster, project.root, {}).model_dump(exclude_unset=True)
    if (transport := places.trusted_transport_of(settings)).host:
        try:
            transport.call(probe.versions)
        except UnreachableError as error:
            yield Stage(f"ssh logs in to {transport.host}, and starts Python", str(error))
            return
        yield Stage(f"ssh logs in to {transport.host}, and starts Python", None)
    workdir = str(project.root)  # the server's own folder is not the user's
    has_queue = schedulers.named(settings["scheduler"]).has_queue
    has_jobs = has_queue and settings.get("allocation") != "single"
    # A job is no larger than its sweep.
    trials = {
        "seed": range(2 * max(pool, settings.get("per_job", 1), 16) if has_jobs else pool),
        "wait_s": _PROBE_WAITS_S * has_jobs,
    }
    prepared = submit.prepare(project, probe.check, trials, given, workdir)
    uid, planned = prepared.spec.uid, prepared.planned
    if has_jobs:  # two are tried, and their driver has to queue the successor
        two_jobs = replace(
            planned.launch, pool=_jobs_to_try(planned.launch) * planned.launch.per_job
        )
        planned = replace(planned, launch=two_jobs, successors=0)
    running = _by_running(
        project, replace(prepared, planned=planned), on_waiting, has_jobs=has_jobs
    )
    with leftovers.leaving_nothing(project, uid, planned.launch):
        for stages in (_before_queueing(prepared.planned, uid), running):
            with closing(stages):
                for stage in stages:
                    yield stage
                    if stage.problem:
                        return


def _jobs_to_try(started: ev.Launched) -> int:
    """A job of unknown size might take the whole pool, and the second would then be sent away."""
    return 1 if started.fills_node else 2


def _lines(started: ev.Launched, what: str, *lines: str) -> str:
    return "\n".join([f"{what} Add this to expman.toml:", f"[clusters.{started.cluster}]", *lines])


def _before_queueing(planned: launch.Plan, uid: str) -> Generator[Stage, None, None]:
    started = planned.launch
    scheduler = places.batch_scheduler_of(started.profile, started.server)
    if scheduler is None:
        return
    missing = ", ".join(scheduler.missing_commands())
    advice = "Correct `scheduler`, or load the scheduler's module in your shell's profile, or set `ssh` to a login node."
    yield Stage("The commands are found", f"Not on PATH: {missing}. {advice}" if missing else None)

    for _, role, script in planned.jobs:
        name = "The driver's own job is accepted" if role == "driver" else "The request is accepted"
        try:
            notes = [scheduler.check(script)]
        except SchedulerError as error:
            queue = _unknown_queue(scheduler, started, role)
            yield Stage(name, f"{error}\n{queue or resources.advice(started, role, error, script)}")
        else:
            notes += [_about_nodes(started), *planned.warnings] * (role == "worker")
            yield Stage(name, None, "\n".join(filter(None, notes)))
    yield from _listing(scheduler, planned, uid)
    if not schedulers.is_single(started):
        yield _room(scheduler, planned, uid)


def _unknown_queue(scheduler: BatchScheduler, started: ev.Launched, role: ev.Role) -> str:
    table = f"clusters.{started.cluster}{'.driver' * (role == 'driver')}"
    settings = started.profile["driver"] if role == "driver" else started.profile
    with logged("list the queues", SchedulerError):
        known = [queue.name for queue in scheduler.queues()]
        for name in str(settings.get("queue", "")).partition("@")[0].split(","):
            if name and known and name not in known:
                return f"There is no queue {name!r}.{suggest(name, known)} Set `queue` under [{table}] to one of: {', '.join(known)}."
    return ""


def _about_nodes(started: ev.Launched) -> str:
    if not started.whole_nodes:
        return ""
    if started.gpus or "cores" in started.profile:
        return "This queue gives whole nodes. A job runs as many workers as fit on its node."
    what = "This queue gives whole nodes. To fill them, say what one worker needs."
    return _lines(started, what, "gpus = 1  # or, with no GPUs, cores = 4")


def _listing(scheduler: BatchScheduler, planned: launch.Plan, uid: str) -> Iterator[Stage]:
    """A job that the scheduler's listing hid, or showed in another form, would pass for gone."""
    try:
        held = scheduler.hold(planned.scripts[""]["worker"], leftovers.held_job_name(uid))
    except SchedulerError:
        return  # at a limit on jobs, which the next stage reports
    try:
        problem = _misread(next((job for job in scheduler.jobs() if job.id == held), None), planned)
    except SchedulerError as error:
        problem = str(error)
    finally:
        scheduler.cancel([held])
    advice = (
        "If the site has replaced the scheduler's commands with scripts of its own, put the real ones first on PATH. "
        "Otherwise upgrade jupyter-expman, or report this with the scheduler's version."
    )
    yield Stage("The scheduler's list of jobs is understood", problem and f"{problem}\n{advice}")


def _misread(held: Job | None, planned: launch.Plan) -> str | None:
    if held is None:
        return "A job was queued, but the scheduler's list does not show it."
    if held.state is not JobState.PENDING:
        return f"Job {held.id} is on hold, but the list seems to say that it {held.state.value}."
    if planned.launch.walltime_s and held.time_left_s is None:
        return f"The list does not show the walltime of job {held.id} in a known form."
    return None


def _room(scheduler: BatchScheduler, planned: launch.Plan, uid: str) -> Stage:
    started = planned.launch
    jobs = first_jobs.count(started, planned.trials)
    name = f"There is room for a pool of {started.pool}, in {plural(jobs, 'job')}"
    held: list[str] = []
    refusal = ""
    try:
        for _ in range(jobs + planned.successors):
            held.append(scheduler.hold(planned.scripts[""]["worker"], leftovers.held_job_name(uid)))
    except SchedulerError as error:
        refusal = f"Only {plural(len(held), 'job')} could be queued. {error}"
    finally:
        scheduler.cancel(held)

    def in_fewer_jobs(what: str, most: int) -> str:
        per_job = (
            f"per_job = {math.ceil(started.pool / most)}  # if that many workers fit on one node"
        )
        return _lines(started, f"{what}\nUse fewer, larger jobs for the same pool.", per_job)

    if len(held) < jobs:
        return Stage(name, in_fewer_jobs(refusal, max(1, len(held) - 1)) if held else refusal)
    limit = scheduler.running_limit(started.profile)
    limited = f"You may run {plural(limit, 'job')} at a time." if limit else ""
    if limit and limit < jobs:
        limited = in_fewer_jobs(limited, limit)
    no_successor = (
        refusal and f"The queue has no room for all the jobs that `successors` asks for. {refusal}"
    )
    return Stage(name, None, "\n".join(filter(None, [limited, no_successor])))


def _by_running(
    project: Project,
    prepared: submit.Prepared,
    on_waiting: Callable[[str], None],
    *,
    has_jobs: bool,
) -> Generator[Stage, None, None]:
    started = prepared.planned.launch
    project.create_store()
    with leases.holding(project.store, prepared.spec.uid, "check"):
        try:
            run = submit.submit(project, prepared)
        except ExpmanError as error:
            yield Stage("The run is submitted", str(error))
            return

        def reached(sign: Callable[[RunState], object]) -> RunState:
            def settled(snapshot: Snapshot) -> bool:
                on_waiting(snapshot.refreshed.error or snapshot.refreshed.note)
                return bool(sign(snapshot.state)) or not snapshot.state.live

            return wait_until(run, settled).state

        def stage(name: str, sign: Callable[[RunState], object], advice: str) -> Stage:
            state = reached(sign)
            return Stage(
                name, None if sign(state) else f"{state.reason or state.trials[0].reason}\n{advice}"
            )

        yield stage(
            "A job starts, and sees the job folder and this Python",
            lambda state: state.driver,
            "Check `job_script_prologue`, and that the nodes share the project's folder or `scratch`.",
        )
        works = "A worker runs a trial", "Check `job_script_prologue`, `python` and `interface`."
        state = reached(lambda state: state.trials[0].attempts)
        if started.has_prologue or state.warned.get(PROLOGUE_FAILED):
            yield Stage("The prologue runs", state.warned.get(PROLOGUE_FAILED))
        if has_jobs and state.live and _jobs_to_try(started) > 1:
            # While the second job waits, the driver has no need to queue another.
            state = reached(
                lambda s: len(s.holders) > started.has_driver_job + 1 or s.trials[0].result
            )
            yield _second_job(started, state)
        if has_jobs and state.live:
            if "successors" not in started.profile and not state.trials[0].result:
                state = reached(
                    lambda s: _has_successor(s) or s.warned.get(CANNOT_SUBMIT) or s.trials[0].result
                )
                yield _submitting(started, state)
            stop_restart.ask(run, "stop")
        yield stage(works[0], lambda state: state.trials[0].result, works[1])
        yield from _compare(run, started, on_waiting)


def _has_successor(state: RunState) -> bool:
    return any(job.after for job in state.jobs.values())


def _second_job(started: ev.Launched, state: RunState) -> Stage:
    name = "A second job reaches the driver"
    if sum(bool(job.workers) for job in state.holders.values()) > 1:
        return Stage(name, None)
    running = [job for job in guards.listed_jobs(started) if job.state is JobState.RUNNING]
    if any(job.id not in state.holders and job.id not in state.ended_jobs for job in running):
        return Stage(
            name,
            "The second job is running, but has not reached the driver. Set `interface` to a network that all nodes share.",
        )
    untried = "No second job started in time. So the check could not test whether jobs can reach each other, or can submit jobs."
    return Stage("One job runs by itself", None, untried)


def _submitting(started: ev.Launched, state: RunState) -> Stage:
    if _has_successor(state):
        return Stage("A job can submit jobs", None)
    if not state.warned.get(CANNOT_SUBMIT):
        what = "A third job could not be queued beside these two, so you seem to be at a limit on queued jobs."
        return Stage(
            "Two jobs run",
            None,
            f"{what} Raise `per_job`, so that the pool needs fewer jobs than that limit.",
        )
    what = state.warned[CANNOT_SUBMIT].partition("\n")[0].strip()
    what += "\nSo a run that lasts longer than its walltime must queue its later jobs at the start."
    return Stage("Jobs can be queued from here only", None, _lines(started, what, "successors = 3"))


def _compare(
    run: RunFolder, started: ev.Launched, on_note: Callable[[str], None]
) -> Iterator[Stage]:
    result = run.snapshot().state.trials[0].result
    there = result.returned if result else {}
    differences = [
        f"{name} is {version} here and {there.get(name, 'missing')} there."
        for name, version in probe.versions().items()
        if there.get(name) != version
    ]
    problem = None
    if not started.has_other_python:
        advice = "Make `job_script_prologue` load the environment that this Python is in."
        problem = " ".join([*differences, advice]) if differences else None
    elif minor(str(there.get("Python"))) != minor(probe.versions()["Python"]):
        on_note(
            f"{differences[0]} Scripts and functions in .py files will work. "
            "For a function defined in a notebook, set `python` to the same version."
        )
    elif differences:  # two machines rarely agree, and mostly need not
        on_note(
            " ".join(
                [
                    *differences,
                    "If a function or an output does not load, install the same versions.",
                ]
            )
        )
    if problem or not differences:
        yield Stage("Python and the packages are the same", problem)
    gpus = started.gpus
    if gpus:
        advice = "Choose a `queue` with GPUs, and ask for them as this site does, in `job_extra_directives` or `resource_spec`."
        seen = int(str(there.get("gpus")))
        yield Stage(
            "The GPUs are visible",
            f"The worker sees {seen} of {gpus}. {advice}" if seen < gpus else None,
        )
