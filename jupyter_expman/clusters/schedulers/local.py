"""This machine as a scheduler: a job is a detached process that leads its own session."""

from __future__ import annotations

import os
import socket
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import psutil

from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError
from ...model.units import gpu_shares, parse_duration, parse_gpus, parse_size, plural
from ...store.job_folder import JobFolder
from .. import hardware, runtime
from ..local_processes import WAITS, command_line, words_for_waiting
from . import environment
from .base import NAME_PREFIX, Job, JobState, Scheduler, SchedulerError

_MARK = "EXPMAN_JOB"
_TOGETHER = "together"  # release 0.1.0 forked a run's first jobs from one program of this name


class Local(Scheduler):
    name, found_by = "local", ""
    poll_s, tick_s = 1.0, 0.05
    has_queue = spans_hosts = enforces_memory = cleans_up_jobs = False

    def fit(self, launch: ev.Launched, folder: JobFolder) -> ev.Launched:
        """The pool divides this machine's cores and GPUs."""
        devices, given = hardware.visible_gpus(), launch.profile
        workers = launch.pool * launch.ranks
        even_share = max(1, len(devices) // workers) if devices else 0
        gpus, sharers = gpu_shares(parse_gpus(given.get("gpus", even_share))[1])
        if gpus > len(devices):
            raise ExpmanError(
                f"gpus={given['gpus']} was asked for, but this machine shows {plural(len(devices), 'GPU')}. "
                "Ask for fewer, or choose a cluster that has them."
            )
        return replace(
            launch,
            cores=given.get("cores") or max(1, hardware.usable_cores() // workers),
            gpus=gpus,
            gpu_sharers=sharers,
            per_job=min(given.get("per_job", 1), launch.pool) if launch.ranks == 1 else 1,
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

    def chunks(self, launch: ev.Launched) -> list[int]:
        return [launch.ranks]

    def describe_end(self, job: Job) -> str:
        return "was killed" if job.state is JobState.GONE else job.state.value

    def site(self) -> str:
        return f"{environment.user()}@{socket.gethostname()}"

    def name_of(self, launch: ev.Launched, role: ev.Role, slot: int, after: str) -> str:
        return launch.job_name(role, slot, after)

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        role: ev.Role,
        slots: Sequence[int],
        after: str = "",
    ) -> list[str]:
        if not hasattr(os, "fork"):
            raise SchedulerError(
                "Trials cannot run on Windows itself. Start Jupyter under WSL, or use a cluster with `ssh` in its profile."
            )
        command = [*runtime.command(folder, launch, "job"), "job=", *words_for_waiting(after)]
        names = [self.name_of(launch, role, slot, after) for slot in slots]
        log = folder.job_logs_dir(launch.chapter) / role
        detach = [launch.python, "-IS", str(folder.runtime(launch.chapter)), "detach", str(log)]
        try:
            printed = subprocess.run(
                [*detach, ",".join(names), *command],
                env={**environment.for_local_job(), _MARK: launch.name},
                cwd=launch.workdir if os.path.isdir(launch.workdir) else "/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                check=True,
            ).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            why = "\n".join((getattr(error, "stderr", "") or str(error)).splitlines()[-3:])
            raise SchedulerError(f"Could not start a job with {command[0]}: {why}") from None
        return printed.split()

    def jobs(self) -> list[Job]:
        if not hasattr(os, "getsid"):
            return []
        found = {pid: _identity(pid) for pid in psutil.pids() if _session_of(pid) == pid}
        return [Job(str(pid), *identity) for pid, identity in found.items() if identity]

    def cancel(self, job_ids: Collection[str]) -> None:
        sessions = {int(job_id) for job_id in job_ids if job_id.isdecimal()}
        members = [pid for pid in psutil.pids() if sessions and _session_of(pid) in sessions]
        doomed: dict[psutil.Process, None] = {}
        # Leaders first, or a worker would report its killed attempt as a failure.
        for pid in sorted(members, key=lambda pid: pid not in sessions):
            with logged(f"find process {pid}", psutil.AccessDenied), suppress(psutil.NoSuchProcess):
                # The mark guards against a process id that has been used again.
                if (process := psutil.Process(pid)) not in doomed and _MARK in process.environ():
                    # A trial's processes may have sessions of their own, as torchrun's ranks do.
                    doomed |= dict.fromkeys([process, *process.children(recursive=True)])
        for process in doomed:
            with (
                logged(f"end process {process.pid}", psutil.AccessDenied),
                suppress(psutil.NoSuchProcess),
            ):
                process.kill()


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _identity(pid: int) -> tuple[str, JobState] | None:
    """Return the name and the state of the job that a process is, if it is one."""
    words = command_line(pid)
    # An emulator, or a debugger, may have put words of its own in front.
    programs = [word for archive, word in pairwise(words) if archive.endswith("runtime.zip")]
    if not programs or not words[-1].startswith(NAME_PREFIX):
        return None
    name: str | None = words[-1]
    if programs[0] == _TOGETHER:
        # Someone in another group may not look. To them, each is a driver of that run.
        with suppress(PermissionError):
            name = _taken_name(pid)
    return (name, JobState.PENDING if WAITS in words else JobState.RUNNING) if name else None


def _taken_name(pid: int) -> str | None:
    """Such forks have one command line. Each has an empty file of its own name as its input."""
    try:
        name = os.readlink(f"/proc/{pid}/fd/0").removeprefix("/memfd:").partition(" ")[0]
    except (FileNotFoundError, ProcessLookupError):  # it is exiting
        return None
    return name if name.startswith(NAME_PREFIX) else None
