"""Works out what each job of a launch asks for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import format_duration, parse_duration
from ..store.job_folder import JobFolder
from . import job_scripts, other_sizes, runtime, schedulers
from .job_sizes import Wish
from .other_sizes import Wanted
from .schedulers.base import SchedulerError

_DEFAULT_GRACE_S = 300.0

Scripts = dict[ev.Role, str]


class _Settled(NamedTuple):
    launch: ev.Launched
    scripts: Scripts
    warnings: list[str]


def settle(
    launch: ev.Launched, folder: JobFolder, trials: list[int]
) -> tuple[ev.Launched, dict[str, Scripts], list[str]]:
    """On the cluster: return the launch with its resources filled in, its job scripts by size, and warnings.

    `trials` says how many meet no rule of `resources`, and then how many meet each.
    """
    if poll := launch.profile.get("poll"):
        launch = replace(launch, poll_s=parse_duration("poll", poll))
    if schedulers.batch_of(launch):
        has_table = bool(launch.profile.get("driver", {}).keys() - {"python"})
        launch = replace(launch, has_driver_job=has_table and not schedulers.is_single(launch))
    # A size that no trial has yet may get some when the run is extended.
    (own,) = _settle_each([(launch, max(1, trials[0]), Wanted("", 0, {}))], folder)
    sizes, launch = other_sizes.wanted(own.launch), replace(launch, pool=own.launch.pool)
    wishes = [(size.applied_to(launch), max(1, trials[size.rule]), size) for size in sizes]
    every = [own, *_settle_each(wishes, folder)]
    first, *others = other_sizes.with_slots(
        [s.launch for s in every], first_is_used=bool(trials[0])
    )
    return (
        other_sizes.joined(first, list(zip(sizes, others, strict=True))),
        {one.launch.size: one.scripts for one in every if one.scripts},
        list(dict.fromkeys(text for one in every for text in one.warnings)),
    )


def _settle_each(
    wishes: list[tuple[ev.Launched, int, Wanted]], folder: JobFolder
) -> list[_Settled]:
    """Each is a launch of one size, with the number of its trials, and what only it asks for."""
    launches = [schedulers.of(launch).fit(launch, folder) for launch, _, _ in wishes]
    replies: list[dict[str, Any]] = [{"launch": {}, "scripts": {}, "warnings": []}] * len(wishes)
    if launches and schedulers.batch_of(launches[0]):
        replies = job_scripts.write([_for_jobqueue(*wish, folder) for wish in wishes])
    found = []
    for launch, reply in zip(launches, replies, strict=True):
        filled = replace(launch, **reply["launch"])
        grace_s = _grace(filled.profile.get("grace"), filled.walltime_s)
        found.append(
            _Settled(replace(filled, grace_s=grace_s), reply["scripts"], reply["warnings"])
        )
    return found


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
    if launch.size:
        rule = launch.sizes[launch.size]["rule"]
        keys = "`resources`" if launch.size == str(rule) else "`max_memory`"
        asks = ", ".join(f"{k}={v}" for k, v in launch.sizes[launch.size]["asks"].items())
        where = f"by which some jobs ask for {asks}"
    elif role == "driver":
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


def _for_jobqueue(
    launch: ev.Launched, trials: int, size: Wanted, folder: JobFolder
) -> dict[str, Any]:
    has: dict[ev.Role, bool] = {
        "worker": True,
        "driver": launch.has_driver_job and not launch.size,
        "rank": launch.ranks > 1,
    }
    commands = {r: runtime.command(folder, launch, runtime.program_of(r)) for r in has if has[r]}
    return {
        "profile": launch.profile,
        "asks": size.asks,
        "memory_is_limit": size.is_limit,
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
