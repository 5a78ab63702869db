"""One attempt on several ranks: they stop together, fail together, and leave one record."""

from __future__ import annotations

import time
from dataclasses import replace

from ..link import messages
from ..link.sockets import Peer
from ..metrics.usage_curves import Point, UsageWriter
from ..model import clock
from ..model import events as ev
from ..model.errors import lost_writes
from ..model.status import WITH_RESULT, Cause, Status
from ..store.logs import LogWriter
from ..trial.stop_flags import Stop
from ..worker import exit_status
from ..worker.assignment import Assignment
from ..worker.board.board import Board
from ..worker.health.usage import of_ranks

_ECHO_PATIENCE_S = 3.0  # for the rank that failed first to say so
_ASKED = (Cause.REQUESTED, Cause.TIMEOUT, Cause.PRUNED, Cause.WALLTIME, Cause.PREEMPTED)
_RANK_VARIABLES = {"RANK", "LOCAL_RANK", "GROUP_RANK"}


class SharedAttempt:
    def __init__(
        self,
        work: Assignment,
        order: messages.Start,
        lines: list[Peer],
        hosts: list[str],
    ) -> None:
        self.order, self._work, self._lines, self._hosts = order, work, lines, hosts
        self._log = LogWriter(work.folder, order.trial, order.attempt)
        self._usage = UsageWriter(work.folder.attempt_file(order.trial, order.attempt, "usage"))
        self._board = Board(work, order, len(lines))
        self.pipes: list[int] = []
        self.rung: list[float] | None = None
        self.halted = None
        self._numbers = [order.trial, order.attempt]
        self._ends: dict[int, ev.AttemptEnded] = {}
        self._killed_as: exit_status.Fields | None = None
        self._why, self._stop_at = Stop.NO, 0
        self._reads: dict[int, int] = {}
        self._told: list[messages.Message] = []
        self._echoed_at: float | None = None
        self._speaker, self._mid_line = 0, False
        for rank, line in enumerate(lines):
            line.send(replace(order, rank=rank, ranks=len(lines)))

    def _tell_all(self, message: messages.Message) -> None:
        if message not in self._told:
            self._told.append(message)
            for line in self._lines:
                line.send(message)

    def ask_to_stop(self, why: Stop) -> None:
        self._why = max(self._why, why)
        self._tell_all(messages.Halt(self._why, self._stop_at))

    def job_is_ending(self, why: Stop) -> None:
        self._tell_all(messages.JobIsEnding(why))

    def judged(self, points: int, pruned: str) -> None:
        self.rung = None
        self._lines[0].send(
            messages.Judgement(self.order.trial, self.order.attempt, points, pruned)
        )

    def kill(self, fields: exit_status.Fields | None) -> None:
        self._killed_as = self._killed_as or fields
        self._tell_all(messages.End(self.order.trial, self.order.attempt, kill=True))

    def hear(self, rank: int, said: messages.Message) -> None:
        if isinstance(said, messages.Printed):
            self._print(rank, said.text.encode("latin-1"))
        elif isinstance(said, messages.Used):
            self._usage.add(Point(*said.point))
        elif isinstance(said, messages.Ask):
            self._board.hear(said, self._lines[rank].send)
        elif isinstance(said, messages.Report) and said.running == self._numbers:
            if rank == 0:
                self.rung = said.rung
            if said.halted:
                self._reads[rank] = said.halted[1]
                self.ask_to_stop(Stop(said.halted[0]))
        elif isinstance(said, messages.Report) and said.ended:
            end = ev.from_dict(said.ended)
            if isinstance(end, ev.AttemptEnded) and [end.trial, end.attempt] == self._numbers:
                self._ends.setdefault(rank, end)

    def lose(self, rank: int) -> None:
        fields: exit_status.Fields = {
            "status": Status.INTERRUPTED,
            "cause": Cause.SIGNAL.value,
            "reason": "Its worker was lost.",
        }
        self._ends.setdefault(
            rank, ev.AttemptEnded(trial=self.order.trial, attempt=self.order.attempt, **fields)
        )

    def _print(self, rank: int, data: bytes) -> None:
        if self._mid_line and rank != self._speaker:
            self._log.write(b"\n")
            self._mid_line = False
        for piece in data.splitlines(keepends=True):
            self._log.write(b"[rank %d] " % rank * (rank > 0 and not self._mid_line) + piece)
            self._mid_line = not piece.endswith((b"\n", b"\r"))
        self._speaker = rank

    def poll(self) -> ev.AttemptEnded | None:
        self._log.flush()
        ends = self._ends.values()
        if len(ends) == len(self._lines):
            self._log.close()
            self._usage.flush()
            return self._merged()
        if fields := self._board.tend():
            self.kill(fields)
        if self._why and not self._stop_at and len({*self._reads, *self._ends}) == len(self._lines):
            # No rank has got past this read, so all of them can turn at the same place in their loops.
            self._stop_at = max(self._reads.values(), default=0) + 1
            self.ask_to_stop(self._why)
        if any(map(_is_fault, ends)):
            self.kill(None)
        elif any(map(_was_asked, ends)):
            self._stop_at = 1  # for ranks that look less often than the one that has returned
            self.ask_to_stop(self._why)
            if any(end.code == ev.CUT_OFF for end in ends):
                self.kill(None)
        elif any(map(_is_echo, ends)):
            self._echoed_at = self._echoed_at or time.monotonic()
            if time.monotonic() > self._echoed_at + _ECHO_PATIENCE_S:
                self.kill(None)
        return None

    def _merged(self) -> ev.AttemptEnded:
        ends = self._ends
        end = replace(ends[0], **self._outcome(), time=clock.now())
        if end.status not in WITH_RESULT:
            end = replace(end, returned={}, output="none", output_sha256="")
        warnings = [text for rank in sorted(ends) for text in ends[rank].warnings]
        # A remark of the form "it never did" holds only if no rank did.
        for text in (exit_status.NEVER_LOOKED, exit_status.IGNORED_RANK):
            if warnings.count(text) < len(ends):
                warnings = [other for other in warnings if other != text]
        if any(_RANK_VARIABLES.intersection(other.variables) for other in ends.values()):
            warnings = [other for other in warnings if other != exit_status.IGNORED_RANK]
        have_returned = all(other.status in WITH_RESULT for other in ends.values())
        wrote = [path for other in ends.values() for path in other.wrote]
        warnings += [
            f"Several ranks wrote {path}, which may have corrupted it. Use trial.save, or write it only if trial.rank == 0."
            for path in dict.fromkeys(wrote)
            if wrote.count(path) > 1
        ]
        if self._log.failure:
            warnings.append(lost_writes("printed lines", self._log.failure))
        usage = of_ranks([ends[rank].usage for rank in sorted(ends)])
        outside = [
            p for p in dict.fromkeys(wrote) if not p.startswith(f"{self._work.folder.path}/")
        ]
        end = replace(end, warnings=list(dict.fromkeys(warnings)), wrote=outside, usage=usage)
        return self._board.close(end, have_all_returned=have_returned)

    def _outcome(self) -> exit_status.Fields:
        """Choose the rank whose end explains the others'."""
        ends = dict(sorted(self._ends.items(), key=lambda pair: pair[1].time))

        def of(rank: int, note: str = "") -> exit_status.Fields:
            end = ends[rank]
            return {
                "status": end.status,
                "cause": end.cause,
                "reason": end.reason + note,
                "error": end.error,
                **({"code": end.code} if end.cause == Cause.MEMORY else {}),
            }

        def blamed(rank: int, note: str = "") -> exit_status.Fields:
            return of(rank, note) | {
                "reason": f"Rank {rank}, on {self._hosts[rank]}: {ends[rank].reason}{note}"
            }

        asked = [rank for rank in sorted(ends) if _was_asked(ends[rank])]
        faults = [rank for rank in ends if _is_fault(ends[rank])]
        if unfinished := [rank for rank in asked if ends[rank].status is Status.INTERRUPTED]:
            return of(unfinished[0])
        if faults:
            return blamed(faults[0])
        if ends[0].status in WITH_RESULT and (
            asked or all(e.status in WITH_RESULT for e in ends.values())
        ):
            return of(asked[0] if asked else 0) | {"error": ""}
        if self._killed_as:
            return {**self._killed_as, "error": ""}
        returned = [rank for rank in sorted(ends) if ends[rank].status in WITH_RESULT]
        note = (
            f" Rank {returned[0]} had returned by then: every rank must make the same collective calls."
            if returned
            else ""
        )
        return blamed(next((rank for rank in ends if _is_echo(ends[rank])), 0), note)


def _is_echo(end: ev.AttemptEnded) -> bool:
    return end.status is Status.ERROR and exit_status.has_lost_a_peer(end.error)


def _was_asked(end: ev.AttemptEnded) -> bool:
    return end.cause in _ASKED and end.status in (Status.STOPPED, Status.INTERRUPTED)


def _is_fault(end: ev.AttemptEnded) -> bool:
    return (
        end.status in (Status.ERROR, Status.INTERRUPTED)
        and not _is_echo(end)
        and not _was_asked(end)
    )
