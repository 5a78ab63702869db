"""Writes a launch's job scripts, with the headers that dask-jobqueue gives.

Importing dask-jobqueue replaces the handler of SIGINT, which would break a kernel's Interrupt.
So `write` runs this file as a program, which reads and prints JSON.
"""

from __future__ import annotations

import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
from typing import Any

from ..model.errors import ExpmanError
from ..model.units import format_clock, parse_duration, parse_gpus, parse_size
from . import runtime, schedulers
from .schedulers.batch import BatchScheduler, Request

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


def write(order: dict[str, Any]) -> dict[str, Any]:
    """Return the scripts, with the resources that they ask for."""
    path = os.pathsep.join(filter(None, [str(runtime.IMPORT_ROOT), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as empty:  # the user's files could shadow a library
        done = subprocess.run(
            [sys.executable, "-m", __name__],
            input=json.dumps(order),
            cwd=empty,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise ExpmanError(f"dask-jobqueue could not write the job scripts: {last_line}")
    reply: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
    return reply


def _request(settings: Settings, tasks: int = 0) -> Request:
    kind, gpus = parse_gpus(settings["gpus"])
    memory = settings.get("job_mem") or settings.get("memory") or 0
    size = memory if isinstance(memory, int) else parse_size("memory", memory)
    return Request(settings, tasks, settings["cores"], math.ceil(size / (1 << 20)), gpus, kind)


def _walltime_s(scheduler: BatchScheduler, settings: Settings) -> int | None:
    if not settings.get("walltime"):
        return None
    unit_s = scheduler.walltime_unit_s
    return math.ceil(parse_duration("walltime", settings["walltime"]) / unit_s) * unit_s


def _asked_walltime_s(scheduler: BatchScheduler, settings: Settings) -> int | None:
    """With its directive left out, only the scheduler knows a job's walltime."""
    seconds = _walltime_s(scheduler, settings)
    directive = scheduler.walltime_directive + format_clock(seconds or 0)
    return None if _request(settings).skips(directive) else seconds


def _header(scheduler: BatchScheduler, settings: Settings, tasks: int) -> str:
    import dask_jobqueue

    walltime_s = _walltime_s(scheduler, settings)
    options = {
        "job_name": "expman",
        "processes": 1,
        "cores": settings["cores"],
        "memory": 1,  # which only dask-jobqueue's own worker command would use
        "walltime": walltime_s and format_clock(walltime_s),
        "queue": settings.get("queue"),
        "account": settings.get("account"),
        "job_extra_directives": settings.get("job_extra_directives") or [],
        "job_directives_skip": settings.get("job_directives_skip") or [],
    }
    job_class = getattr(dask_jobqueue, scheduler.jobqueue_cluster).job_cls
    return str(
        job_class(**options | scheduler.header_options(_request(settings, tasks))).job_header
    )


def _script(scheduler: BatchScheduler, order: dict[str, Any], role: str, settings: Settings) -> str:
    is_job = role in order["jobs"]  # or else a job starts this script, and tells it all this
    job_id = scheduler.job_id_in_shell
    log = shlex.quote(f"{order['logs']}/{role}-") + f"{job_id}.log"
    exports = settings.get("env", {}).items() if role != "driver" else ()
    # A container may see none of the scheduler's variables.
    own_id = [f"job={job_id}"] if role == "worker" and is_job else []
    name = scheduler.job_name_in_shell if is_job else '"$@"'
    command = " ".join([shlex.join(order["commands"][role]), *own_id, name])
    lines = [
        settings["shebang"],
        "",
        *([_header(scheduler, settings, order["jobs"][role])] if is_job else []),
        *scheduler.first_lines(log if is_job else None),
        f"cd {shlex.quote(order['workdir'])}",
        *(settings.get("job_script_prologue") or []),
        *(f"export {name}={shlex.quote(value)}" for name, value in exports),
        *_running(command, settings.get("job_script_epilogue")),
    ]
    return "\n".join(lines) + "\n"


def _running(command: str, epilogue: list[str] | None) -> list[str]:
    if not epilogue:
        return [f"exec {command}"]
    # The shell outlasts the scheduler's TERM, and under -e the worker's failure. The first trap
    # leaves the worker its own handling of TERM; the second is inherited by the epilogue's commands.
    before = ["trap : TERM", "code=0", f"{command} || code=$?", "trap '' TERM"]
    return [*before, *epilogue, "exit $code"]


def _site_defaults(scheduler: BatchScheduler, profile: Settings) -> Settings:
    import dask.config
    import dask_jobqueue  # noqa: F401  (which adds its own defaults)

    section = dask.config.get(f"jobqueue.{scheduler.jobqueue_section}")
    defaults = {key.replace("-", "_"): value for key, value in section.items() if value is not None}
    # In the YAML these stand in place of cores and memory, so they must not beat a profile's.
    for key, overriders in {
        "cores": ["job_cpu", "resource_spec"],
        "memory": ["job_mem", "resource_spec"],
        "gpus": ["resource_spec"],
    }.items():
        for overrider in overriders if key in profile else ():
            defaults.pop(overrider, None)
    return defaults


def _build(order: dict[str, Any]) -> dict[str, Any]:
    profile = order["profile"]
    scheduler = schedulers.named(profile["scheduler"])
    assert isinstance(scheduler, BatchScheduler)
    worker = {"cores": 1, "gpus": 0, **_site_defaults(scheduler, profile), **profile}
    directives = worker.get("job_extra_directives") or []
    shared = [line for line in directives if not scheduler.sizing_directives.match(line)]
    driver = {**worker, **_DRIVER, "job_extra_directives": shared, **profile.get("driver", {})}
    if order["jobs"]["driver"]:
        driver = {**worker, "job_script_epilogue": None}
    by_role = {"driver": driver, "worker": worker, "rank": worker}
    if "rank" in order["commands"]:
        by_role["worker"] = {**worker, "job_script_epilogue": None}
    request = _request(worker)
    return {
        "scripts": {r: _script(scheduler, order, r, by_role[r]) for r in order["commands"]},
        "cores": request.cores,
        "gpus": request.gpus,
        "memory_bytes": request.megabytes << 20 or None,
        "walltime_s": _asked_walltime_s(scheduler, worker),
        "driver_walltime_s": _asked_walltime_s(scheduler, driver),
        "interface": worker.get("interface"),
        "has_epilogue": bool(worker.get("job_script_epilogue")),
    }


def _main() -> None:
    order = json.load(sys.stdin)
    try:
        print(json.dumps(_build(order)))
    except ExpmanError as error:
        is_ours = str(error).partition("=")[0] in order["profile"]
        source = " The value is from dask-jobqueue's own configuration (jobqueue.yaml)."
        sys.exit(f"{error}{'' if is_ours else source}")


if __name__ == "__main__":
    _main()
