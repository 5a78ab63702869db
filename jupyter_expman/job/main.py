"""The program of a job, on each of its nodes. It does what `control.node` decides."""

from __future__ import annotations

import math
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..clusters import hardware, schedulers
from ..clusters.schedulers.base import Job, JobState
from ..clusters.steps import start_on_node
from ..control import effects as fx
from ..control.node import Node, Post, Stage
from ..control.steps import Crew, NodeInput, Now, Terminated
from ..link.messages import part_of_job
from ..log import logged, logger
from ..model import clock
from ..model import events as ev
from ..model.costs import Cost
from ..model.units import parse_gpus, plural
from ..store import logs, private, usage
from ..store.job_folder import JobFolder
from .driver_line import DriverLine
from .workers import MAX_FAILED_STARTS, Workers

_TICK_S = 0.05
_FAREWELL_S = 5.0


def main(path: str, chapter: str, *words: str) -> None:
    folder = JobFolder(Path(path))
    told = dict(word.split("=", 1) for word in words if "=" in word)
    own = Job(told["job"], next(word for word in words if "=" not in word), JobState.RUNNING)
    launch = folder.read_launch(int(chapter)).sized(own.size)
    shared_disk.follow_clock_of(folder.job_logs_dir(launch.chapter))
    code = _Shell(folder, launch, own, told).run()
    with suppress(OSError):
        sys.stderr.flush()
    if code < 0:  # on Torque, only a death by this signal tells of a qdel
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)  # without waiting for Dask's thread


def _now() -> Now:
    return Now(time.monotonic(), clock.now())


