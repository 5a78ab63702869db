"""What the batch schedulers share: commands with a time limit, and a submit that never doubles."""

from __future__ import annotations

import re
import shutil
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from ...model import events as ev
from ...store.job_folder import JobFolder
from .. import environment
from .base import JobState, Scheduler, SchedulerError

COMMAND_TIMEOUT_S = 60.0
HELD_JOB_NAME = "expman_check"


class Queue(NamedTuple):
    name: str
    state: str
    longest_walltime: str
    gpus: str


class BatchScheduler(Scheduler, ABC):
    poll_s = 20.0
    commands: tuple[str, ...]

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
            with suppress(SchedulerError):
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
        with suppress(SchedulerError):
            return next((job.time_left_s for job in self.jobs() if job.id == job_id), None)
        return None

    @abstractmethod
    def starter(self, launch: ev.Launched, slot: int) -> tuple[list[str], int | None]:
        """Return what starts a program on a slot's share of this job.

        With it comes the slot's place among those of its node, if it has to pick its own GPUs.
        """

    @abstractmethod
    def queues(self) -> list[Queue]: ...

    def node_address(self) -> str:
        """Return the address under which the other nodes know the one that this job runs on."""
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
        raise SchedulerError(
            f"{command[0]} did not answer within {COMMAND_TIMEOUT_S:g} s."
        ) from None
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
