"""Works out what each job of a launch asks for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import format_duration, parse_duration
from ..store.job_folder import JobFolder
from . import job_scripts, runtime, schedulers
from .job_sizes import Wish
from .schedulers.base import SchedulerError

_DEFAULT_GRACE_S = 300.0

Scripts = dict[ev.Role, str]


def settle(
    launch: ev.Launched, folder: JobFolder, trials: int
) -> tuple[ev.Launched, Scripts, list[str]]:
    """On the cluster: return the launch with its resources filled in, its job scripts, and warnings."""
    scripts: Scripts = {}
    warnings: list[str] = []
    if poll := launch.profile.get("poll"):
        launch = replace(launch, poll_s=parse_duration("poll", poll))
    launch = schedulers.of(launch).fit(launch, folder)
    if schedulers.batch_of(launch):
        has_table = bool(launch.profile.get("driver", {}).keys() - {"python"})
        launch = replace(launch, has_driver_job=has_table and not schedulers.is_single(launch))
        reply = _ask_jobqueue(launch, folder, trials)
        scripts, warnings, launch = (
            reply["scripts"],
            reply["warnings"],
            replace(launch, **reply["launch"]),
        )
    grace_s = _grace(launch.profile.get("grace"), launch.walltime_s)
    return replace(launch, grace_s=grace_s), scripts, warnings


def advice(launch: ev.Launched, role: ev.Role, error: SchedulerError, script: str) -> str:
    """Say what to do about a refused request."""
    if schedulers.of(launch).is_unreachable(error):
        return (
            "The scheduler did not answer, so the request itself may be fine. "
            "Try again later, or from a machine where the scheduler's commands work."
        )
    keys, where = (
        "`queue`, `account`, `gpus`, `cores`, `memory` or `walltime`",
        "in the options or in the cluster's profile",
    )
    if role == "driver":
        where = f"under [clusters.{launch.cluster}.driver], or remove that table: any job can drive the run"
    elif launch.ranks > 1:
        keys = f"`ranks` (a job asks for all {launch.ranks}), `per_job` (how many of them go on one node), {keys}"
    elif launch.per_job > 1 and not schedulers.is_single(launch):
        keys = f"`per_job` (a job asks for {launch.per_job} workers' resources on one node), {keys}"
    return f"Change {keys}, {where}. To remove a directive, use `job_directives_skip`. The script was:\n\n{script}"


def refused(launch: ev.Launched, role: ev.Role, error: SchedulerError, script: str) -> ExpmanError:
    which = "driver's job" if role == "driver" else "jobs"
    return ExpmanError(
        f"The {which} could not be queued, so nothing was started. {error}\n{advice(launch, role, error, script)}"
    )


def _ask_jobqueue(launch: ev.Launched, folder: JobFolder, trials: int) -> dict[str, Any]:
    has: dict[ev.Role, bool] = {
        "worker": True,
        "driver": launch.has_driver_job,
        "rank": launch.ranks > 1,
    }
    commands = {r: runtime.command(folder, launch, runtime.program_of(r)) for r in has if has[r]}
    inputs = {
        "profile": launch.profile,
        "wish": Wish(
            launch.pool,
            launch.pool_may_grow,
            trials,
            launch.ranks,
            schedulers.is_single(launch),
        ),
        "workdir": launch.workdir,
        "commands": commands,
        "logs": str(folder.job_logs_dir(launch.chapter)),
    }
    return job_scripts.write(inputs)


def _grace(given: str | None, walltime_s: float | None) -> float:
    if given is None:
        return min(_DEFAULT_GRACE_S, walltime_s / 5) if walltime_s else _DEFAULT_GRACE_S
    grace_s = parse_duration("grace", given)
    if walltime_s and grace_s >= walltime_s:
        raise ExpmanError(
            f"The profile's grace ({given}) leaves no time to train in a walltime of "
            f"{format_duration(walltime_s)}. Shorten the grace, or ask for a longer walltime."
        )
    return grace_s
