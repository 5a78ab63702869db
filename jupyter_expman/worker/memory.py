"""Evidence that an attempt ran out of memory."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import psutil


def oom_kills() -> int:
    """Count the processes that Linux has killed for memory, a job's cgroup limit included."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/vmstat").read_bytes().partition(b"\noom_kill ")[2].split()[0])
    return 0


def exceeds(pid: int, limit_bytes: int) -> bool:
    """Tell whether a process and its children together use more than the limit."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        family = [root, *root.children(recursive=True)]
        if sum(process.memory_info().rss for process in family) > limit_bytes:
            # That sum is cheap, but counts shared pages once for each process.
            exact = [process.memory_full_info() for process in family]
            return bool(sum(getattr(info, "pss", info.uss) for info in exact) > limit_bytes)
    return False
