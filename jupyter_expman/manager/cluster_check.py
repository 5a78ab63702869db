"""`expman check`: tries a cluster stage by stage, ending with a tiny real run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..clusters import places, profiles, schedulers
from ..clusters.schedulers.base import SchedulerError
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError, explaining
from ..model.manifest import minor
from ..model.state import RunState
from ..model.units import plural
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot
from ..store.transport import UnreachableError
from ..worker import probe
from . import cleanup, control, launch, submit
from .wait import wait_until


class Stage(NamedTuple):
    name: str
    problem: str | None  # with the setting that mends it


def diagnose(
    project: Project, cluster: str, pool: int, on_waiting: Callable[[str], None]
) -> Generator[Stage, None, None]:
    """Yield each stage as it is settled, up to the first that fails. Nothing is left behind.

    `on_waiting` is told again and again why the check waits, if that is known. It may raise.
    """
    given = {"cluster": cluster, "pool": pool, "experiment": "expman check"}
    settings = profiles.resolve(cluster, project.root, {}).model_dump(exclude_unset=True)
    if (transport := places.trusted_transport_of(settings)).host:
        try:
            transport.call(probe.versions)
        except UnreachableError as error:
            yield Stage(f"ssh logs in to {transport.host}, and starts Python", str(error))
            return
        yield Stage(f"ssh logs in to {transport.host}, and starts Python", None)
    workdir = str(project.root)  # the server's own folder is not the user's
    # A single allocation is no larger than its sweep.
    trials = {"seed": range(pool if settings.get("allocation") == "single" else 1)}
    prepared = submit.prepare(project, probe.check, trials, given, workdir)
    for stages in (_before_queueing(prepared.planned), _by_running(project, prepared, on_waiting)):
        with closing(stages):
            for stage in stages:
                yield stage
                if stage.problem:
                    return


def _before_queueing(planned: launch.Plan) -> Generator[Stage, None, None]:
    scheduler = places.batch_scheduler_of(planned.launch.profile)
    if scheduler is None:
        return
    missing = ", ".join(scheduler.missing_commands())
    advice = "Correct `scheduler`; load the scheduler's module in your shell's profile; or set `ssh` to a login node."
    yield Stage("The commands are found", f"Not on PATH: {missing}. {advice}" if missing else None)

    for role, script in planned.jobs.items():
        keys = (
            "under [clusters.NAME.driver]"
            if role == "driver" and not schedulers.is_single(planned.launch)
            else "or `gpus`"
        )
        problem = None
        try:
            scheduler.check(script)
        except SchedulerError as error:
            problem = (
                f"{error}\nChange `queue`, `account`, `cores`, `memory`, `walltime` {keys}, or leave a "
                f"directive out with `job_directives_skip`. The script was:\n{script}"
            )
        yield Stage(f"The {role}'s request is accepted", problem)

    if schedulers.is_single(planned.launch):
        return
    scripts = [planned.scripts["driver"]] * 2 + [planned.scripts["worker"]] * planned.launch.pool
    held: list[str] = []
    problem = None
    try:
        held.extend(map(scheduler.hold, scripts))
    except SchedulerError as error:
        problem = f"Only {plural(len(held), 'job')} could be queued. {error}\nUse a smaller `pool`, another `queue`, or `allocation = 'single'`."
    finally:
        scheduler.cancel(held)
    yield Stage(f"There is room for the pool of {planned.launch.pool} and two more jobs", problem)


def _by_running(
    project: Project, prepared: submit.Prepared, on_waiting: Callable[[str], None]
) -> Generator[Stage, None, None]:
    try:
        run = submit.submit(project, prepared)
    except ExpmanError as error:
        yield Stage("The run is submitted", str(error))
        return
    is_single = schedulers.is_single(prepared.planned.launch)

    def reached(sign: Callable[[RunState], object], name: str, advice: str) -> Stage:
        def settled(snapshot: Snapshot) -> bool:
            on_waiting(snapshot.refreshed.error or snapshot.refreshed.note)
            return bool(sign(snapshot.state)) or not snapshot.state.live

        state = wait_until(run, settled).state
        return Stage(
            name, None if sign(state) else f"{state.reason or state.trials[0].reason}\n{advice}"
        )

    try:
        yield reached(
            lambda state: state.driver,
            "The nodes see the job folder and this Python",
            "Set `scratch` to storage that the nodes share, and check `job_script_prologue`.",
        )
        yield reached(
            lambda state: len(state.jobs) > 1,
            "The job can start workers" if is_single else "A job can submit jobs",
            "Load the scheduler's module in `job_script_prologue`."
            + ("" if is_single else " If the site forbids this, set `allocation = 'single'`."),
        )
        yield reached(
            lambda state: state.trials[0].result,
            "A worker connects and runs a trial",
            "Set `interface` to a network that all nodes share, and check `job_script_prologue`.",
        )
        yield from _compare(run, prepared.planned.launch, on_waiting)
    finally:
        control.ask(run, "cancel")
        with logged(f"remove {run.id}", ExpmanError):
            cleanup.cleanup(run, force=True)
            project.withdraw(run)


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
            f"{differences[0]} Scripts and functions in .py files run there. For a notebook's, set `python` to the same version."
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


class _GivenUpError(Exception):
    pass


@dataclass
class Check:
    """One that goes on in the background, for a view that looks in now and then."""

    stages: list[Stage] = field(default_factory=list)
    note: str = ""
    running: bool = True
    given_up: bool = False


_checks: dict[tuple[Path, str], Check] = {}


def latest(project: Project, cluster: str) -> Check | None:
    return _checks.get((project.root, cluster))


def start(project: Project, cluster: str) -> None:
    if not ((going := latest(project, cluster)) and going.running):
        _checks[project.root, cluster] = check = Check()
        threading.Thread(target=_work, args=(project, cluster, check), daemon=True).start()


def give_up(project: Project, cluster: str) -> None:
    if check := latest(project, cluster):
        check.given_up = check.running


def _work(project: Project, cluster: str, check: Check) -> None:
    def on_note(note: str) -> None:
        if check.given_up:
            raise _GivenUpError
        check.note = note

    try:
        with suppress(_GivenUpError), explaining(f"check {cluster}"):
            for stage in diagnose(project, cluster, 1, on_note):
                check.stages.append(stage)
    except ExpmanError as error:
        check.stages.append(Stage("The profile can be used", str(error)))
    finally:
        check.running = False
