"""How much an attempt uses the GPUs that it was given."""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from pathlib import Path

from ...clusters.hardware import ask_nvidia, visible_gpus

_LONGEST_PAUSE_S = 30.0
_CONTEXT_BYTES = 64 << 20  # any process that has begun to use a GPU holds more
_OTHER_LIBRARIES = ("jax", "tensorflow", "cupy", "numba.cuda", "xgboost", "lightgbm", "catboost")


class Meter:
    """In the worker. It asks nvidia-smi, less often as time goes on."""

    def __init__(self) -> None:
        self.percents: list[float] = []
        self.peak_bytes = 0
        self._started = self._due = time.monotonic()

    def sample(self) -> bool:
        """Tell whether a GPU was computing at the last look."""
        if (now := time.monotonic()) >= self._due:
            self._due = now + min(1 + (now - self._started) / 10, _LONGEST_PAUSE_S)
            query = "utilization.gpu,memory.used"
            # Inside a job's cgroup the GPUs are numbered anew, and the variable's numbers may not fit.
            lines = ask_nvidia(query, f"--id={','.join(visible_gpus())}") or ask_nvidia(query)
            with suppress(ValueError, ZeroDivisionError):  # a MIG slice has "[N/A]"
                pairs = [[float(field) for field in line.split(",")] for line in lines]
                self.percents.append(sum(percent for percent, _ in pairs) / len(pairs))
                self.peak_bytes = max(self.peak_bytes, int(sum(used for _, used in pairs)) << 20)
        return bool(self.percents and self.percents[-1])

    @property
    def was_used(self) -> bool:
        return any(self.percents) or self.peak_bytes > _CONTEXT_BYTES

    @property
    def is_untouched(self) -> bool:
        return bool(self.percents) and not self.was_used


def used_by_this_process() -> bool:
    """In the attempt, at its end: the looks from outside can miss a short trial."""
    torch = sys.modules.get("torch")
    if torch and not sys.modules.keys() & _OTHER_LIBRARIES:
        makers = (getattr(torch, name, None) for name in ("cuda", "xpu"))
        return any(maker.is_initialized() for maker in makers if maker)
    with suppress(OSError):
        mapped = Path("/proc/self/maps").read_bytes()
        return b"/dev/nvidia" in mapped or b"/dev/kfd" in mapped or b"/dev/dri/render" in mapped
    return True
