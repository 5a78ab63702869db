"""A job's life, on each of its nodes. It stands between the node's workers and the driver."""

from __future__ import annotations

import math
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import shared_disk
from ..background import in_background
from ..clusters import hardware, schedulers
from ..clusters.schedulers.base import Job, JobState, SchedulerError, of_launch
from ..clusters.steps import start_on_node
from ..link import messages
from ..link.sockets import Line
from ..log import logged, logger
from ..model import events as ev
from ..model.units import parse_gpus, plural
from ..store import logs, private, usage
from ..store.job_folder import JobFolder
from .election import MAX_CRASHES, Election
from .workers import MAX_FAILED_STARTS, Workers

WAIT_FOR_DRIVER_S = 180.0
_TICK_S = 0.05
_USAGE_EVERY_S = 120.0
_FAREWELL_S = 5.0


def main(path: str, chapter: str, *words: str) -> None:
    folder = JobFolder(Path(path))
    launch = folder.read_launch(int(chapter))
    told = dict(word.split("=", 1) for word in words if "=" in word)
    own = Job(told["job"], next(word for word in words if "=" not in word), JobState.RUNNING)
    schedulers.of(launch).wait_for_turn(own)
    shared_disk.follow_clock_of(folder.job_logs_dir(launch.chapter))
    code = _Node(folder, launch, own, told).run()
    with suppress(OSError):
        sys.stderr.flush()
    if code < 0:  # on Torque, only a death by this signal tells of a qdel
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)  # without waiting for Dask's thread