class _Shell:
    def __init__(
        self, folder: JobFolder, launch: ev.Launched, own: Job, told: dict[str, str]
    ) -> None:
        self._folder, self._launch, self._own = folder, launch, own
        self._scheduler = schedulers.of(launch)
        self._node = int(told.get("node", 0))
        # The job's prologue has used some of the walltime.
        self._began = time.monotonic() - (time.time() - float(told.get("began", time.time())))
        walltime_s = launch.driver_walltime_s if own.role == "driver" else launch.walltime_s
        ends = self._began + walltime_s if walltime_s else math.inf
        if "left" in told:
            ends = self._began + float(told["left"])
        self._counts = [] if self._node else self._workers_by_node()
        self._count = int(told["workers"]) if self._node else self._counts[0]
        self._capacity = int(told["capacity"]) if self._node else sum(self._counts)
        warning = self._about_prologue(told.get("failed", ""))
        incarnation, rate = files.random_name()[:6], self._rate()
        self._post = Post(
            own, incarnation, self._node, self._capacity, self._began, ends, warning, rate
        )
        self._control = Node(launch, self._post, _now())
        self._driver = DriverLine(folder, launch, self._post)
        self._others: dict[int, subprocess.Popen[bytes]] = {}  # the job's other nodes
        self._restarts = 0
        self._sentinel: subprocess.Popen[bytes] | None = None
        self._terminated = self._knows_of_termination = False
        self._crew = Crew()
        self._usage_due = self._suspended_s = 0.0
        self._awake_at = time.monotonic()
        self._exit = fx.Exit()

    def _about_prologue(self, failed_line: str) -> str:
        if not failed_line.isdecimal():
            return ""
        launch = self._launch
        script = self._folder.script(launch.chapter, self._own.role, launch.size).read_text("utf-8")
        line = "".join(script.split("\n")[int(failed_line) - 1 :][:1])
        return f"Job {self._own.id} continued after this line failed: {private.shown_line(line)}\n{self._log_tail()}".strip()

    def _workers_by_node(self) -> list[int]:
        launch, sharers = self._launch, self._launch.gpu_sharers or 1
        if self._own.role == "driver":
            return [0]
        if launch.ranks > 1:
            return [1]  # their leader
        if schedulers.is_single(launch):
            return [chunks * sharers for chunks in self._scheduler.chunks(launch)]
        if launch.fills_node:
            shares = len(hardware.visible_gpus()) // launch.gpus * sharers
            return [max(1, shares)]
        return [launch.per_job]

    def _make_workers(self) -> Workers:
        launch, count = self._launch, self._count
        told: dict[str, Any] = {"job": self._own.id}
        if (left_s := self._time_left_s()) is not None:
            told["ends"] = time.time() + left_s
        first = (self._own.slot or 0) // (launch.job_slots or 1) * count
        if launch.ranks > 1 and launch.devices:
            launch = replace(launch, devices=hardware.gpus_of_trial(launch, first))
        if launch.ranks == 1 and (count > 1 or self._own.slot is not None):
            told["of"] = count if self._own.slot is None else launch.pool
        if launch.whole_nodes and launch.ranks == 1 and "cores" not in launch.profile:
            told["cores"] = max(launch.cores, self._cores() // max(1, count))
        places = range(first, first + count)
        return Workers(self._folder, launch, told, places, self._node, self._post.incarnation)

    def run(self) -> int:
        """Return the exit code, or a signal's number as a negative one."""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        signal.signal(signal.SIGCONT, self._wake)
        if self._lacks_gpus():
            return 1
        workers = self._make_workers()
        try:
            self._step([], workers)
            if self._control.stage is Stage.WORKING:
                self._start_helpers()
            while self._control.stage is not Stage.GONE:
                self._tend(workers)
        finally:
            workers.switchboard.close()
        self._record_usage(workers.mean_busy_s())
        self._leave()
        return -signal.SIGTERM if self._terminated else self._exit.code

    def _wake(self, *_: object) -> None:
        """A job that was suspended held no cores, and is not billed for that time."""
        before, self._awake_at = self._awake_at, time.monotonic()
        self._suspended_s += self._awake_at - before

    def _lacks_gpus(self) -> bool:
        """A scheduler that gives whole nodes may not have been asked for any."""
        launch = self._launch
        if not launch.whole_nodes or not launch.gpus or not self._count:
            return False
        needed = launch.gpus * math.ceil(self._count / (launch.gpu_sharers or 1))
        if is_short := (found := len(hardware.visible_gpus())) < needed:
            logger.error(
                "The job needs %s, but its node shows %d. Change `queue`, `gpus` or `per_job`.",
                plural(needed, "GPU"),
                found,
            )
        return is_short

    def _start_helpers(self) -> None:
        for node in range(1, len(self._counts)):
            self._start_node(node)
        if self._launch.warns_steps and not self._node:
            with logged("watch for a preemption", OSError):
                self._sentinel = subprocess.Popen(
                    [*self._scheduler.starter(self._launch, 0), "sleep", str(2**31 - 1)],
                    env=self._scheduler.step_environment(),
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )

    def _start_node(self, node: int) -> None:
        told: dict[str, Any] = {"job": self._own.id, "node": node, "left": self._time_left_s()}
        told |= {"workers": self._counts[node], "capacity": self._capacity}
        log = self._folder.job_log(self._launch.chapter, "worker", f"{self._own.id}n{node}")
        with logged(f"start the job's node {node}", OSError):
            self._others[node] = start_on_node(
                self._folder, self._launch, "worker", node, told, log
            )

    def _tend(self, workers: Workers) -> None:
        self._awake_at = time.monotonic()
        self._tend_helpers()
        if self._terminated and not self._knows_of_termination:
            self._knows_of_termination = True
            self._step([Terminated()], workers)
        inputs: list[NodeInput] = [*workers.tend()]  # first, as a worker may have left since
        inputs += self._crew_news(workers)
        self._step(inputs, workers)
        if time.monotonic() >= self._usage_due:
            self._record_usage(workers.mean_busy_s())
        if self._control.stage is not Stage.GONE:
            line = self._driver.line
            watched: list[Any] = [workers.switchboard, *filter(None, [line])]
            if line in select.select(watched, [], [], _TICK_S)[0]:
                self._driver.receive()

    def _crew_news(self, workers: Workers) -> list[Crew]:
        crew = Crew(tuple(workers.names), workers.trouble, workers.are_useless)
        if crew == self._crew:
            return []
        self._crew = crew
        return [crew._replace(trouble=crew.trouble and (self._log_tail() or crew.trouble))]

    def _step(self, inputs: list[NodeInput], workers: Workers) -> None:
        inputs += self._driver.news()
        while True:
            for effect in self._control.step(_now(), inputs):
                self._do(effect, workers)
            if not (inputs := self._driver.news()):
                return

    def _do(self, effect: fx.Effect, workers: Workers) -> None:
        match effect:
            case fx.TellWorkers():
                workers.tell(effect.message)
            case fx.TerminateWorkers():
                workers.terminate()
            case fx.Complain():
                log = self._folder.job_log(self._launch.chapter, "driver", self._own.id)
                printed = f"\n{logs.last_lines(log, 10)}" if effect.with_driver_log else ""
                logger.error("%s%s", effect.text, printed)
            case fx.Exit():
                self._exit = effect
            case _:
                self._driver.do(effect)

    def _tend_helpers(self) -> None:
        if self._sentinel and self._sentinel.poll() == 128 + signal.SIGTERM:
            self._terminated = True
        for node, process in list(self._others.items()):
            is_working = self._control.stage is Stage.WORKING and not self._terminated
            if process.poll() is not None and is_working and not self._control.is_running_out:
                del self._others[node]
                logger.warning("The job's node %d ended with code %d.", node, process.returncode)
                self._restarts += 1
                if self._restarts < MAX_FAILED_STARTS * len(self._counts):
                    self._start_node(node)

    def _time_left_s(self) -> float | None:
        ends = self._control.ends
        return ends - time.monotonic() if ends < math.inf else None

    def _log_tail(self) -> str:
        name = self._own.id + (f"n{self._node}" if self._node else "")
        return logs.last_lines(self._folder.job_log(self._launch.chapter, self._own.role, name))

    def _cores(self) -> int:
        if self._launch.whole_nodes:
            return self._scheduler.cores_here() or hardware.usable_cores()
        drivers = int(self._launch.profile.get("driver", {}).get("cores", 1))
        return self._scheduler.cores_here() or self._launch.cores * self._count or drivers

    def _rate(self) -> Cost:
        launch = self._launch
        cores, gpus = self._cores(), launch.gpus * self._count / (launch.gpu_sharers or 1)
        if launch.whole_nodes:
            gpus = len(hardware.visible_gpus())
        elif self._own.role == "driver":
            gpus = parse_gpus(launch.profile["driver"].get("gpus", 0))[1]
        elif self._scheduler.has_queue:  # which hands out whole GPUs
            gpus = math.ceil(gpus)
        if launch.ranks > 1 and self._count and launch.whole_nodes:
            nodes = len(self._scheduler.chunks(launch))
            cores, gpus = cores * nodes, gpus * nodes
        elif launch.ranks > 1 and self._count:
            cores, gpus = launch.cores * launch.ranks, launch.gpus * launch.ranks
        return Cost(cores, gpus)

    def _record_usage(self, busy_s: float) -> None:
        self._usage_due = time.monotonic() + usage.RECORD_EVERY_S
        post, seconds = self._post, time.monotonic() - self._began - self._suspended_s
        # A job that is requeued keeps its id, and is billed for each of its copies.
        part = part_of_job(post.node, post.incarnation)
        path = self._folder.job_usage(self._launch.chapter, self._own.id, part)
        if path.parent.exists():  # or the folder was deleted, and must not come back
            is_last = self._control.stage is Stage.GONE
            usage.write(path, usage.Held(seconds, *post.rate, min(1.0, busy_s / seconds), is_last))

    def _leave(self) -> None:
        """The job's end would cut short its driver's last records, and its other nodes' epilogues."""
        self._driver.leave(self._exit.patience_s)
        is_patient = self._launch.has_epilogue or self._terminated  # the scheduler bounds that
        for process in self._others.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(None if is_patient else _FAREWELL_S)
        for helper in filter(None, [*self._others.values(), self._sentinel]):
            helper.terminate()
