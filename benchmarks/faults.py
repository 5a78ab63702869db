"""The faults of the chaos run. Each is aimed only at the jobs and processes of one run."""

from __future__ import annotations

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers import SCHEDULERS
from jupyter_expman.clusters.schedulers.base import Job, JobState, of_launch
from jupyter_expman.model.state import RunState

# The client refreshes and downloads all the time, so that a kill finds it in the middle of either.
_CLIENT = """
import sys, time, jupyter_expman as expman
run = expman.get(sys.argv[1])
while True:
    run.download()
    time.sleep(0.1)
"""


class Saboteur:
    def __init__(self, run: expman.Run, cluster: str, rng: random.Random) -> None:
        self._run, self._cluster, self._rng = run, cluster, rng
        self._root = str(Path.cwd())
        self.kinds = ["kill trial", "kill worker", "kill driver", "kill client"]
        self.kinds += (
            ["scancel worker", "requeue worker", "requeue driver"]
            if cluster == "slurm"
            else ["preempt worker"]
        )

    def __enter__(self) -> None:
        self._client = subprocess.Popen(
            [sys.executable, "-c", _CLIENT, self._run.id], stdout=subprocess.DEVNULL
        )

    def __exit__(self, *_: object) -> None:
        if self._client.poll() is not None:
            raise RuntimeError("The client failed by itself.")
        self._client.kill()
        self._client.wait()

    @property
    def _state(self) -> RunState:
        return self._run._folder.snapshot().state

    def _jobs(self) -> list[Job]:
        launch = self._state.launch
        assert launch
        return [job for job in of_launch(SCHEDULERS[self._cluster].jobs(), launch) if job.live]

    def _processes(self) -> list[psutil.Process]:
        found = psutil.process_iter(["cmdline"])
        return [p for p in found if " ".join((p.info["cmdline"] or [])[1:2]).startswith(self._root)]

    def strike(self, kind: str) -> bool:
        """Return False if there is nothing to hit just now."""
        verb, target = kind.split()
        if target == "client":
            self.__exit__()
            self.__enter__()
            return True
        with suppress(psutil.Error, IndexError, subprocess.CalledProcessError):
            if target == "trial":
                recent = {
                    int(line.split()[2]) for line in Path("starts").read_text().splitlines()[-10:]
                }
                self._rng.choice([p for p in self._processes() if p.pid in recent]).kill()
            else:
                self._hit(
                    verb,
                    self._rng.choice(self._drivers() if target == "driver" else self._workers()),
                )
            return True
        return False

    def _workers(self) -> list[str]:
        state = self._state
        busy = {state.trials[number].attempts[-1].start.job_id for number in state.running}
        return [job.id for job in self._jobs() if job.id in busy and job.state is JobState.RUNNING]

    def _drivers(self) -> list[str]:
        """A driver is fair game once its successor is queued; see docs/failures.md."""
        driver = self._state.driver
        drivers = [job for job in self._jobs() if job.slot is None]
        running = [job.id for job in drivers if job.state is JobState.RUNNING]
        return [driver.job_id] if driver and driver.job_id in running and len(drivers) > 1 else []

    def _hit(self, verb: str, job_id: str) -> None:
        if verb == "scancel":
            subprocess.run(["scancel", job_id], check=True)
        elif verb == "requeue":
            subprocess.run(["scontrol", "update", f"JobId={job_id}", "Requeue=1"], check=True)
            subprocess.run(["scontrol", "requeue", job_id], check=True)
        else:
            # A job's own process is the oldest of its family.
            process = sorted(
                (p for p in self._processes() if self._job_of(p) == job_id),
                key=psutil.Process.create_time,
            )[0]
            (process.terminate if verb == "preempt" else process.kill)()

    def _job_of(self, process: psutil.Process) -> str | None:
        with suppress(psutil.Error):
            return (
                process.environ().get("SLURM_JOB_ID")
                if self._cluster == "slurm"
                else str(process.pid)
            )
        return None

    def drivers(self) -> int:
        driver = self._state.driver
        return driver.generation if driver else 0

    def interruptions(self) -> dict[str, int]:
        ends = (attempt.end for trial in self._state.trials for attempt in trial.attempts)
        return dict(Counter(end.cause for end in ends if end and end.cause))

    def leftovers(self) -> list[str]:
        give_up = time.monotonic() + 15
        while (left := [*self._jobs(), *self._processes()]) and time.monotonic() < give_up:
            time.sleep(0.5)
        return [f"left behind: {thing}" for thing in left]
