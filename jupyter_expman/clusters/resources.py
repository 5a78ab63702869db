"""Works out what each job of a launch asks for."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from dataclasses import replace
from typing import Any

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import format_duration, parse_duration, parse_gpus, parse_size, plural
from ..store.job_folder import JobFolder
from . import hardware, runtime
from .schedulers.base import SchedulerError

_DEFAULT_GRACE_S = 300.0
_UNREACHED = re.compile(
    "Unable to contact|configuration source|process configuration file|cannot connect to server|did not answer within"
)
_RUN_JOBQUEUE = f"""\
import gc, os, sys
sys.path[0] = sys.argv[1]  # in place of the user's folder, whose files would shadow the library's
sys.modules["numpy"] = None  # these two save a quarter of the time that Dask takes to import
gc.disable()
import {__package__}.job_scripts
{__package__}.job_scripts.main()
sys.stdout.flush()
os._exit(0)
"""

Scripts = dict[ev.Role, str]


def settle(launch: ev.Launched, folder: JobFolder) -> tuple[ev.Launched, Scripts]:
    """On the cluster: return the launch with its resources filled in, and its job scripts."""
    scripts: Scripts = {}
    if launch.scheduler == "local":
        launch = _share_this_machine(launch)
    elif launch.scheduler == "slurm" and "\\" in str(folder.path):
        raise ExpmanError(
            f"Slurm cannot write logs under {folder.path.parent}, as the path has a backslash. "
            "Rename the folder, or set `scratch` in the cluster's profile."
        )
    else:
        reply = _ask_jobqueue(launch, folder)
        scripts = reply.pop("scripts")
        launch = replace(launch, **reply)
    return replace(launch, grace_s=_grace(launch.profile.get("grace"), launch.walltime_s)), scripts


def jobs_of(launch: ev.Launched) -> dict[ev.Role, int]:
    """Return the roles that are jobs, each with the number of workers that it starts inside itself."""
    if launch.is_single:
        return {"driver": launch.pool}
    return {"driver": 0, "worker": launch.pool if launch.ranks > 1 else 0}


def refused(role: ev.Role, error: SchedulerError, script: str) -> ExpmanError:
    advice = (
        "The scheduler cannot be reached from here. Try again later, or where its own commands work."
        if _UNREACHED.search(str(error))
        else f"Change the request, in the options or in the cluster's profile. The script was:\n\n{script}"
    )
    return ExpmanError(
        f"The {role}'s job could not be queued, so nothing was started. {error}\n{advice}"
    )


def _share_this_machine(launch: ev.Launched) -> ev.Launched:
    devices, given = hardware.visible_gpus(), launch.profile
    even_share = max(1, len(devices) // launch.pool) if devices else 0
    _, gpus = parse_gpus(given.get("gpus", even_share))
    if gpus > len(devices):
        raise ExpmanError(
            f"gpus={gpus} was asked for, and this machine shows {plural(len(devices), 'GPU')}. "
            "Ask for fewer, or choose a cluster that has them."
        )
    return replace(
        launch,
        cores=given.get("cores") or max(1, hardware.usable_cores() // launch.pool),
        gpus=gpus,
        devices=devices,
        memory_bytes=parse_size("memory", given["memory"]) if "memory" in given else None,
        walltime_s=parse_duration("walltime", given["walltime"]) if "walltime" in given else None,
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
    done = subprocess.run(
        [sys.executable, "-c", _RUN_JOBQUEUE, str(runtime.IMPORT_ROOT)],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise ExpmanError(f"dask-jobqueue could not write the job scripts: {last_line}")
    reply: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return reply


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
