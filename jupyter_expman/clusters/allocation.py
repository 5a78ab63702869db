"""One job of a batch scheduler, as a scheduler itself: its jobs are the workers that it starts."""

from __future__ import annotations

import shlex
import subprocess
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..model import events as ev
from ..store.job_folder import JobFolder
from . import runtime
from .schedulers.base import Job, JobState, SchedulerError
from .schedulers.batch import BatchScheduler

WORKER_MARK = "w"  # between the job's id and the worker's number in it
_INTO_LOG = 'exec >>"$0" 2>&1; exec "$@"'  # pbsdsh brings no output back


def start_in_job(
    outer: BatchScheduler | None,
    folder: JobFolder,
    launch: ev.Launched,
    role: ev.Role,
    slot: int,
    told: dict[str, Any],
) -> subprocess.Popen[bytes]:
    """Start a role's script on a slot's share of this job; or with no scheduler, right here."""
    log = folder.job_log(launch.chapter, role, told["job"])
    try:
        starter, place = outer.starter(launch, slot) if outer else ([], None)
        if launch.scheduler == "local":
            command = runtime.command(folder, launch, role)
        else:
            script = folder.script(launch.chapter, role)
            shell = shlex.split(script.read_text("utf-8").partition("\n")[0].removeprefix("#!"))
            command = [*shell, str(script)]
        words = (
            f"{key}={value}" for key, value in {**told, "place": place}.items() if value is not None
        )
        with log.open("ab") as file:
            return subprocess.Popen(
                [
                    *starter,
                    "/bin/sh",
                    "-c",
                    _INTO_LOG,
                    str(log),
                    *command,
                    *words,
                    launch.job_name(slot),
                ],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
    except OSError as error:
        raise SchedulerError(f"A {role} could not be started in the job: {error}") from None


class Allocation:
    poll_s = 4.0

    def __init__(self, outer: BatchScheduler, launch: ev.Launched) -> None:
        self._outer, self._launch = outer, launch
        self._workers: dict[str, tuple[str, subprocess.Popen[bytes]]] = {}
        left_s = outer.time_left_s(outer.own_job_id()) or launch.walltime_s
        self._ends = None if left_s is None else time.monotonic() + left_s

    def site(self) -> str:
        return self._outer.site()

    def own_job_id(self) -> str:
        return self._outer.own_job_id()

    def time_left_s(self, job_id: str) -> float | None:
        return None if self._ends is None else self._ends - time.monotonic()

    def submit(
        self,
        folder: JobFolder,
        launch: ev.Launched,
        slot: int | None = None,
        after: str | None = None,
    ) -> str:
        assert slot is not None
        job_id = f"{self.own_job_id()}{WORKER_MARK}{len(self._workers)}"
        # A leader takes none of the job's cores: it starts the ranks on them.
        outer = None if launch.ranks > 1 else self._outer
        told = {"job": job_id, "left": self.time_left_s(job_id)}
        process = start_in_job(outer, folder, launch, "worker", slot, told)
        self._workers[job_id] = launch.job_name(slot), process
        return job_id

    def jobs(self) -> list[Job]:
        own_id, left_s = self.own_job_id(), self.time_left_s("")
        # pbsdsh exits with 0 however its program ended, so only srun's 0 means a clean end.
        at_zero = JobState.COMPLETED if self._launch.scheduler == "slurm" else JobState.GONE
        states = {None: JobState.RUNNING, 0: at_zero}
        return [
            Job(own_id, self._launch.job_name(), JobState.RUNNING, "", left_s),
            *(
                Job(job_id, name, states.get(process.poll(), JobState.FAILED), "", left_s)
                for job_id, (name, process) in self._workers.items()
            ),
        ]

    def past(self, job_id: str, name: str) -> Job:
        return Job(job_id, name, JobState.GONE)

    def cancel(self, job_ids: Collection[str]) -> None:
        # What this leaves running ends with the job.
        for job_id in job_ids:
            with suppress(KeyError):
                self._workers[job_id][1].terminate()
