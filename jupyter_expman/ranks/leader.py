"""The head of a job whose ranks share each trial. To the driver it is one worker."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from dataclasses import replace

from ..clusters.steps import start_on_node
from ..link import messages
from ..link.sockets import Peer, Switchboard
from ..log import logger
from ..model.errors import ExpmanError
from ..store import logs
from ..worker.assignment import Arguments
from ..worker.loop import Worker
from . import placement
from .shared_attempt import SharedAttempt

_GATHER_S = 900.0  # a container's image may have to be fetched first
_FAREWELL_S = 5.0


def main(*words: str) -> None:
    arguments, code = Arguments.read(*words), 1
    launch = arguments.work.launch
    # A site may give each of a job's steps a temporary folder of its own.
    switchboard = Switchboard(f"{launch.name}.{arguments.job_id}.ranks", for_container=True)
    try:
        Leader(arguments, switchboard).run()
        code = 0
    except ExpmanError as error:
        logger.error("%s", error)
    except BaseException:
        logger.exception("The leader failed.")
    switchboard.close()
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)  # without waiting for Dask's thread


class Leader(Worker):
    def __init__(self, arguments: Arguments, switchboard: Switchboard) -> None:
        folder, launch = arguments.work.folder, arguments.work.launch
        super().__init__(arguments)
        self._switchboard = switchboard
        self._ranks: dict[Peer, messages.Report] = {}
        self._shared: SharedAttempt | None = None
        self._lost: set[int] = set()
        spots = placement.spots(launch)
        self._nodes = [node for node, _ in spots]
        address = switchboard.open(folder, launch) if any(self._nodes) else switchboard.address
        self._processes = []
        for rank, (node, share) in enumerate(spots):
            told = {
                "job": arguments.job_id,
                "worker": rank,
                "rank": rank,
                "to": address,
                "place": share.place,
                "of": share.of,
            }
            log = folder.job_log(launch.chapter, "rank", self._id_of(rank))
            self._processes.append(start_on_node(folder, launch, "rank", node, told, log))

    def _id_of(self, rank: int) -> str:
        return f"{self._arguments.job_id}r{rank}"

    def run(self) -> None:
        try:
            self._gather()
            super().run()
        finally:
            self._dismiss()

    def _gather(self) -> None:
        """The driver hears of this job only once it can run a trial."""
        give_up = time.monotonic() + _GATHER_S
        while len(self._ranks) < len(self._processes):
            self._listen(0.1)
            missing = set(range(len(self._processes))) - {r.rank for r in self._ranks.values()}
            if self._lost or time.monotonic() > give_up:
                rank, launch = min(self._lost or missing), self._work.launch
                log = self._work.folder.job_log(launch.chapter, "rank", self._id_of(rank))
                raise ExpmanError(f"Rank {rank} did not start. {logs.last_lines(log, 10)}")
        self._device = f"{len(self._ranks)} × ({next(iter(self._ranks.values())).device})"

    def _listen(self, timeout_s: float) -> None:
        for line, said in self._switchboard.listen(timeout_s):
            if isinstance(said, messages.Report):
                self._ranks[line] = said
            if line in self._ranks:
                if said is None:
                    self._lost.add(self._ranks[line].rank)
                elif self._shared:
                    self._shared.hear(self._ranks[line].rank, said)
        # One that had a line is lost when that closes, as its last words may still be on their way.
        heard = {report.rank for report in self._ranks.values()}
        self._lost |= {
            n for n, p in enumerate(self._processes) if p.poll() is not None and n not in heard
        }
        if self._shared:
            for rank in self._lost:
                self._shared.lose(rank)

    def _watched(self) -> list[Switchboard]:
        return [self._switchboard]

    def _tend(self) -> None:
        self._listen(0)

    @property
    def _is_leaving(self) -> bool:
        leaving = any(report.leaving for report in self._ranks.values())
        return super()._is_leaving or leaving or bool(self._lost)

    def _begin(self, order: messages.Start) -> SharedAttempt:
        lines = sorted(self._ranks, key=lambda line: self._ranks[line].rank)
        reports = [self._ranks[line] for line in lines]
        devices, hosts = [r.devices for r in reports], [r.host for r in reports]
        order = replace(order, meet=reports[0].meet, nodes=self._nodes, devices=devices)
        self._shared = SharedAttempt(self._work, order, lines, hosts)
        return self._shared

    def _dismiss(self) -> None:
        if self._line:
            self._line.close()
        for line in self._ranks:
            line.send(messages.Leave())
        patience_s = _FAREWELL_S * bool(self._ranks)
        is_whole = len(self._ranks) == len(self._processes) and not self._lost
        if is_whole and self._work.launch.has_epilogue:
            patience_s = float("inf")  # the job's walltime bounds it
        give_up = time.monotonic() + patience_s
        while time.monotonic() < give_up and any(p.poll() is None for p in self._processes):
            time.sleep(0.02)
        for process in self._processes:
            process.terminate()
