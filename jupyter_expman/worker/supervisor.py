"""Watches one attempt from outside its process, so that any end of it is recorded."""

from __future__ import annotations

import json
import math
import os
import resource
import select
import signal
import time
from dataclasses import replace
from typing import Protocol

from ..clusters import schedulers
from ..link.messages import Start
from ..log import logged
from ..model import clock
from ..model import events as ev
from ..model.errors import lost_writes
from ..model.secrets import redacted
from ..model.spec import Objective
from ..model.status import WITH_RESULT, Cause, Status
from ..receipts.last_words import last_words
from ..trial import current, staging
from ..trial.stop_flags import Stop
from . import attempt, exit_status, inheritance
from .assignment import Assignment
from .config_copy import remove_passing_copies
from .curve_watch import CurveWatch
from .descendants import Leftovers
from .fork import Fork
from .health import memory, stacks
from .health.monitor import HealthMonitor
from .health.usage import Sink
from .other_curves import OtherCurves
from .own_checkpoints import Reads
from .own_files.watch import Watch
from .patches.signals import Notice
from .receipt import Receipt

_LINGER_S = 60.0  # for a process with no result to exit, once it has reported
_LONE_TERM_S = 2.0  # for the worker to get the TERM that its attempt got
_TERM_SPREAD_S = 0.5  # between the first and the last process of a job to get it
_HEARD_WITHIN_S = 0.15  # by a worker that is not held up
_NAP_S, _FEW_BYTES = 0.002, 4096
_MEMORY_EVERY_S = 0.5
_OPEN_FILES_EVERY_S = 2.0
_OOM_WINDOW_S = 10.0
_CRASH_MARK = "Fatal Python error"


class Log(Protocol):
    failure: OSError | None

    def write(self, data: bytes) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...


