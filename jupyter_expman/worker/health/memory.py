"""The memory that an attempt uses, and evidence that it ran out."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from pathlib import Path

import psutil

_counted = [(-math.inf, 0)]  # when, and how many


def oom_kills(not_older_s: float = 0) -> int:
    """Count the processes that Linux has killed for memory, a job's cgroup limit included."""
    if (now := time.monotonic()) >= _counted[0][0] + not_older_s:
        with suppress(OSError, IndexError):
            count = Path("/proc/vmstat").read_bytes().partition(b"\noom_kill ")[2].split()[0]
            _counted[0] = now, int(count)
    return _counted[0][1]


def family_of(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []


def used_by(family: list[psutil.Process]) -> int:
    """Pages that its processes share count once."""
    total = 0
    for process in family:
        with suppress(psutil.Error):
            info = process.memory_full_info() if len(family) > 1 else process.memory_info()
            total += getattr(info, "pss", getattr(info, "uss", info.rss))
    return total


def exceeds(pid: int, limit_bytes: int) -> bool:
    """Tell whether a process and its children together use more than the limit."""
    family = family_of(pid)
    with suppress(psutil.Error):
        # That sum is cheap, but counts shared pages once for each process.
        if sum(process.memory_info().rss for process in family) > limit_bytes:
            return used_by(family) > limit_bytes
    return False
