"""Writes job scripts with dask-jobqueue. Run it as a program, never as an import.

Importing dask-jobqueue replaces the handler of SIGINT, which would break a kernel's Interrupt.
It reads a request as JSON on standard input, and prints the scripts with the resolved resources.
"""

from __future__ import annotations

import json
import math
import re
import shlex
import sys
from typing import Any

import dask.config
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.slurm import SLURMJob

from ..model.errors import ExpmanError
from ..model.units import format_clock, parse_duration, parse_gpus, parse_size

Settings = dict[str, Any]

# What sizes a worker is not asked for again by the driver.
_DRIVER = {
    "cores": 1,
    "memory": "1GB",
    "gpus": 0,
    "job_cpu": None,
    "job_mem": None,
    "resource_spec": None,
    "job_script_epilogue": None,
}
_WORKERS_ONLY = re.compile(
    r"\s*(--gres|--gpu|-G|--mem|--cpus|-c|--exclusive|--ntasks|-n|--nodes|-N"
    r"|-l\s*(select|nodes|ncpus|n?gpus|p?v?mem|place)=)"
)


class _SlurmJob(SLURMJob):
    """Asks for memory in exact MiB, or else leaves it to the site."""

    def __init__(self, settings: Settings, tasks: int, **options: Any) -> None:
        kind, count = parse_gpus(settings["gpus"])
        gpus, megabytes = f"{kind}:{count}".lstrip(":"), _megabytes(settings)
        cores = settings.get("job_cpu") or settings["cores"]
        ours = [f"--gpus-per-task={gpus}" if tasks else f"--gres=gpu:{gpus}"] if count else []
        skipped = ["--mem="] if tasks or not megabytes else []
        if tasks:
            skipped.append("-n 1")
            ours.append(f"--ntasks={tasks}")
            ours += [f"--mem-per-cpu={math.ceil(megabytes / cores)}M"] if megabytes else []
        options["job_extra_directives"] = [
            *(directive for directive in ours if not _skips(settings, directive)),
            *options["job_extra_directives"],
        ]
        options["job_directives_skip"] = [*options["job_directives_skip"], *skipped]
        super().__init__(job_cpu=cores, job_mem=f"{megabytes}M", **options)


class _PbsJob(PBSJob):
    """Asks for GPUs too, in PBS's words or in Torque's."""

    def __init__(self, settings: Settings, tasks: int, **options: Any) -> None:
        (kind, gpus), count = parse_gpus(settings["gpus"]), tasks or 1
        cores, megabytes = settings["cores"], _megabytes(settings)
        given = settings.get("resource_spec")
        if kind and not given:
            raise ExpmanError(
                f"gpus={settings['gpus']!r} names a kind, and each PBS site has its own word for that. "
                "Give a number, and the kind in `resource_spec` or by `queue`."
            )
        if settings["scheduler"] == "torque":  # whose mem is that of the whole job
            spec = f"nodes={count}:ppn={cores}"
            parts = {f":gpus={gpus}": gpus, f",mem={megabytes * count}mb": megabytes}
        else:
            spec = f"select={count}:ncpus={cores}"
            parts = {f":ngpus={gpus}": gpus, f":mem={megabytes}mb": megabytes}
        spec += "".join(part for part, n in parts.items() if n and not _skips(settings, part))
        if given:  # it describes one worker
            spec = re.sub(r"\b(select|nodes)=1\b", rf"\1={count}", given)
        super().__init__(resource_spec=spec, **options)


def _skips(settings: Settings, directive: str) -> bool:
    return any(skip in directive for skip in settings.get("job_directives_skip") or ())


def _megabytes(settings: Settings) -> int:
    given = settings.get("job_mem") or settings.get("memory") or 0
    return math.ceil((given if isinstance(given, int) else parse_size("memory", given)) / (1 << 20))


def _walltime_s(settings: Settings) -> int | None:
    if not settings.get("walltime"):
        return None
    unit_s = 60 if settings["scheduler"] == "slurm" else 1  # Slurm counts in whole minutes
    return math.ceil(parse_duration("walltime", settings["walltime"]) / unit_s) * unit_s


def _asked_walltime_s(settings: Settings) -> int | None:
    """With its directive left out, only the scheduler knows a job's walltime."""
    seconds = _walltime_s(settings)
    flag = "-t " if settings["scheduler"] == "slurm" else "-l walltime="
    return None if _skips(settings, flag + format_clock(seconds or 0)) else seconds


