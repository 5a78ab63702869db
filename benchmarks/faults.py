"""The faults of the chaos run. Each is aimed only at the jobs and processes of one run."""

from __future__ import annotations

import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import redirect_stdout, suppress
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
        self.kinds = ["kill trial", "kill worker", "kill job", "kill driver", "kill client"]
        self.kinds += ["scancel job", "requeue job"] if cluster == "slurm" else ["preempt job"]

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
            elif target == "job":
                self._hit(verb)
            else:
                self._rng.choice(self._programs(target)).kill()
            return True
        return False

    def _programs(self, name: str) -> list[psutil.Process]:
        """A trial is a fork of its worker, and has the same command line."""
        found = {p.pid: p for p in self._processes() if p.info["cmdline"][2] == name}
        return [process for process in found.values() if process.ppid() not in found]

    def _hit(self, verb: str) -> None:
        running = [job.id for job in self._jobs() if job.state is JobState.RUNNING]
        job_id = self._rng.choice(running)
        if verb == "scancel":
            # That of all the jobs at work would cancel the run. That of one shrinks the pool.
            self._rng.choice(sorted(self._state.holders.keys() & {*running} - {job_id}))
            pool = self._state.pool
            subprocess.run(["scancel", job_id], check=True)
            give_up = time.monotonic() + 30
            while self._state.pool == pool and self._state.live and time.monotonic() < give_up:
                time.sleep(0.2)
            with suppress(expman.ExpmanError), redirect_stdout(None):  # the run may be over
                self._run.scale(pool)
        elif verb == "requeue":
            subprocess.run(["scontrol", "update", f"JobId={job_id}", "Requeue=1"], check=True)
            subprocess.run(["scontrol", "requeue", job_id], check=True)
        else:
            own = [p for p in self._programs("job") if f"job={job_id}" in p.info["cmdline"]]
            (own[0].terminate if verb == "preempt" else own[0].kill)()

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
