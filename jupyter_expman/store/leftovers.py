"""Removes the temporary files of clients that were killed."""

from __future__ import annotations

import os
import socket
import time
from pathlib import Path

import psutil

from .. import files
from ..log import logged

_ABANDONED_S = 24 * 3600.0  # for one from another host, whose process cannot be asked


def remove_in(folder: Path, *, with_parts: bool = False) -> None:
    """`with_parts` also removes the parts from which a download would go on."""
    with logged(f"remove temporary files in {folder}", OSError):
        for name in os.listdir(folder) if folder.is_dir() else ():
            is_part = "@" not in name
            if name.startswith(files.TEMPORARY_PREFIX) and (
                (with_parts and is_part) or is_abandoned(folder / name)
            ):
                files.remove_tree(folder / name)


def remove_below(top: Path, *, with_parts: bool = False) -> None:
    for folder, children, names in os.walk(top):
        if any(name.startswith(files.TEMPORARY_PREFIX) for name in (*children, *names)):
            remove_in(Path(folder), with_parts=with_parts)
        children[:] = [child for child in children if not child.startswith(files.TEMPORARY_PREFIX)]


def is_abandoned(path: Path) -> bool:
    """Of a file whose name ends in its process and its host."""
    _, pid, host, *_ = *path.name.split("@", 2), "", ""
    if host == socket.gethostname() and pid.isdecimal() and not psutil.pid_exists(int(pid)):
        return True
    changed = [path.lstat().st_ctime, *(entry.mtime_ns / 1e9 for entry in files.entries([path]))]
    return time.time() - max(changed) > _ABANDONED_S
