"""Reading what another host has written, and keeping time with it.

A host's cache may hide a new file, or a file's new end, for a minute. To look for a name that is
not there yet makes it worse, as its absence is then cached too. So folders are listed instead.

Hosts' clocks may be minutes apart. So all of a run's processes go by the file server's clock.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from . import files
from .log import logged
from .model import clock

Result = TypeVar("Result")

# What one host has written to these, every other process that can reach them sees at once.
_COHERENT = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_COHERENT |= {"apfs", "hfs", "NTFS", "lustre", "gpfs"}
_SAME_CLOCK_S = 2.0


def may_lag(path: Path) -> bool:
    """Tell whether this host may see the path as it was a while ago."""
    import psutil

    real = Path(os.path.realpath(path))
    mounts = {m.mountpoint: m.fstype for m in psutil.disk_partitions(all=True)}
    nearest = next((str(folder) for folder in (real, *real.parents) if str(folder) in mounts), "")
    return mounts.get(nearest) not in _COHERENT


def listing(folder: Path) -> list[str]:
    """Return the names in a folder that another host may have made just now."""
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        names = files.names_in(folder) if shows(folder) else []
    return [name for name in names if not name.startswith(files.TEMPORARY_PREFIX)]


def shows(path: Path) -> bool:
    return path.parent != path and path.name in listing(path.parent)


def read(path: Path, size: int = -1) -> bytes:
    """Return the bytes of a file that another host may have made just now. A missing file has none."""
    return files.read(path, 0, size) or (files.read(path, 0, size) if shows(path) else b"")


def patiently(path: Path, read: Callable[[], Result]) -> Result:
    """Read a file that has to be there, and whole. Until the cache has expired, a failure proves nothing."""
    give_up, pause_s = time.monotonic() + files.LATE_FILE_S, 0.1
    while True:
        try:
            return read()
        except (FileNotFoundError, files.DamagedError):
            if time.monotonic() > give_up or not may_lag(path):
                raise
        for folder in list(path.parents)[3::-1]:
            files.names_in(folder)
        time.sleep(pause_s := min(2 * pause_s, 5))


def time_at(folder: Path) -> float:
    """Return the time by the clock that stamps this folder's files."""
    probe = files.temporary_in(folder)
    probe.touch(exist_ok=False)
    try:
        return probe.stat().st_mtime
    finally:
        probe.unlink()


def follow_clock_of(folder: Path) -> None:
    """In a job: go by the file server's clock, here and in the processes that this one starts."""
    with logged("read the file server's clock", OSError):
        before, there, after = time.time(), time_at(folder), time.time()
        is_same = before - _SAME_CLOCK_S < there < after + _SAME_CLOCK_S
        clock.shift(0 if is_same else there - after)