class _Node:
    def __init__(
        self, folder: JobFolder, launch: ev.Launched, own: Job, told: dict[str, str]
    ) -> None:
        self._folder, self._launch, self._own = folder, launch, own
        self._scheduler = schedulers.of(launch)
        self._node = int(told.get("node", 0))
        # The job's prologue has used some of the walltime.
        self._began = time.monotonic() - (time.time() - float(told.get("began", time.time())))
        walltime_s = launch.driver_walltime_s if own.role == "driver" else launch.walltime_s
        self._ends = self._began + walltime_s if walltime_s else math.inf
        if "left" in told:
            self._ends = self._began + float(told["left"])
        self._counts = [] if self._node else self._workers_by_node()
        self._count = int(told["workers"]) if self._node else self._counts[0]
        self._capacity = int(told["capacity"]) if self._node else sum(self._counts)
        self._election = Election(folder, launch, own.id, own.after, is_head=not self._node)
        self._others: dict[int, subprocess.Popen[bytes]] = {}  # the job's other nodes
        self._restarts = 0
        self._sentinel: subprocess.Popen[bytes] | None = None
        self._terminated = self._is_ending = self._is_dismissed = False
        self._on_termination: Future[list[Job]] | None = None
        self._said: tuple[object, ...] | None = None
        self._usage_due, self._needed_at = 0.0, time.monotonic()
        self._code = 0
        self._warning = self._about_prologue(told.get("failed", ""))

    def _about_prologue(self, failed_line: str) -> str:
        if not failed_line.isdecimal():
            return ""
        script = self._folder.script(self._launch.chapter, self._own.role).read_text("utf-8")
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
        first = (self._own.slot or 0) * count
        if launch.ranks == 1 and (count > 1 or self._own.slot is not None):
            told["of"] = count if self._own.slot is None else launch.pool
        if launch.whole_nodes and launch.ranks == 1 and "cores" not in launch.profile:
            told["cores"] = max(launch.cores, self._cores() // max(1, count))
        return Workers(self._folder, launch, told, range(first, first + count), str(self._node))

    def run(self) -> int:
        """Return the exit code, or a signal's number as a negative one."""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        if self._lacks_gpus():
            return 1
        self._election.tend()
        if self._election.run_is_closed:
            self._record_usage(0)
            return 0
        workers = self._make_workers()
        try:
            self._start_helpers()
            while not self._is_over(workers):
                self._tend(workers)
        finally:
            workers.switchboard.close()
        self._record_usage(workers.mean_busy_s())
        self._leave()
        return -signal.SIGTERM if self._terminated else self._code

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
        election = self._election
        self._tend_helpers()
        self._tend_termination(workers)
        election.tend()
        reports = workers.tend()
        if election.connected and election.line:
            self._report(election.line, workers, reports)
        for report in reports if not election.connected else ():
            if report.running and report.rung:  # with no driver to compare it, it trains on
                trial, attempt = report.running
                workers.send(
                    messages.Judgement(trial, attempt, int(report.rung[0]), "", report.worker)
                )
        self._decide(workers)
        if time.monotonic() >= self._usage_due:
            self._record_usage(workers.mean_busy_s())
        line = election.line
        watched: list[Any] = [workers.switchboard, *filter(None, [line])]
        ready, _, _ = select.select(watched, [], [], _TICK_S)
        if line and line in ready:
            for message in line.receive():
                self._obey(message, workers)

    def _tend_helpers(self) -> None:
        if self._sentinel and self._sentinel.poll() == 128 + signal.SIGTERM:
            self._terminated = True
        for node, process in list(self._others.items()):
            if process.poll() is not None and not self._is_ending and not self._terminated:
                del self._others[node]
                logger.warning("The job's node %d ended with code %d.", node, process.returncode)
                self._restarts += 1
                if self._restarts < MAX_FAILED_STARTS * len(self._counts):
                    self._start_node(node)

    def _tend_termination(self, workers: Workers) -> None:
        """Trials get their chance to finish, or to save, unless the whole run was canceled."""
        if self._terminated and not self._is_ending:
            self._is_ending, self._election.may_drive = True, False
            workers.terminate()
            if self._election.driver:
                self._election.driver.terminate()
            if workers.are_busy and not schedulers.is_single(self._launch):
                self._on_termination = in_background(self._scheduler.jobs)
        if self._on_termination and self._on_termination.done():
            listing, self._on_termination = self._on_termination, None
            with logged("ask whether the run goes on", SchedulerError):
                states = {job.state for job in of_launch(listing.result(), self._launch)}
                if states and not states & {JobState.RUNNING, JobState.PENDING}:
                    workers.dismiss(messages.Leave(is_preempted=True))

    def _report(self, line: Line, workers: Workers, reports: list[messages.Report]) -> None:
        is_new = self._said is None or self._said[0] is not line
        if is_new:
            workers.tell_all(messages.ReportAgain())
        for report in () if is_new else reports:  # first, as the worker may have left since
            line.send(report)
        state = (line, workers.names, self._terminated, workers.trouble, workers.are_useless)
        if state != self._said:
            self._said = state
            own = messages.JobReport(
                self._own.id,
                self._node,
                self._capacity,
                workers.names,
                self._time_left_s(),
                leaving=self._terminated,
                trouble=workers.trouble and (self._log_tail() or workers.trouble),
                is_useless=workers.are_useless and not self._node,
                warning=self._warning,
            )
            line.send(own)

    def _time_left_s(self) -> float | None:
        return self._ends - time.monotonic() if self._ends < math.inf else None

    def _log_tail(self) -> str:
        name = self._own.id + (f"n{self._node}" if self._node else "")
        return logs.last_lines(self._folder.job_log(self._launch.chapter, self._own.role, name))

    def _obey(self, message: messages.Message, workers: Workers) -> None:
        match message:
            case messages.Start() | messages.End() | messages.Judgement():
                workers.send(message)
            case messages.TimeLeft() if time.monotonic() + message.seconds < self._ends - 2:
                self._ends = time.monotonic() + message.seconds
                workers.tell_all(message)
            case messages.DriverLeaves():
                self._election.driver_leaves(message.heir)
            case messages.Leave():
                self._dismiss(workers)

    def _dismiss(self, workers: Workers) -> None:
        if not self._is_dismissed:
            self._is_ending = self._is_dismissed = True
            self._election.may_drive = False
            workers.dismiss(messages.Leave())

    def _decide(self, workers: Workers) -> None:
        """Decide whether this job leaves. While it has a driver, the driver decides."""
        election, now = self._election, time.monotonic()
        if election.connected or election.driver or workers.are_busy:
            self._needed_at = now
        if election.run_is_closed or (now > self._ends and not workers.are_busy):
            self._dismiss(workers)
        elif election.crashes >= MAX_CRASHES and not self._launch.has_driver_job:
            if not workers.are_busy and not self._is_dismissed:
                log = self._folder.job_log(self._launch.chapter, "driver", self._own.id)
                self._give_up(workers, f"Its driver does not start:\n{logs.last_lines(log, 10)}")
        elif now > self._needed_at + WAIT_FOR_DRIVER_S and not self._is_dismissed:
            self._give_up(
                workers,
                f"No driver answered at {election.address or 'any address'} for {WAIT_FOR_DRIVER_S:g} s. "
                "If a driver is running, the nodes cannot reach each other at that address. "
                "In that case, set `interface` in the cluster's profile.",
            )

    def _give_up(self, workers: Workers, why: str) -> None:
        logger.error("%s", why)
        self._code = 1
        self._dismiss(workers)

    def _is_over(self, workers: Workers) -> bool:
        return self._is_ending and not workers.names

    def _cores(self) -> int:
        if self._launch.whole_nodes:
            return self._scheduler.cores_here() or hardware.usable_cores()
        drivers = int(self._launch.profile.get("driver", {}).get("cores", 1))
        return self._scheduler.cores_here() or self._launch.cores * self._count or drivers

    def _record_usage(self, busy_s: float) -> None:
        self._usage_due = time.monotonic() + _USAGE_EVERY_S
        launch, seconds = self._launch, time.monotonic() - self._began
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
        path = self._folder.job_usage(launch.chapter, self._own.id, str(self._node))
        if path.parent.exists():  # or the folder was deleted, and must not come back
            usage.write(path, usage.Held(seconds, cores, gpus, min(1.0, busy_s / seconds)))

    def _leave(self) -> None:
        """The job's end would cut short its driver's last records, and its other nodes' epilogues."""
        if self._election.line:
            self._election.line.close()
        if self._election.driver:
            self._election.driver.wait()
        is_patient = self._launch.has_epilogue or self._terminated  # the scheduler bounds that
        for process in self._others.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(None if is_patient else _FAREWELL_S)
        for helper in filter(None, [*self._others.values(), self._sentinel]):
            helper.terminate()
