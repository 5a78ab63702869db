"""This machine as a scheduler: a job is a detached process that leads its own session."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import pairwise

import psutil

from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError
from ...model.units import parse_duration, parse_gpus, parse_size, plural
from ...store.job_folder import JobFolder
from .. import hardware, runtime
from . import environment
from .base import NAME_PREFIX, Job, JobState, Scheduler, SchedulerError

_MARK = "EXPMAN_JOB"
_TOGETHER = "together"  # release 0.1.0 forked a run's first jobs from one program of this name


class Local(Scheduler):
    name, found_by = "local", ""
    poll_s = 1.0
    has_queue = spans_hosts = enforces_memory = cleans_up_jobs = False

    def fit(self, launch: ev.Launched, folder: JobFolder) -> ev.Launched:
        """The pool divides this machine's cores and GPUs."""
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
            walltime_s=parse_duration("walltime", given["walltime"])
            if "walltime" in given
            else None,
        )

    def node_address(self) -> str:
        return "127.0.0.1"

    def command(self, folder: JobFolder, launch: ev.Launched, role: ev.Role) -> list[str]:
        return runtime.command(folder, launch, role)

    def wait_for_end(self, job_id: str, name: str) -> None:
        while _name_of(int(job_id)) == name:
            time.sleep(0.1)

    def describe_end(self, job: Job) -> str:
        return "was killed" if job.state is JobState.GONE else job.state.value

    def site(self) -> str:
        return f"{environment.user()}@{socket.gethostname()}"

    def own_job_id(self) -> str:
        return str(os.getpid())

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        slot: int | None = None,
        after: str | None = None,
    ) -> str:
        if not hasattr(os, "fork"):
            raise SchedulerError(
                "Trials cannot run on Windows itself. Start Jupyter under WSL, or use a cluster with `ssh` in its profile."
            )
        role: ev.Role = "driver" if slot is None else "worker"
        name = launch.job_name(slot)
        told = ["job="] if role == "worker" else [after] if after else []
        command = [*runtime.command(folder, launch, role), *told, name]
        log = folder.job_logs_dir(launch.chapter) / role
        detach = [launch.python, "-IS", str(folder.runtime(launch.chapter)), "detach"]
        starter = [*detach, str(log), after or "", *command]
        env = {**(launch.env if role == "worker" else {}), _MARK: name}
        pid = int(
            _ask(starter, launch, role, env, _own_lifeline() if after else subprocess.DEVNULL)
        )
        # A process's command line reads as empty for an instant after it starts.
        while _name_of(pid) == "":
            time.sleep(0.001)
        return str(pid)

    def jobs(self) -> list[Job]:
        if not hasattr(os, "getsid"):
            return []
        names = {pid: _name_of(pid) for pid in psutil.pids() if _session_of(pid) == pid}
        return [Job(str(pid), name, JobState.RUNNING) for pid, name in names.items() if name]

    def time_left_s(self, job_id: str) -> float | None:
        return None

    def past(self, job_id: str, name: str) -> Job:
        return Job(job_id, name, JobState.GONE)

    def cancel(self, job_ids: Collection[str]) -> None:
        sessions = {int(job_id) for job_id in job_ids if job_id.isdecimal()}
        # Leaders first, or a worker would report its killed attempt as a failure.
        for pid in sorted(psutil.pids() if sessions else [], key=lambda pid: pid not in sessions):
            if _session_of(pid) in sessions:
                with (
                    logged(f"end process {pid}", psutil.AccessDenied, PermissionError),
                    suppress(psutil.NoSuchProcess, ProcessLookupError),
                ):
                    # The mark guards against a process id that has been used again.
                    if _MARK in psutil.Process(pid).environ():
                        os.kill(pid, signal.SIGKILL)


def _ask(
    starter: list[str], launch: ev.Launched, role: ev.Role, env: dict[str, str], stdin: int
) -> str:
    """Run a program that detaches jobs, and return what it printed."""
    try:
        return subprocess.run(
            starter,
            env={**environment.for_local_job(), **env},
            cwd=launch.workdir if os.path.isdir(launch.workdir) else "/",
            stdin=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        why = "\n".join((getattr(error, "stderr", "") or str(error)).splitlines()[-3:])
        program = (
            launch.worker_python[0] if role == "worker" and launch.worker_python else launch.python
        )
        raise SchedulerError(f"Could not start a {role} with {program}: {why}") from None


@cache
def _own_lifeline() -> int:
    """Return a pipe that closes when this process ends. Its successor loads nothing until then."""
    return os.pipe()[0]


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _name_of(pid: int) -> str | None:
    """Return the name of the job that a process is; "" if it is too new to say; else None."""
    try:
        process = psutil.Process(pid)
        if process.uids().real != os.getuid() or process.status() == psutil.STATUS_ZOMBIE:
            return None
        words = process.cmdline()
    except psutil.Error:
        return None
    if not words:
        return ""
    # An emulator, or a debugger, may have put words of its own in front.
    programs = [word for archive, word in pairwise(words) if archive.endswith("runtime.zip")]
    if not programs or not words[-1].startswith(NAME_PREFIX):
        return None
    if programs[0] == _TOGETHER:
        # Someone in another group may not look. To them, each is a driver of that run.
        with suppress(PermissionError):
            return _taken_name(pid)
    return words[-1]


def _taken_name(pid: int) -> str | None:
    """Such forks have one command line. Each has an empty file of its own name as its input."""
    try:
        name = os.readlink(f"/proc/{pid}/fd/0").removeprefix("/memfd:").partition(" ")[0]
    except (FileNotFoundError, ProcessLookupError):  # it is exiting
        return None
    return name if name.startswith(NAME_PREFIX) else None