def _script(request: dict[str, Any], role: str, settings: Settings) -> str:
    on_slurm, tasks = settings["scheduler"] == "slurm", request["jobs"].get(role, 0)
    job_id = '"$SLURM_JOB_ID"' if on_slurm else '"${PBS_JOBID%%.*}"'
    is_job = role in request["jobs"]  # or else a job starts this script, and tells it all this
    log = shlex.quote(f"{request['logs']}/{role}-")
    # PBS delivers a job's output only at its end, and starts it in a login shell, which resets PATH.
    for_pbs = [f"exec >>{log}{job_id}.log 2>&1"] * is_job + ['export PATH="${PBS_O_PATH:-$PATH}"']
    exports = settings.get("env", {}).items() if role != "driver" else ()
    walltime_s = _walltime_s(settings)
    job = (_SlurmJob if on_slurm else _PbsJob)(
        settings,
        tasks,
        job_name="expman",
        processes=1,
        cores=settings["cores"],
        memory=1,  # which only dask-jobqueue's own worker command would use
        walltime=walltime_s and format_clock(walltime_s),
        queue=settings.get("queue"),
        account=settings.get("account"),
        shebang=settings.get("shebang"),
        job_extra_directives=settings.get("job_extra_directives") or [],
        job_directives_skip=settings.get("job_directives_skip") or [],
        job_script_prologue=[
            *([] if on_slurm else for_pbs),
            f"cd {shlex.quote(request['workdir'])}",
            *(settings.get("job_script_prologue") or []),
            *(f"export {name}={shlex.quote(value)}" for name, value in exports),
        ],
    )
    # A container may see none of the scheduler's variables.
    own_id = [f"job={job_id}"] if role == "worker" and is_job else []
    name = '"$PBS_JOBNAME"' if is_job and not on_slurm else '"$@"'
    command = " ".join([shlex.join(request["commands"][role]), *own_id, name])
    epilogue = settings.get("job_script_epilogue")
    # The shell outlasts the scheduler's TERM, and under -e the worker's failure. The first trap
    # leaves the worker its own handling of TERM; the second is inherited by the epilogue's commands.
    before = ["trap : TERM", "code=0", f"{command} || code=$?", "trap '' TERM"]
    lines = [*before, *(epilogue or ()), "exit $code"]
    job._command_template = "\n".join(lines) if epilogue else f"exec {command}"
    if not is_job:
        job.job_header = ""
    return str(job.job_script())


def build(request: dict[str, Any]) -> dict[str, Any]:
    profile = request["profile"]
    section = dask.config.get(f"jobqueue.{'slurm' if profile['scheduler'] == 'slurm' else 'pbs'}")
    defaults = {key.replace("-", "_"): value for key, value in section.items() if value is not None}
    # In the YAML these stand in place of cores and memory, so they must not beat a profile's.
    for key, overriders in {
        "cores": ["job_cpu", "resource_spec"],
        "memory": ["job_mem", "resource_spec"],
        "gpus": ["resource_spec"],
    }.items():
        for overrider in overriders if key in profile else ():
            defaults.pop(overrider, None)
    worker = {"cores": 1, "gpus": 0, **defaults, **profile}
    shared = [
        line for line in worker.get("job_extra_directives") or [] if not _WORKERS_ONLY.match(line)
    ]
    driver = {**worker, **_DRIVER, "job_extra_directives": shared, **profile.get("driver", {})}
    if request["jobs"]["driver"]:
        driver = {**worker, "job_script_epilogue": None}
    by_role = {"driver": driver, "worker": worker, "rank": worker}
    if "rank" in request["commands"]:
        by_role["worker"] = {**worker, "job_script_epilogue": None}
    return {
        "scripts": {role: _script(request, role, by_role[role]) for role in request["commands"]},
        "cores": worker["cores"],
        "gpus": parse_gpus(worker["gpus"])[1],
        "memory_bytes": _megabytes(worker) << 20 or None,
        "walltime_s": _asked_walltime_s(worker),
        "driver_walltime_s": _asked_walltime_s(driver),
        "interface": worker.get("interface"),
        "has_epilogue": bool(worker.get("job_script_epilogue")),
    }


def main() -> None:
    request = json.load(sys.stdin)
    try:
        print(json.dumps(build(request)))
    except ExpmanError as error:
        is_ours = str(error).partition("=")[0] in request["profile"]
        source = (
            ""
            if is_ours
            else " The value is from dask-jobqueue's own configuration (jobqueue.yaml)."
        )
        sys.exit(f"{error}{source}")
