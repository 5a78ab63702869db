"""What the batch schedulers share: commands with a time limit, and a submit that never doubles."""

from __future__ import annotations

import re
import shlex
import shutil
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple

from ...log import logged
from ...model import events as ev
from ...store.job_folder import JobFolder
from . import environment
from .base import JobState, Scheduler, SchedulerError

COMMAND_TIMEOUT_S = 60.0
HELD_JOB_NAME = "expman_check"
_TIMED_OUT = "did not answer within"


class Queue(NamedTuple):
    name: str
    state: str
    longest_walltime: str
    gpus: str


class Request(NamedTuple):
    """What one job asks for."""

    settings: dict[str, Any]  # the profile, over dask-jobqueue's own configuration
    tasks: int  # the workers that it starts inside itself; 0 if it is one itself
    cores: int  # these three for each of them
    megabytes: int
    gpus: int
    gpu_kind: str

    def skips(self, directive: str) -> bool:
        return any(skip in directive for skip in self.settings.get("job_directives_skip") or ())


class BatchScheduler(Scheduler, ABC):
    poll_s = 20.0
    commands: tuple[str, ...]

    jobqueue_section: str  # of dask-jobqueue's configuration
    jobqueue_cluster: str  # the name of its class for this scheduler
    directive_prefix: str
    sizing_directives: re.Pattern[str]  # a driver's job does not inherit these from the workers'
    walltime_directive: str
    walltime_unit_s = 1
    job_id_in_shell: str
    job_name_in_shell = '"$@"'
    starter_reports_failure = True  # its exit code is that of the program that it started
    no_answer: re.Pattern[str]  # what its commands print when they cannot reach it

    @abstractmethod
    def header_options(self, request: Request) -> dict[str, Any]:
        """Return the arguments of dask-jobqueue's job class that ask for these resources."""

    def first_lines(self, log: str | None) -> list[str]:
        """Return what a script runs first. `log` is a shell word, unless a job starts the script."""
        return []

    def command(self, folder: JobFolder, launch: ev.Launched, role: ev.Role) -> list[str]:
        script = folder.script(launch.chapter, role)
        shell = shlex.split(script.read_text("utf-8").partition("\n")[0].removeprefix("#!"))
        return [*shell, str(script)]

    def is_at_limit(self, why_pending: str) -> bool:
        return "limit" in why_pending.lower()

    def is_unreachable(self, error: SchedulerError) -> bool:
        return _TIMED_OUT in str(error) or bool(self.no_answer.search(str(error)))

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        slot: int | None = None,
        after: str | None = None,
    ) -> str:
        name = launch.job_name(slot)
        try:
            return self._submit(folder, launch, "driver" if slot is None else "worker", name, after)
        except SchedulerError:
            # The command can time out although the job was accepted.
            with logged(f"look for {name} in the queue", SchedulerError):
                for job in self.jobs():
                    waits_or_runs = job.state in (JobState.PENDING, JobState.RUNNING)
                    if job.name == name and job.id != after and waits_or_runs:
                        return job.id
            raise

    @abstractmethod
    def _submit(
        self, folder: JobFolder, launch: ev.Launched, role: ev.Role, name: str, after: str | None
    ) -> str: ...

    @abstractmethod
    def hold(self, script: str) -> str:
        """Queue a job that meets the scheduler's limits, but is held and never starts."""

    def check(self, script: str) -> None:
        """Raise if the scheduler would refuse a script. Nothing is run."""
        self.cancel([self.hold(script)])

    def missing_commands(self) -> list[str]:
        return [command for command in self.commands if not shutil.which(command)]

    def time_left_s(self, job_id: str) -> float | None:
        with logged(f"ask how long job {job_id} has left", SchedulerError):
            return next((job.time_left_s for job in self.jobs() if job.id == job_id), None)
        return None

    @abstractmethod
    def queues(self) -> list[Queue]: ...

    def node_address(self) -> str:
        return socket.gethostname()


def unless_skipped(launch: ev.Launched, *options: str) -> list[str]:
    """Return the words of these options, less those that the profile leaves out by name."""
    skipped = {re.split("[= ]", skip)[0] for skip in launch.profile.get("job_directives_skip", [])}
    return [w for o in options if re.split("[= ]", o)[0] not in skipped for w in o.split()]


def run(
    command: list[str],
    env: dict[str, str] | None = None,
    stdin: str = "",
    fine: Collection[int] = (),
) -> subprocess.CompletedProcess[str]:
    """Run a scheduler's command. An exit code other than 0, or one that is `fine`, raises."""
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env=env or environment.for_batch_job(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SchedulerError(f"{command[0]} {_TIMED_OUT} {COMMAND_TIMEOUT_S:g} s.") from None
    except OSError as error:
        raise SchedulerError(
            f"{command[0]} could not be run on {socket.gethostname()}: {error.strerror}."
        ) from None
    if done.returncode and done.returncode not in fine:
        raise SchedulerError(f"{command[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done


def clock_seconds(clock: str) -> int | None:
    """Read a scheduler's `[days-][hours:]minutes:seconds`. UNLIMITED and the like give None."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", clock)
    if not match:
        return None
    days, hours, minutes, seconds = (int(part) for part in match.groups(default="0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
