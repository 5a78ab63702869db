"""One job of a batch scheduler, as a scheduler itself: its jobs are the workers that it starts."""

from __future__ import annotations

import subprocess
import time
from collections.abc import Collection
from typing import Any

from ...model import events as ev
from ...store.job_folder import JobFolder
from .base import Job, JobState, Scheduler, SchedulerError
from .batch import BatchScheduler

WORKER_MARK = "w"  # between the job's id and the worker's number in it
_INTO_LOG = 'exec >>"$0" 2>&1; exec "$@"'  # pbsdsh brings no output back


def start_in_job(
    scheduler: Scheduler,
    folder: JobFolder,
    launch: ev.Launched,
    role: ev.Role,
    slot: int,
    told: dict[str, Any],
    *,
    is_placed: bool = True,
) -> subprocess.Popen[bytes]:
    """Start a role's script on a slot's share of this job; or if it is not placed, right here."""
    log = folder.job_log(launch.chapter, role, told["job"])
    try:
        starter, place = scheduler.starter(launch, slot) if is_placed else ([], None)
        command = scheduler.command(folder, launch, role)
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
        told = {"job": job_id, "left": self.time_left_s(job_id)}
        process = start_in_job(
            self._outer, folder, launch, "worker", slot, told, is_placed=launch.ranks == 1
        )
        self._workers[job_id] = launch.job_name(slot), process
        return job_id

    def jobs(self) -> list[Job]:
        own_id, left_s = self.own_job_id(), self.time_left_s("")
        at_zero = JobState.COMPLETED if self._outer.starter_reports_failure else JobState.GONE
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
            if job_id in self._workers:
                self._workers[job_id][1].terminate()
