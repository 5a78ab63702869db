"""The faults of the chaos run. Each is aimed only at the jobs and processes of one run, or at its own site."""

from __future__ import annotations

import os
import random
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import psutil

import jupyter_expman as expman
from jupyter_expman.clusters.schedulers.base import Job, JobState, SchedulerError
from jupyter_expman.manager import guards
from jupyter_expman.model.state import RunState
from tests.support.hosts import FaultError
from tests.support.hosts.site import NODES

Program = tuple[int, int, list[str]]  # a process's id, its parent's, and its command line


class Saboteur(ABC):
    cluster: str
    longest_pause_s: float
    kinds: tuple[str, ...] = ("kill trial", "kill worker", "kill job", "kill driver", "kill client")

    @contextmanager
    def against(self, run: expman.Run, rng: random.Random) -> Iterator[None]:
        self._run, self._rng = run, rng
        self._client = self._new_client()
        try:
            yield
        finally:
            self._kill_client()

    def _new_client(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-m", __name__, self._run.id], stdout=subprocess.DEVNULL
        )

    def _kill_client(self) -> None:
        if self._client.poll() is not None:
            raise RuntimeError("The client failed by itself.")
        self._client.kill()
        self._client.wait()

    @property
    def _state(self) -> RunState:
        return self._run._folder.snapshot().state

    def _jobs(self) -> list[Job]:
        return [
            j
            for j in guards.listed_jobs(guards.launch_of(self._run._folder, self._state))
            if j.live
        ]

    def has_jobs(self) -> bool:
        """A run that only reads as over is watched until its jobs are."""
        with suppress(SchedulerError):
            return self._state.live or any(j.state is not JobState.ENDING for j in self._jobs())
        return True

    @abstractmethod
    def _programs(self) -> list[Program]: ...

    @abstractmethod
    def _signal(self, pid: int, number: int) -> None: ...

    def strike(self, kind: str) -> bool:
        """Return False if there is nothing to hit just now."""
        with suppress(
            IndexError, OSError, SchedulerError, FaultError, subprocess.CalledProcessError
        ):
            return self._strike(*kind.split())
        return False

    def _strike(self, verb: str, target: str) -> bool:
        if target == "client":
            self._kill_client()
            self._client = self._new_client()
            return True
        # A trial is a fork of its worker, and has the same command line.
        name, programs = target.replace("trial", "worker"), self._programs()
        alike = {
            pid: parent
            for pid, parent, words in programs
            if words[2] == name and "waits=1" not in words
        }
        chosen = [pid for pid, parent in alike.items() if (parent in alike) == (target == "trial")]
        self._signal(self._rng.choice(chosen), signal.SIGKILL if verb == "kill" else signal.SIGTERM)
        return True

    def drivers(self) -> int:
        driver = self._state.driver
        return driver.generation if driver else 0

    def job_logs(self) -> list[Path]:
        launch = guards.launch_of(self._run._folder, self._state)
        folder = guards.folder_of(self._run._folder, launch)
        return list(folder.job_logs_dir(launch.chapter).glob("*.log"))

    def interruptions(self) -> dict[str, int]:
        ends = (attempt.end for trial in self._state.trials for attempt in trial.attempts)
        return dict(Counter(end.cause for end in ends if end and end.cause))

    def reruns(self) -> list[str]:
        """An attempt on a node that was cut off may finish after it was given up. No other may."""
        run, state = self._run._folder, self._state
        folder = guards.folder_of(run, guards.launch_of(run, state))
        return [
            f"trial {start.trial} ran again after it had finished"
            for trial in state.trials
            for start, end in trial.attempts[:-1]
            if not (end and end.may_still_run)
            and (own := folder.read_exit(start.trial, start.attempt))
            and own.status == "complete"
        ]

    def leftovers(self) -> list[str]:
        give_up = time.monotonic() + 120
        while (left := [*self._jobs(), *self._programs()]) and time.monotonic() < give_up:
            time.sleep(0.5)
        return [f"left behind: {thing}" for thing in left]


class OnThisMachine(Saboteur):
    cluster, longest_pause_s = "local", 0.3
    kinds = (*Saboteur.kinds, "preempt job")

    def _programs(self) -> list[Program]:
        found = (p.info for p in psutil.process_iter(["pid", "ppid", "cmdline"]))
        return [
            (info["pid"], info["ppid"], info["cmdline"])
            for info in found
            if " ".join((info["cmdline"] or [])[1:2]).startswith(os.getcwd())
        ]

    def _signal(self, pid: int, number: int) -> None:
        os.kill(pid, number)


class OnHosts(Saboteur):
    cluster, longest_pause_s = "slurm", 2.0
    kinds = (
        *Saboteur.kinds,
        *("scancel job", "requeue job", "preempt node", "crash node", "cut node"),
        *("stop controller", "skew clock"),
    )

    def __init__(self, site: Any) -> None:
        self._site = site
        self._out_until: dict[
            str, float
        ] = {}  # the nodes that are down or cut off, and the controller

    def _programs(self) -> list[Program]:
        return [tuple(found) for found in self._site.programs()]

    def _signal(self, pid: int, number: int) -> None:
        self._site.signal(pid, number)

    def _strike(self, verb: str, target: str) -> bool:
        if verb == "kill":
            return super()._strike(verb, target)
        site, rng, now = self._site, self._rng, time.monotonic()
        out = {name for name, until in self._out_until.items() if now < until}
        node = rng.choice([node for node in NODES if node not in out])
        if verb == "skew":
            site.set_clock(node, rng.choice([-240, 240]))
        elif "controller" in out:
            return False
        elif verb in ("crash", "cut", "stop"):
            if len(out) > 1:
                return False
            for_s = rng.uniform(5, 25 if verb == "stop" else 60)
            self._out_until[target if verb == "stop" else node] = now + for_s + 5
            site.stop_controller(for_s) if verb == "stop" else getattr(site, verb)(node, for_s)
        elif verb == "preempt":
            site.preempt(node)
        elif verb == "requeue":
            site.requeue(rng.choice([j.id for j in self._jobs() if j.state is JobState.RUNNING]))
        else:
            return not out and self._cancel_one_job()
        return True

    def _cancel_one_job(self) -> bool:
        """To cancel the last job at work would cancel the run. Otherwise the pool shrinks, and is put back."""
        state = self._state
        working = [
            j.id for j in self._jobs() if j.state is JobState.RUNNING and j.id in state.holders
        ]
        if len(working) < 3:
            return False
        subprocess.run(["scancel", self._rng.choice(working)], check=True)
        time.sleep(10)
        with suppress(expman.ExpmanError), redirect_stdout(None):  # the run may be over
            self._run.scale(4)
        return True


def _keep_downloading(id: str) -> None:
    """So that a kill finds the client in the middle of a refresh or a download."""
    run = expman.get(id)
    while True:
        began = time.monotonic()
        run.download()
        time.sleep(0.1 + 3 * (time.monotonic() - began))  # which leaves the jobs most of the CPU


if __name__ == "__main__":
    _keep_downloading(sys.argv[1])
