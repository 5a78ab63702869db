"""How much an attempt uses the GPUs that it was given."""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from pathlib import Path

from ...clusters.hardware import ask_nvidia, visible_gpus
from ...log import logged

_LONGEST_PAUSE_S = 30.0
_CONTEXT_BYTES = 64 << 20  # any process that has begun to use a GPU holds more
_BESIDE_TORCH_BYTES = 1 << 30  # for the context and the libraries, which torch does not count
_FEWEST_LOOKS = 4
_OTHER_LIBRARIES = ("jax", "tensorflow", "cupy", "numba.cuda", "xgboost", "lightgbm", "catboost")


class Meter:
    """In the worker. It asks nvidia-smi, less often as time goes on."""

    def __init__(self) -> None:
        self.percents: list[float] = []
        self.peak_bytes = self.last_bytes = 0
        self.total_bytes = 0  # 0 if it is not known
        self._started = self._due = time.monotonic()

    def sample(self) -> bool:
        """Tell whether a GPU was computing at the last look."""
        if (now := time.monotonic()) >= self._due:
            self._due = now + min(1 + (now - self._started) / 10, _LONGEST_PAUSE_S)
            query = "utilization.gpu,memory.used,memory.total"
            # Inside a job's cgroup the GPUs are numbered anew, and the variable's numbers may not fit.
            lines = ask_nvidia(query, f"--id={','.join(visible_gpus())}") or ask_nvidia(query)
            with suppress(ValueError):  # a MIG slice has "[N/A]"
                rows = [[float(field) for field in line.split(",")] for line in lines]
                percent, used, total = map(sum, zip(*rows, strict=True))
                self.percents.append(percent / len(rows))
                self.last_bytes, self.total_bytes = int(used) << 20, int(total) << 20
                self.peak_bytes = max(self.peak_bytes, self.last_bytes)
        return bool(self.percents and self.percents[-1])

    @property
    def last(self) -> tuple[float, ...]:
        """The percent and the bytes at the last look, or nothing."""
        return (self.percents[-1], self.last_bytes) if self.percents else ()

    def memory_share(self, reserved_bytes: int) -> float | None:
        """Return the most that was taken of the GPUs' memory, if there were looks enough to tell."""
        if len(self.percents) < _FEWEST_LOOKS or not self.total_bytes:
            return None
        inside = reserved_bytes and reserved_bytes + _BESIDE_TORCH_BYTES
        return min(1.0, max(self.peak_bytes, inside) / self.total_bytes)

    @property
    def was_used(self) -> bool:
        return any(self.percents) or self.peak_bytes > _CONTEXT_BYTES

    @property
    def is_untouched(self) -> bool:
        return bool(self.percents) and not self.was_used


def reserved_by_this_process() -> int:
    """In the attempt, at its end: the most that torch has held. The looks from outside can miss a peak."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    with logged("ask torch for its peak of GPU memory", RuntimeError):
        if cuda and cuda.is_initialized():
            return sum(map(cuda.max_memory_reserved, range(cuda.device_count())))
    return 0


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
