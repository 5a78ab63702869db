"""Works out what each job of a launch asks for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import format_duration, parse_duration
from ..store.job_folder import JobFolder
from . import job_scripts, runtime, schedulers
from .schedulers.base import SchedulerError

_DEFAULT_GRACE_S = 300.0

Scripts = dict[ev.Role, str]


def settle(launch: ev.Launched, folder: JobFolder) -> tuple[ev.Launched, Scripts]:
    """On the cluster: return the launch with its resources filled in, and its job scripts."""
    scripts: Scripts = {}
    launch = schedulers.of(launch).fit(launch, folder)
    if schedulers.batch_of(launch):
        reply = _ask_jobqueue(launch, folder)
        scripts = reply.pop("scripts")
        launch = replace(launch, **reply)
    return replace(launch, grace_s=_grace(launch.profile.get("grace"), launch.walltime_s)), scripts


def jobs_of(launch: ev.Launched) -> dict[ev.Role, int]:
    """Return the roles that are jobs, each with the number of workers that it starts inside itself."""
    if schedulers.is_single(launch):
        return {"driver": launch.pool}
    return {"driver": 0, "worker": launch.pool if launch.ranks > 1 else 0}


def refused(launch: ev.Launched, role: ev.Role, error: SchedulerError, script: str) -> ExpmanError:
    scheduler = schedulers.batch_of(launch)
    advice = (
        "The scheduler cannot be reached from here. Try again later, or where its own commands work."
        if scheduler and scheduler.is_unreachable(error)
        else f"Change the request, in the options or in the cluster's profile. The script was:\n\n{script}"
    )
    return ExpmanError(
        f"The {role}'s job could not be queued, so nothing was started. {error}\n{advice}"
    )


def _ask_jobqueue(launch: ev.Launched, folder: JobFolder) -> dict[str, Any]:
    roles: list[ev.Role] = ["driver", "worker"]
    roles += ["rank"] if launch.ranks > 1 else []
    commands = {role: runtime.command(folder, launch, role) for role in roles}
    request = {
        "profile": launch.profile,
        "jobs": jobs_of(launch),
        "workdir": launch.workdir,
        "commands": commands,
        "logs": str(folder.job_logs_dir(launch.chapter)),
    }
    return job_scripts.write(request)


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
