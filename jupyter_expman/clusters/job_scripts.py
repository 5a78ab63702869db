"""Writes a launch's job scripts, with the headers that dask-jobqueue gives.

Importing dask-jobqueue replaces the handler of SIGINT, which would break a kernel's Interrupt.
So `write` runs this file as a program, which reads and prints JSON.
"""

from __future__ import annotations

import gc
import json
import math
import shlex
import subprocess
import sys
import tempfile
from typing import Any

from ..model.errors import ExpmanError
from ..model.units import format_clock, parse_duration, parse_gpus
from . import job_sizes, jobqueue_yaml, runtime, schedulers
from .job_sizes import Settings
from .schedulers.base import SchedulerError
from .schedulers.batch import BatchScheduler, Request, Site, UnknownReplyError

# What sizes a worker is not asked for again by a job of the driver's own.
_DRIVER = {
    "cores": 1,
    "memory": "1GB",
    "gpus": 0,
    "job_cpu": None,
    "job_mem": None,
    "resource_spec": None,
    "job_script_epilogue": None,
}
# It keeps the number of the first line that fails, but not of one in a file that is sourced.
_NOTE_FAILURE = (
    """trap '[ -n "${BASH_SOURCE[1]:-}" ] || : "${expman_failed:=$LINENO}"' ERR 2>/dev/null || :"""
)