class Supervisor:
    def __init__(self, work: Assignment, order: Start, log: Log, curves: Sink, fork: Fork) -> None:
        self.order, self._work, self._log = order, work, log
        self._fork, self._flags = fork, fork.flags
        self._flags.is_setting_up = order.sets_up
        self.halted: list[int] | None = None
        self._pruned, self._job_ends, self._setup_s = "", Stop.NO, 0.0
        self._guest = current.guest_writer(work.folder, order, self._flags)
        self._health = HealthMonitor(
            work, order, self._flags, self._guest, log.write, attempt.run, curves
        )
        self._curves = OtherCurves(work, order, self._guest)
        self._watch = None
        if work.spec.prune and order.objective and not order.rank:
            self._watch = CurveWatch(
                work.folder, work.spec.prune, Objective(**order.objective), order
            )
        self._writes = Watch(work, order, self._flags)
        self._lineage = inheritance.Watch(work, order)
        self._reads, self._notice = Reads(work, order, self._guest), Notice(work, self._flags)
        self._emptied_at = clock.now()  # its log's pipe
        self._told_as: exit_status.Fields | None = None  # why its handler was sent the signal
        self._exit: tuple[int, resource.struct_rusage] | None = None
        self._leftovers: Leftovers | None = None
        self._end: ev.AttemptEnded | None = None
        self._fields: exit_status.Fields = {}  # of its report
        self._threads: list[str] = []  # that were still running when it reported
        self._was_idle, self._heard_at = False, 0.0
        self._started = time.monotonic()
        self._report = self._last_printed = b""
        self._gpu_assertion = ""
        self._reported_at: float | None = None
        self._terminated_at: float | None = None
        self._preempted_at: float | None = None
        self._killed_as: exit_status.Fields | None = None
        self._memory_due = self._open_files_due = self._started + _MEMORY_EVERY_S
        self._oom_kills = [(self._started, memory.oom_kills(not_older_s=_MEMORY_EVERY_S))]
        self._receipt = Receipt(work, order, self._guest)
        try:
            fork.start(order, self._receipt.listener.address)
        except OSError:
            self._receipt.listener.close()
            raise

    @property
    def pipes(self) -> list[int]:
        """A report waits for the exit or the next tick. Once it has begun, the rest does not."""
        if self._end:
            return []
        return [self._fork.log, *[self._fork.report] * bool(self._report), *self._writes.eye.pipes]

    def ask_to_stop(self, why: Stop) -> None:
        flags = self._flags
        flags.stop = max(flags.stop, why)
        if self.order.ranks > 1:
            # Counted after the flag is set, from when on a read waits for the ranks to agree.
            self.halted = [flags.stop, self.halted[1] if self.halted else flags.reads]
        elif not flags.stop_at:
            flags.stop_at = flags.reads + 1

    def halt(self, why: Stop, read: int) -> None:
        self._flags.stop_at = read
        self.ask_to_stop(why)

    @property
    def rung(self) -> list[float] | None:
        flags = self._flags
        if self._watch and not flags.is_judged_inside:
            return self._watch.rung
        if flags.rung <= flags.judged:
            return None
        # With one NaN object, two answers compare equal.
        return [flags.rung, math.nan if math.isnan(flags.score) else flags.score, flags.step]

    def judged(self, points: int, pruned: str) -> None:
        flags = self._flags
        # One that has ended by itself in the meantime keeps its result.
        if pruned and not self._exit and not self._report:
            self._pruned = pruned
            self.ask_to_stop(Stop.PRUNED)
            if not flags.is_judged_inside and not flags.reads:
                self.kill(exit_status.pruned(exit_status.ENDED_FROM_OUTSIDE))
        if self._watch and not flags.is_judged_inside:
            self._watch.judged(points, bool(self._pruned))
        else:
            flags.judged = max(flags.judged, points)

    def job_is_ending(self, why: Stop) -> None:
        """Ask for a checkpoint. A trial that keeps none is left to finish, if it can."""
        if why is Stop.PREEMPTED:
            self._preempted_at = self._preempted_at or time.monotonic()
        self._job_ends = max(self._job_ends, why)

    def kill(self, fields: exit_status.Fields) -> None:
        if self._leftovers:
            self._leftovers.cut_short()
        else:
            self._killed_as = self._killed_as or fields
            self._fork.kill()

    def poll(self) -> ev.AttemptEnded | None:
        """Do what is due. Return the exit record once all of the attempt's processes have ended."""
        self._end = self._end or self._tend()
        # Later trials are compared with its last rungs.
        is_awaited = self._watch and self._watch.rung and not self._flags.is_judged_inside
        return None if is_awaited else self._end

    def _tend(self) -> ev.AttemptEnded | None:
        ended = self._fork.descendants.reap(self._fork.pid)
        self._exit = self._exit or ended
        if self._exit:
            self._writes.eye.close()
        self._writes.eye.tend(self._fork.pid)
        self._reads.look(self._fork.pid, self._emptied_at)
        self._receipt.listen()
        if self._flags.has_staged:
            staging.hold(self._work.spec.uid)
        if not self._exit:
            self._read_pipes(16)  # so that a trial that never stops printing can still be ended
            self._enforce(time.monotonic())
            self._health.check(self._fork.pid)
            self._see_open_files()
            self._writes.tend()
            if fields := self._receipt.fault() or self._writes.fault() or self._lineage.fault():
                self.kill(fields)
            self._curves.tend(self._last_printed)
            self._watch_curve(now=False)
            return None
        wait_status, used = self._exit
        if not self._leftovers:
            self._read_pipes(1024)
            patience_s = self._work.launch.silence_s if self._has_ended_normally(wait_status) else 0
            self._leftovers = Leftovers(self._fork.descendants, patience_s)
        are_gone = self._leftovers.are_gone()
        self._read_pipes(1024 if are_gone else 16)
        if not are_gone:
            return None
        self._fork.kill()
        self._reads.close()
        self._fork.close()
        self._log.close()
        self._curves.finish()
        self._guest.close()
        work = self._work
        remove_passing_copies(work.manifest.config_path, work.folder, work.spec.uid, self.order)
        self._watch_curve(now=True)
        end = self._receipt.conclude(self._writes.conclude(self._exit_record(wait_status)))
        end.warnings += self._leftovers.warnings
        return self._health.conclude(end, used)

    def _has_ended_normally(self, wait_status: int) -> bool:
        """Then a process that it left may be saving its work."""
        has_failed = wait_status != 0 or self._fields.get("status") == Status.ERROR
        is_unwanted = self._killed_as or self._flags.stop in (Stop.PRUNED, Stop.TIMEOUT)
        return not is_unwanted and (self._notice.is_given or not has_failed)

    def _watch_curve(self, *, now: bool) -> None:
        if self._watch and not self._flags.is_judged_inside and not self._pruned:
            with logged("read the objective's curve", OSError):
                self._watch.look(now=now)

    def _see_open_files(self) -> None:
        if time.monotonic() > self._open_files_due:
            self._open_files_due = time.monotonic() + _OPEN_FILES_EVERY_S
            family = memory.family_of(self._fork.pid)
            self._receipt.see_open(process.pid for process in family)
            for path in self._writes.see_open(family):
                self._curves.see_written(path)

    def _read_pipes(self, most: int) -> None:
        for _ in range(most):
            since, self._emptied_at = self._emptied_at, clock.now()
            ready, _, _ = select.select([self._fork.log, self._fork.report], [], [], 0)
            if not ready:
                break
            if self._fork.report in ready:
                self._report += os.read(self._fork.report, 1 << 16)
                if self._report.endswith(b"\n"):
                    self._fields = json.loads(self._report.decode())
                    self._threads = self._fields.pop("threads")
            if self._fork.log in ready:
                self._log.write(data := os.read(self._fork.log, 1 << 16))
                self._reads.look(self._fork.pid, since)
                # After a stall of the worker, a line must not seem newer than the checkpoint after it.
                self._curves.hear(data, min(self._emptied_at, since + _HEARD_WITHIN_S))
                self._health.printed += len(data)
                self._last_printed = (self._last_printed + data)[-8000:]
                self._gpu_assertion = self._gpu_assertion or exit_status.gpu_assertion(data)
                if self._naps(len(data)):
                    break
        self._log.flush()

    def _naps(self, size: int) -> bool:
        """To wake this process for each line would cost a trial that prints fast more than the line does."""
        before, self._heard_at = self._heard_at, time.monotonic()
        is_fast = size < _FEW_BYTES and self._heard_at < before + _NAP_S
        if (
            naps := is_fast and not self._exit and not os.isatty(self._fork.log)
        ):  # which holds little
            time.sleep(_NAP_S)
        return naps

    def _enforce(self, now: float) -> None:
        flags, launch = self._flags, self._work.launch
        if self._fields:
            self._reported_at = self._reported_at or now
            # Python would wait for ever for a thread. That would hold the job for ever, too.
            self._was_idle = self._health.is_idle and now > self._reported_at + launch.silence_s
            has_no_output = (
                self._fields["status"] not in WITH_RESULT or "output" not in self._fields
            )
            if self._was_idle or (
                has_no_output and not self.order.rank and now > self._reported_at + _LINGER_S
            ):
                self._fork.kill()
        if flags.terminated and not self._preempted_at and not self._notice.is_given:
            self._terminated_at = self._terminated_at or now
            if now > self._terminated_at + _LONE_TERM_S:
                self.kill(exit_status.of_signal(signal.SIGTERM))
        if self._job_ends and flags.uses_checkpoints:
            self.ask_to_stop(self._job_ends)
        if self._preempted_at and self._notice.is_term:
            # Some schedulers send their TERM to every process, and others only to the job's first.
            has_come = flags.terminated or flags.has_handled_term
            if not has_come and now > self._preempted_at + _LONE_TERM_S:
                self._tell(exit_status.preempted())
        elif self._job_ends:
            self._tell(exit_status.of_return(self._job_ends, launch))
        if flags.is_setting_up:
            self._setup_s, self._started = self._setup_s + now - self._started, now
        if self.order.timeout_s is not None and (self._threads or not flags.returned_at):
            over_s = now - self._started - self.order.timeout_s
            if over_s > 0:
                self.ask_to_stop(Stop.TIMEOUT)
                patience_s = min(launch.grace_s, launch.trial_timeout_s or 0)
                if not flags.reads:
                    self._tell(exit_status.timeout(launch))
                listens = flags.reads or self._notice.is_given
                if (not listens and self.order.rank == 0) or over_s > patience_s:
                    self.kill(exit_status.timeout(launch))
        if now > self._memory_due:
            self._memory_due = now + _MEMORY_EVERY_S
            # The count is the whole node's, so only a recent rise says anything about this trial.
            self._oom_kills = [
                pair for pair in self._oom_kills if pair[0] > now - _OOM_WINDOW_S
            ] or self._oom_kills[-1:]
            self._oom_kills.append((now, memory.oom_kills()))
            if (
                not schedulers.of(launch).enforces_memory
                and launch.memory_bytes
                and memory.exceeds(self._fork.pid, launch.memory_bytes)
            ):
                self.kill(exit_status.out_of_memory(launch))

    def _tell(self, why: exit_status.Fields) -> None:
        self._notice.give(self._fork.pid)
        if self._notice.is_given:
            self._told_as = self._told_as or why

    def _exit_record(self, wait_status: int) -> ev.AttemptEnded:
        # A thread that was cut off may have been training, or saving the model.
        was_cut_off = self._threads and self._killed_as and self._fields["status"] in WITH_RESULT
        if reported := bool(self._fields) and not was_cut_off:
            fields = self._fields
        else:
            error = _crash_stack(self._last_printed.decode(errors="replace"))
            fields = {"error": error, **(self._killed_as or self._silent_end(wait_status))}
        end = ev.AttemptEnded(trial=self.order.trial, attempt=self.order.attempt, **fields)
        if end.status not in WITH_RESULT and (reported or not self._killed_as):
            end = replace(end, **self._underlying_cause(end))
        if end.status is Status.COMPLETE and self._may_have_been_cut_short():
            end = ev.AttemptEnded(trial=end.trial, attempt=end.attempt, **exit_status.preempted())
        if self._told_as and not self._killed_as and self._may_be_its_answer(end):
            end = ev.AttemptEnded(
                trial=end.trial,
                attempt=end.attempt,
                wrote=end.wrote,
                warnings=end.warnings,
                **self._told_as,
            )
        if end.cause == Cause.EXIT:  # what a program says of its failure, it prints
            said = redacted(self._last_printed.decode(errors="replace")).strip()
            cause = self._receipt.first_failure() or last_words(said)
            end = replace(end, error=said, reason=f"{end.reason} {cause}".strip())
        if end.cause in (Cause.EXCEPTION, Cause.EXIT, Cause.CRASH):
            fault = exit_status.gpu_fault(end.error, self._gpu_assertion, self._work.launch)
            end.reason = fault or end.reason
        if end.cause == Cause.PRUNED:
            end = replace(end, reason=f"{self._pruned or 'Pruned.'} {end.reason}".strip())
        warnings = [*end.warnings, *self._notice.complaints()]
        if self._flags.stop == Stop.REQUESTED and not self._flags.reads and reported:
            warnings.append(exit_status.NEVER_LOOKED)
        if self._log.failure:
            warnings.append(lost_writes("printed lines", self._log.failure))
        if end.status is Status.COMPLETE:
            warnings += self._curves.complaints(self._last_printed)
            if self._was_idle and self._threads:
                warnings.append(
                    exit_status.left_threads(self._threads, self._work.launch.silence_s)
                )
            elif os.WIFSIGNALED(wait_status) and not self._writes.fault():
                warnings.append(exit_status.crashed_at_exit(os.WTERMSIG(wait_status)))
        end.warnings = warnings
        if (
            self._watch
            and (judged := self._flags if self._flags.is_judged_inside else self._watch).points
        ):
            end.judged_points, end.judged_step = judged.points, judged.step
        end.setup_s = round(self._setup_s, 1)
        return end

    def _may_be_its_answer(self, end: ev.AttemptEnded) -> bool:
        """A handler may exit with any code, raise, or send its own process a signal."""
        return end.status is not Status.STOPPED and end.cause not in (Cause.MEMORY, Cause.DISK)

    def _silent_end(self, wait_status: int) -> exit_status.Fields:
        if self._work.manifest.is_script and wait_status == 0:  # by os._exit, or after an exec
            self._flags.returned_at = time.monotonic()
            return exit_status.of_return(self._flags.stop_seen, self._work.launch)
        return exit_status.of_exit(wait_status)

    def _may_have_been_cut_short(self) -> bool:
        """Tell whether the job's TERM could be why the function returned.

        It could not if there was no child for it to kill, and our own handler took it or would have.
        """
        flags = self._flags
        in_time = (
            self._preempted_at is not None
            and self._preempted_at < flags.returned_at + _TERM_SPREAD_S
        )
        came_later = flags.is_shielded and (self._preempted_at or 0) > flags.returned_at
        was_ours = (flags.terminated or came_later) and not flags.has_handled_term
        return in_time and (flags.had_children or not was_ours)

    def _underlying_cause(self, end: ev.AttemptEnded) -> exit_status.Fields:
        """See through a failure that is only the echo of a kill, such as of a loader's process."""
        was_killed = (
            end.cause == Cause.SIGNAL
            or "killed by signal" in end.error
            or "exited unexpectedly" in end.error
        )
        if was_killed and memory.oom_kills() > self._oom_kills[0][1]:
            return exit_status.out_of_memory(self._work.launch)
        if end.status is Status.ERROR or end.cause == Cause.SIGNAL:
            if self._preempted_at or self._flags.terminated:
                return exit_status.preempted()
        if self._flags.has_copies and (was_killed or exit_status.has_lost_a_peer(end.error)):
            if first := self._receipt.first_failure():
                said = redacted(self._last_printed.decode(errors="replace")).strip()
                return exit_status.of_a_copy(first) | {"error": said}
        return {}


def _crash_stack(printed: str) -> str:
    """Return the stack that faulthandler printed, down to the user's function."""
    _, mark, stack = printed.rpartition(_CRASH_MARK)
    theirs = stacks.above(attempt.run, stack).partition("Extension modules:")[0]
    return (mark + theirs).strip() if mark else ""
