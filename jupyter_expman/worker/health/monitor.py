"""Measures a running attempt from outside, and says why it may be slow or stuck."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from ... import files
from ...link.messages import Start
from ...metrics.format import CELL_BYTES
from ...metrics.writer import MetricsWriter
from ...model import events as ev
from ...model.status import WITH_RESULT
from ...model.units import format_duration
from ...trial.stop_flags import Flags
from ..assignment import Assignment
from . import gpus, memory, stacks
from .usage import Look, Recorder, Sink

_FIRST_LOOK_S = 0.5
_LONGEST_PAUSE_S = 10.0
_IDLE_SHARE = 0.05  # of one core
_CROWDED_LOOKS = 8  # in a row
_MAX_STACKS = 3000  # in the warning; the log has them whole
_UNUSED_GPU = (
    "The trial was given a GPU but {}. Move the model and each batch to trial.device, or do not ask for `gpus`. "
    "If trial.device is the CPU, install a GPU build of torch that suits the node's driver."
)


class HealthMonitor:
    def __init__(
        self,
        work: Assignment,
        order: Start,
        flags: Flags,
        writer: MetricsWriter,
        say: Callable[[bytes], None],
        entry: Callable[..., object],
        curves: Sink,
    ) -> None:
        """`entry` is the function of ours that an attempt's process runs."""
        self._launch, self._order, self._flags = work.launch, order, flags
        self._writer, self._say, self._entry = writer, say, entry
        self._silence_s = work.launch.silence_s
        self.printed = 0  # bytes
        self._warnings: dict[str, str] = {}  # by kind
        self._has_ended = self._was_silent = self.is_idle = False
        self._started = self._looked_at = self._busy_at = self._alive_at = time.monotonic()
        self._ready_at = self._size_due = self._started
        self._due = self._started + _FIRST_LOOK_S
        self._cpu_s, self._peak_bytes, self._crowded = 0.0, 0, 0
        self._signs, self._stirrings, self._longest_gap_s = (0, 0, 0), 0, 0.0
        self._gpu = gpus.Meter() if work.launch.gpus else None
        self._recorder, self._children = Recorder(curves), 0

    def check(self, pid: int) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + min(_FIRST_LOOK_S + (now - self._started) / 20, _LONGEST_PAUSE_S)
        family = memory.family_of(pid)
        cpu_s = sum(map(_cpu_s, family))
        gpu_is_busy = self._gpu is not None and self._gpu.sample()
        if gpu_is_busy or abs(cpu_s - self._cpu_s) > _IDLE_SHARE * (now - self._looked_at):
            self._busy_at = now
        self._cpu_s, self._looked_at = cpu_s, now
        self._peak_bytes = max(self._peak_bytes, held := memory.used_by(family))
        self._children = max(self._children, len(family) - 1)
        if held:  # or else it has just ended
            on_gpu = self._gpu.last if self._gpu else ()
            self._recorder.see(Look(now - self._started, cpu_s, held, *on_gpu))
        self._check_threads(family)
        self._check_silence(family, now)
        if self._flags.is_setting_up or self._flags.is_staging:
            self._ready_at = now
        if now - self._ready_at > self._silence_s and self._gpu and self._gpu.is_untouched:
            self._warn_of_gpu(f"had not used it after {format_duration(self._silence_s)}")

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._warnings:
            self._warnings[kind] = text
            if not self._has_ended:
                self._writer.note(warning=text)

    def _warn_of_gpu(self, what: str) -> None:
        # The local pool hands out this machine's GPUs unasked.
        if "gpus" in self._launch.profile and not self._flags.used_gpu:
            self._warn("gpu", _UNUSED_GPU.format(what))

    def _check_threads(self, family: list[psutil.Process]) -> None:
        cores, wanting = self._launch.cores, sum(map(_runnable_threads, family))
        # A loader's workers come on top of the function's own threads, and that is as it should be.
        self._crowded = self._crowded + 1 if wanting > 2 * cores + 1 else 0
        if self._crowded >= _CROWDED_LOOKS:
            self._warn(
                "threads",
                f"The trial runs far more threads or processes than it has cores ({cores}), so they wait for each other. "
                f"Ask for more `cores`, or set n_jobs or the Pool's size to at most {cores}.",
            )

    def _check_silence(self, family: list[psutil.Process], now: float) -> None:
        flags = self._flags
        logged_bytes = self._signs[1]
        if now >= self._size_due:  # each look is a load on the file server
            logged_bytes, self._size_due = (
                files.size_of(self._writer.path),
                now + self._silence_s / 5,
            )
        signs = self.printed, logged_bytes, flags.beats + flags.reads
        if signs != self._signs or flags.is_staging or (flags.is_setting_up and self._order.rank):
            self._longest_gap_s = max(self._longest_gap_s, now - self._alive_at)
            self._signs, self._alive_at, self._stirrings = signs, now, self._stirrings + 1
        silent_s = now - self._alive_at
        self.is_idle = is_idle = min(silent_s, now - self._busy_at) > self._silence_s
        # One long call, such as a fit, is silent and healthy. A loop that has fallen silent is not.
        had_a_beat = self._stirrings > 2 or signs[1] > 10 * CELL_BYTES or signs[2] > 10
        has_lost_beat = had_a_beat and silent_s > max(3 * self._silence_s, 10 * self._longest_gap_s)
        if (is_idle or has_lost_beat) and not self._was_silent:
            self._was_silent = True
            found = stacks.of(family, self._entry)
            self._say(f"\nNo sign of life for {format_duration(silent_s)}.\n{found}\n".encode())
            how = "used no CPU" if is_idle else "logged nothing, though it was busy,"
            if self._order.rank == 0:  # another rank may well log nothing, or wait for this one
                self._warn(
                    "silence",
                    f"The trial gave no sign of life: it {how} for over {format_duration(self._silence_s)}. "
                    "If it is stuck, cancel it. To end stuck trials automatically, set trial_timeout. It was here:\n"
                    f"{found[:_MAX_STACKS]}",
                )

    def conclude(self, end: ev.AttemptEnded, used: resource.struct_rusage) -> ev.AttemptEnded:
        self._has_ended = True
        largest = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        cpu_s, now = max(self._cpu_s, used.ru_utime + used.ru_stime), time.monotonic()
        self._recorder.finish()
        usage = {
            "cpu_s": round(cpu_s, 3),
            "peak_memory_bytes": max(self._peak_bytes, largest),
            "cores": round(max(self._recorder.cores.needed(), cpu_s / (now - self._started)), 2),
        }
        if self._children:
            usage["children"] = self._children
        if self._flags.data_wait_s:
            usage["data_wait_s"] = round(self._flags.data_wait_s, 3)
        if self._gpu:
            if self._gpu.percents:
                usage["gpu_percent"] = round(sum(self._gpu.percents) / len(self._gpu.percents), 1)
                usage["gpu_memory_bytes"] = self._gpu.peak_bytes
            if (share := self._gpu.memory_share(self._flags.gpu_reserved_bytes)) is not None:
                was_used = self._gpu.was_used or self._flags.used_gpu
                usage["gpu_memory_share"] = max(0.001, round(share, 3)) if was_used else 0
                usage["gpu_load"] = self._recorder.gpu.needed()
            if end.status in WITH_RESULT and not self._gpu.was_used:
                self._warn_of_gpu("never used it")
        end.usage, end.warnings = usage, [*end.warnings, *self._warnings.values()]
        return end


def _cpu_s(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return float(sum(process.cpu_times()[:4]))
    return 0.0


def _runnable_threads(process: psutil.Process) -> int:
    count = 0
    with suppress(OSError):
        for task in Path(f"/proc/{process.pid}/task").iterdir():
            count += (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
    return count