def write(inputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each size of job, return the scripts, the fields of the launch that they decide, and warnings."""
    with tempfile.TemporaryDirectory() as empty:  # the user's files could shadow a library
        done = subprocess.run(
            [sys.executable, "-m", __name__],
            input=json.dumps(inputs),
            cwd=empty,
            env=runtime.environment(),
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise ExpmanError(f"The job scripts could not be written: {last_line}")
    reply: list[dict[str, Any]] = json.loads(done.stdout.splitlines()[-1])
    return reply


def _walltime_s(scheduler: BatchScheduler, settings: Settings) -> int | None:
    if not settings.get("walltime"):
        return None
    unit_s = scheduler.walltime_unit_s
    return math.ceil(parse_duration("walltime", settings["walltime"]) / unit_s) * unit_s


def _asked_walltime_s(scheduler: BatchScheduler, settings: Settings) -> int | None:
    """With its directive left out, only the scheduler knows a job's walltime."""
    seconds = _walltime_s(scheduler, settings)
    directive = scheduler.walltime_directive + format_clock(seconds or 0)
    return None if job_sizes.request_for(settings, Site(), 1).skips(directive) else seconds


def _header(scheduler: BatchScheduler, request: Request) -> str:
    import dask_jobqueue

    settings = request.settings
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
    return str(job_class(**options | scheduler.header_options(request)).job_header)


def _script(
    scheduler: BatchScheduler,
    inputs: dict[str, Any],
    role: str,
    settings: Settings,
    request: Request | None,
) -> str:
    """Return a role's script. Without a request it has no header, because a job starts it."""
    job_id, prologue = scheduler.job_id_in_shell, settings.get("job_script_prologue") or []
    exports = [
        f"export {name}={shlex.quote(value)}" for name, value in settings.get("env", {}).items()
    ]
    epilogue, words = settings.get("job_script_epilogue"), []
    if request:
        log = shlex.quote(f"{inputs['logs']}/{role}-") + f"{job_id}.log"
        first = [
            _header(scheduler, request),
            *scheduler.first_lines(log),
            "expman_began=$(date +%s)",
        ]
        words = [f"job={job_id}", 'began="$expman_began"', scheduler.job_name_in_shell]
        if prologue:
            prologue = [_NOTE_FAILURE, *prologue, "trap - ERR 2>/dev/null || :"]
            words.append('failed="${expman_failed:-}"')
        # The job gives these to its workers, and keeps them from its driver.
        epilogue = epilogue and [*exports, *epilogue]
    else:
        first, prologue = scheduler.first_lines(None), [*prologue, *exports]
    command = " ".join([shlex.join(inputs["commands"][role]), *words, '"$@"'])
    lines = [settings["shebang"], "", *first, f"cd {shlex.quote(inputs['workdir'])}", *prologue]
    return "\n".join([*lines, *_running(command, epilogue)]) + "\n"


def _running(command: str, epilogue: list[str] | None) -> list[str]:
    if not epilogue:
        return [f"exec {command}"]
    # A scheduler's TERM may reach the shell alone, and a shell runs a trap only while it waits.
    # It outlasts that TERM, and under -e the worker's failure. The last trap is inherited by the
    # epilogue's commands.
    before = [
        f"{command} &",
        """trap 'expman_again=1; kill -TERM "$!" 2>/dev/null || :' TERM""",
        'while expman_again= code=0; wait "$!" || code=$?; [ -n "$expman_again" ]; do :; done',
        "trap '' TERM",
    ]
    return [*before, *epilogue, "exit $code"]


def _drivers_settings(scheduler: BatchScheduler, worker: Settings) -> Settings:
    shared = filter(None, map(scheduler.without_sizes, worker.get("job_extra_directives") or []))
    return {**worker, **_DRIVER, "job_extra_directives": list(shared), **worker["driver"]}


def _survey(
    scheduler: BatchScheduler, settings: Settings, wish: job_sizes.Wish, *, needs_nodes: bool
) -> Site:
    kind, gpus = parse_gpus(settings["gpus"])
    facts = {"gpus": gpus, "gpu_kind": kind, "has_ranks": wish.ranks > 1}
    facts["needs_nodes"] = needs_nodes or wish.ranks > 1
    try:
        return scheduler.survey(settings | facts)
    except SchedulerError as error:
        doubt = f"Could not find out whether the queue gives whole nodes. {error}"
        if isinstance(error, UnknownReplyError) and not settings.get("per_job"):
            raise ExpmanError(
                f"{doubt} Set `per_job`: to 1 if jobs share nodes, or else to the number of workers that fit on a node."
            ) from None
        return Site(doubts=(doubt,))


def _build(inputs: dict[str, Any]) -> dict[str, Any]:
    profile = inputs["profile"]
    scheduler = schedulers.named(profile["scheduler"])
    assert isinstance(scheduler, BatchScheduler)
    given, warnings = jobqueue_yaml.under(profile, scheduler)
    worker = {"cores": 1, "gpus": 0, **given}
    scheduler = scheduler.as_for(scheduler.server_in(worker))
    for key in inputs["asks"]:
        if fixed := scheduler.fixed_by(worker, key):
            raise ExpmanError(
                f"Some trials are to get other {key}, but the profile sets that for all jobs, with {fixed!r}. "
                f"Take that out, and give `{key}` in its place."
            )
    wish = job_sizes.Wish(*inputs["wish"])
    site = _survey(scheduler, worker, wish, needs_nodes=inputs["memory_is_limit"])
    if inputs["memory_is_limit"]:
        worker["memory"] = f"{job_sizes.memory_that_fits(worker, site, wish.ranks)}MB"
    size = job_sizes.size(worker, site, wish, cores_are_given="cores" in given)
    # Where there are ranks, each runs the epilogue.
    job = {**worker, "job_script_epilogue": None} if "rank" in inputs["commands"] else worker
    scripts = {"worker": _script(scheduler, inputs, "worker", job, size.request)}
    if "rank" in inputs["commands"]:
        scripts["rank"] = _script(scheduler, inputs, "rank", worker, None)
    driver_walltime_s = None
    if "driver" in inputs["commands"]:
        driver = _drivers_settings(scheduler, worker)
        if scheduler.server_in(driver) not in ("", scheduler.server):
            raise ExpmanError(
                "The profile's `driver` table and its workers name different clusters of the scheduler. Use the same one for both."
            )
        request = job_sizes.request_for(driver, site._replace(counts_gpus=True, directives=()), 1)
        scripts["driver"] = _script(scheduler, inputs, "driver", driver, request)
        driver_walltime_s = _asked_walltime_s(scheduler, driver)
    needs = job_sizes.Worker.of(worker)
    launch = {
        "pool": size.pool,
        "per_job": size.per_job,
        "fills_node": size.fills_node,
        "whole_nodes": site.whole_nodes,
        "warns_steps": site.warns_steps,
        "server": scheduler.server,
        "cores": worker["cores"],
        "gpus": needs.gpus,
        "gpu_sharers": needs.sharers if needs.sharers > 1 else 0,
        "memory_bytes": needs.megabytes << 20 or None,
        "walltime_s": _asked_walltime_s(scheduler, worker),
        "driver_walltime_s": driver_walltime_s,
        "interface": worker.get("interface"),
        "has_prologue": bool(worker.get("job_script_prologue")),
        "skipped_directives": worker.get("job_directives_skip") or [],
        "has_epilogue": bool(worker.get("job_script_epilogue")),
    }
    return {
        "scripts": scripts,
        "launch": launch,
        "warnings": [*warnings, *dict.fromkeys(site.doubts)],
    }


def _main() -> None:
    runtime.do_without_numpy()
    replies = []
    for inputs in json.load(sys.stdin):
        try:
            replies.append(_build(inputs))
        except ExpmanError as error:
            key = str(error).partition("=")[0]
            source = " The value is from dask-jobqueue's own configuration (jobqueue.yaml)."
            if key in inputs["profile"] or key not in jobqueue_yaml.USED:
                asks = ", ".join(f"{name}={value}" for name, value in inputs["asks"].items())
                source = asks and f" By `resources` or `max_memory`, some trials have {asks}."
            sys.exit(f"{error}{source}")
    print(json.dumps(replies))


if __name__ == "__main__":
    gc.disable()  # collections, and the last one at the exit, would take a fifth of its short life
    _main()
    gc.freeze()
