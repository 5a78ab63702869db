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
from dask.utils import parse_bytes
from dask_jobqueue.slurm import SLURMJob

from ..model.errors import ExpmanError
from ..model.units import format_clock, parse_duration, parse_size

_DRIVER_BYTES = 1 << 30
# What sizes a worker is not asked for again by the driver.
_WORKERS_ONLY = re.compile(
    r"\s*(--gres|--gpu|-G|--mem|--cpus|-c|--exclusive|--ntasks|-n|--nodes|-N)"
)


class _Job(SLURMJob):
    """A job that runs our command, with its memory in exact MiB, or else the site's default."""

    def __init__(self, command: list[str], memory_bytes: int | None, **options: Any) -> None:
        megabytes = math.ceil((memory_bytes or 1) / (1 << 20))
        super().__init__(
            job_name="expman", processes=1, memory=megabytes, job_mem=f"{megabytes}M", **options
        )
        lines = str(self.job_header).splitlines()
        unwanted = "" if memory_bytes else "#SBATCH --mem=1M"
        self.job_header = "\n".join(line for line in lines if line != unwanted)
        self._command_template = f'exec {shlex.join(command)} "$@"'


def _setting(profile: dict[str, Any], key: str) -> Any:
    given = profile.get(key)
    return dask.config.get(f"jobqueue.slurm.{key}", None) if given is None else given


def _memory(profile: dict[str, Any]) -> int | None:
    given = profile.get("memory") or _setting({}, "job_mem") or _setting({}, "memory")
    if not given:
        return None
    return int(parse_bytes(given)) if isinstance(given, int) else parse_size("memory", given)


def _walltime(profile: dict[str, Any]) -> float | None:
    given = _setting(profile, "walltime")
    if given is None:
        return None
    # Slurm counts walltime in whole minutes.
    return math.ceil(parse_duration("walltime", given) / 60) * 60


def _script(request: dict[str, Any], role: str, profile: dict[str, Any], extra: list[str]) -> str:
    walltime_s = _walltime(profile)
    cores = _setting(profile, "cores") or 1
    job = _Job(
        request["commands"][role],
        _memory(profile),
        cores=cores,
        job_cpu=profile.get("cores") or _setting({}, "job_cpu") or cores,
        walltime=walltime_s and format_clock(walltime_s),
        queue=profile.get("queue"),
        account=profile.get("account"),
        job_extra_directives=profile["job_extra_directives"],
        job_directives_skip=profile.get("job_directives_skip"),
        job_script_prologue=[
            f"cd {shlex.quote(request['workdir'])}",
            *(_setting(profile, "job_script_prologue") or []),
            *extra,
        ],
    )
    return str(job.job_script())


def build(request: dict[str, Any]) -> dict[str, Any]:
    worker = dict(request["profile"])
    directives = list(_setting(worker, "job_extra_directives") or [])
    gres = [f"--gres=gpu:{worker['gpus']}"] if worker.get("gpus") else []
    if any(skip in line for line in gres for skip in _setting(worker, "job_directives_skip") or []):
        gres = []
    worker["job_extra_directives"] = gres + directives
    driver = {
        **worker,
        "cores": 1,
        "memory": f"{_DRIVER_BYTES >> 20}M",
        "job_extra_directives": [line for line in directives if not _WORKERS_ONLY.match(line)],
        **worker.get("driver", {}),
    }
    exports = [
        f"export {name}={shlex.quote(value)}" for name, value in worker.get("env", {}).items()
    ]
    return {
        "driver": _script(request, "driver", driver, []),
        "worker": _script(request, "worker", worker, exports),
        "cores": _setting(worker, "cores") or 1,
        "memory_bytes": _memory(worker),
        "walltime_s": _walltime(worker),
        "driver_walltime_s": _walltime(driver),
        "interface": _setting(worker, "interface"),
    }


if __name__ == "__main__":
    try:
        print(json.dumps(build(json.load(sys.stdin))))
    except ExpmanError as error:
        sys.exit(f"{error} The value is from dask-jobqueue's own configuration (jobqueue.yaml).")
