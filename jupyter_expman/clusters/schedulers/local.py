"""This machine as a scheduler: a job is a detached process that leads its own session."""

from __future__ import annotations

import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from itertools import pairwise

from ...model import events as ev
from ...model.deferred import psutil
from ...store.job_folder import JobFolder
from .. import environment, runtime
from .base import NAME_PREFIX, Job, JobState, SchedulerError

_MARK = "EXPMAN_JOB"
_TOGETHER = "together"  # the program of the jobs that one Python has forked

# The job is not left as a child of the caller, since editors end a kernel's whole process tree.
_DETACH = """
import os, sys
log, waits, *command = sys.argv[1:]
ready, close_on_exec = os.pipe()
pid = os.fork()
if pid:
    os.close(close_on_exec)
    failure = os.read(ready, 4096)
    sys.exit(failure.decode() if failure else print(pid))
try:
    os.setsid()
    out = os.open(f"{log}-{os.getpid()}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(out, 1)
    os.dup2(out, 2)
    if waits:
        os.close(close_on_exec)
        os.read(0, 1)
    os.execvp(command[0], [f"job={os.getpid()}" if word == "job=" else word for word in command])
except OSError as error:
    os.write(close_on_exec, str(error).encode())
"""


class Local:
    poll_s = 1.0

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
        starter = [launch.python, "-ISc", _DETACH, str(log), after or "", *command]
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
                with suppress(psutil.Error, ProcessLookupError):
                    # The mark guards against a process id that has been used again.
                    if _MARK in psutil.Process(pid).environ():
                        os.kill(pid, signal.SIGKILL)


def can_start_together(launch: ev.Launched) -> bool:
    """Some variables, such as LD_PRELOAD, hold only for a process that is started with them."""
    return launch.is_here and launch.ranks == 1 and not launch.env and _can_name_forks()


def _can_name_forks() -> bool:
    """The inputs of a Python that has capabilities are hidden even from its own user."""
    with suppress(OSError):
        return hasattr(os, "memfd_create") and os.stat("/proc/self/fd").st_uid == os.getuid()
    return False


def start_together(folder: JobFolder, launch: ev.Launched, workers: int) -> list[ev.JobSubmitted]:
    """Start a driver, its successor and its first workers, as forks of one Python."""
    command = [*runtime.command(folder, launch, _TOGETHER), str(workers), launch.job_name()]
    said = _ask(command, launch, "driver", {_MARK: launch.name}, subprocess.DEVNULL)
    ids = said.splitlines()[-1].split()  # a site's own start-up code may print too
    return [
        ev.JobSubmitted(job_id=job_id, role="driver" if place < 2 else "worker")
        for place, job_id in enumerate(ids)
    ]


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


def take_name(name: str) -> None:
    """Forks have one command line. Each is told apart by its input: an empty file with its name."""
    os.dup2(named := os.memfd_create(name), 0)
    os.close(named)


@cache
def _own_lifeline() -> int:
    """Return a pipe that closes when this process ends. Its successor loads nothing until then."""
    return os.pipe()[0]


def wait_for_end(job_id: str, name: str) -> None:
    while _name_of(int(job_id)) == name:
        time.sleep(0.1)


def watch_for_end(job_id: str, timeout_s: float) -> bool:
    """Sleep, but no longer than a job lives. Return False at once if it cannot be watched."""
    if sys.platform != "linux" or not job_id.isdecimal() or not _name_of(int(job_id)):
        return False
    try:
        process = os.pidfd_open(int(job_id))
    except (AttributeError, OSError):  # a kernel older than 5.3, or a Python built for one
        return False
    try:
        (watch := select.poll()).register(process)
        watch.poll(timeout_s * 1000)
    finally:
        os.close(process)
    return True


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
    try:
        name = os.readlink(f"/proc/{pid}/fd/0").removeprefix("/memfd:").partition(" ")[0]
    except (FileNotFoundError, ProcessLookupError):  # it is exiting
        return None
    return name if name.startswith(NAME_PREFIX) else None
