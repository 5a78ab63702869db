"""Tries a cluster stage by stage, ending with a tiny real run."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from ..clusters.jobs import SchedulerError
from ..clusters.schedulers import BATCH
from ..model.errors import ExpmanError
from ..model.state import RunState
from ..model.units import plural
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot
from ..worker import probe
from . import cleanup, control, launch, submit
from .wait import wait_until


class Stage(NamedTuple):
    name: str
    problem: str | None  # with the setting that mends it


def diagnose(
    project: Project, cluster: str, pool: int, on_waiting: Callable[[str], None]
) -> Iterator[Stage]:
    """Yield each stage as it is settled, up to the first that fails. Nothing is left behind."""
    given = {"cluster": cluster, "pool": pool, "experiment": "expman check"}
    prepared = submit.prepare(project, probe.check, None, given)
    for stages in (_before_queueing(prepared.planned), _by_running(project, prepared, on_waiting)):
        with closing(stages):
            for stage in stages:
                yield stage
                if stage.problem:
                    return


def _before_queueing(planned: launch.Plan) -> Generator[Stage, None, None]:
    scheduler = BATCH.get(planned.launch.scheduler)
    if scheduler is None:
        return
    missing = ", ".join(command for command in scheduler.commands if not shutil.which(command))
    advice = "Correct `scheduler`, or load the scheduler's module before you start Jupyter."
    yield Stage("The commands are found", f"Not on PATH: {missing}. {advice}" if missing else None)

    for role, script in planned.scripts.items():
        keys = "under [clusters.NAME.driver]" if role == "driver" else "or `gpus`"
        problem = None
        try:
            scheduler.check(script)
        except SchedulerError as error:
            problem = (
                f"{error}\nChange `queue`, `account`, `cores`, `memory`, `walltime` {keys}, or leave a "
                f"directive out with `job_directives_skip`. The script was:\n{script}"
            )
        yield Stage(f"The {role}'s request is accepted", problem)

    scripts = [planned.scripts["driver"]] * 2 + [planned.scripts["worker"]] * planned.launch.pool
    held: list[str] = []
    problem = None
    try:
        held.extend(map(scheduler.hold, scripts))
    except SchedulerError as error:
        problem = f"Only {plural(len(held), 'job')} could be queued. {error}\nUse a smaller `pool`, or another `queue`."
    finally:
        scheduler.cancel(held)
    yield Stage(f"There is room for the pool of {planned.launch.pool} and two more jobs", problem)


def _by_running(
    project: Project, prepared: submit.Prepared, on_waiting: Callable[[str], None]
) -> Generator[Stage, None, None]:
    run = submit.submit(project, prepared)
    told = {""}

    def reached(sign: Callable[[RunState], object], name: str, advice: str) -> Stage:
        def settled(snapshot: Snapshot) -> bool:
            if (note := snapshot.refreshed.error or snapshot.refreshed.note) not in told:
                told.add(note)
                on_waiting(note)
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
            "A job can submit jobs",
            "Give the driver a `queue` whose nodes may submit, or load the scheduler's module in `job_script_prologue`.",
        )
        yield reached(
            lambda state: state.trials[0].result,
            "A worker connects and runs a trial",
            "Set `interface` to a network that all nodes share, and check `job_script_prologue`.",
        )
        yield from _compare(run, prepared.planned.launch.gpus)
    finally:
        control.ask(run, "cancel")
        with suppress(ExpmanError):
            cleanup.cleanup(run, force=True)
            project.withdraw(run)


def _compare(run: RunFolder, gpus: int) -> Iterator[Stage]:
    result = run.snapshot().state.trials[0].result
    there = result.returned if result else {}
    differences = [
        f"{name} is {version} here and {there.get(name, 'missing')} there."
        for name, version in probe.versions().items()
        if there.get(name) != version
    ]
    advice = "Make `job_script_prologue` load the environment that this Python is in."
    yield Stage(
        "Python and the packages are the same",
        " ".join([*differences, advice]) if differences else None,
    )
    if gpus:
        advice = "Choose a `queue` with GPUs, and ask for them as this site does, in `job_extra_directives` or `resource_spec`."
        seen = int(str(there.get("gpus")))
        yield Stage(
            "The GPUs are visible",
            f"The worker sees {seen} of {gpus}. {advice}" if seen < gpus else None,
        )
