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
from ..model.units import format_clock, parse_duration, parse_size

Settings = dict[str, Any]

# What sizes a worker is not asked for again by the driver.
_DRIVER = {
    "cores": 1,
    "memory": "1GB",
    "gpus": 0,
    "job_cpu": None,
    "job_mem": None,
    "resource_spec": None,
}
_WORKERS_ONLY = re.compile(
    r"\s*(--gres|--gpu|-G|--mem|--cpus|-c|--exclusive|--ntasks|-n|--nodes|-N"
    r"|-l\s*(select|nodes|ncpus|n?gpus|p?v?mem|place)=)"
)


class _SlurmJob(SLURMJob):
    """Asks for memory in exact MiB, or else leaves it to the site."""

    def __init__(self, settings: Settings, **options: Any) -> None:
        if settings["gpus"] and not _skips(settings, gres := f"--gres=gpu:{settings['gpus']}"):
            options["job_extra_directives"] = [gres, *options["job_extra_directives"]]
        megabytes = _megabytes(settings)
        if not megabytes:
            options["job_directives_skip"] = [*options["job_directives_skip"], "--mem="]
        super().__init__(
            job_cpu=settings.get("job_cpu") or settings["cores"], job_mem=f"{megabytes}M", **options
        )


class _PbsJob(PBSJob):
    """Asks for GPUs too, in PBS's words or in Torque's."""

    def __init__(self, settings: Settings, **options: Any) -> None:
        cores, gpus, megabytes = settings["cores"], settings["gpus"], _megabytes(settings)
        if settings["scheduler"] == "torque":
            spec = (
                f"nodes=1:ppn={cores}"
                + (f":gpus={gpus}" if gpus else "")
                + (f",mem={megabytes}mb" if megabytes else "")
            )
        else:
            spec = (
                f"select=1:ncpus={cores}"
                + (f":ngpus={gpus}" if gpus else "")
                + (f":mem={megabytes}mb" if megabytes else "")
            )
        super().__init__(resource_spec=settings.get("resource_spec") or spec, **options)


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


def _script(request: dict[str, Any], role: str, settings: Settings) -> str:
    on_slurm = settings["scheduler"] == "slurm"
    log = shlex.quote(f"{request['logs']}/{role}-")
    # PBS delivers a job's output only at its end, and starts it in a login shell, which resets PATH.
    for_pbs = [f'exec >>{log}"${{PBS_JOBID%%.*}}.log" 2>&1', 'export PATH="${PBS_O_PATH:-$PATH}"']
    exports = settings.get("env", {}).items() if role == "worker" else ()
    walltime_s = _walltime_s(settings)
    job = (_SlurmJob if on_slurm else _PbsJob)(
        settings,
        job_name="expman",
        processes=1,
        cores=settings["cores"],
        memory=1,  # which only dask-jobqueue's own worker command would use
        walltime=walltime_s and format_clock(walltime_s),
        queue=settings.get("queue"),
        account=settings.get("account"),
        job_extra_directives=settings.get("job_extra_directives") or [],
        job_directives_skip=settings.get("job_directives_skip") or [],
        job_script_prologue=[
            *([] if on_slurm else for_pbs),
            f"cd {shlex.quote(request['workdir'])}",
            *(settings.get("job_script_prologue") or []),
            *(f"export {name}={shlex.quote(value)}" for name, value in exports),
        ],
    )
    name = '"$@"' if on_slurm else '"$PBS_JOBNAME"'
    job._command_template = f"exec {shlex.join(request['commands'][role])} {name}"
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
    return {
        "driver": _script(request, "driver", driver),
        "worker": _script(request, "worker", worker),
        "cores": worker["cores"],
        "memory_bytes": _megabytes(worker) << 20 or None,
        "walltime_s": _walltime_s(worker),
        "driver_walltime_s": _walltime_s(driver),
        "interface": worker.get("interface"),
    }


if __name__ == "__main__":
    try:
        print(json.dumps(build(json.load(sys.stdin))))
    except ExpmanError as error:
        sys.exit(f"{error} The value is from dask-jobqueue's own configuration (jobqueue.yaml).")
