"""Notices of work in progress, which let processes keep out of each other's way with no lock."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import psutil

from .. import files, shared_disk
from ..log import logged
from . import leftovers

Work = Literal["submit", "download", "cleanup", "check", "track"]

FOLDER = ".leases"
STALE_AFTER_S = 120.0
_RENEW_EVERY_S = 10.0


@contextmanager
def holding(store: Path, uid: str, work: Work) -> Iterator[None]:
    """Post a notice. Look for the other side's only afterwards: then at least one sees the other."""
    # All is in the name, since an empty file can be made even on a full disk.
    path = (
        store / FOLDER / f"{uid}-{work}-{files.random_name()}@{os.getpid()}@{socket.gethostname()}"
    )
    path.parent.mkdir(exist_ok=True)
    path.touch()
    with logged("remove the leases of killed processes", OSError):
        for other in filter(
            leftovers.is_abandoned, map(path.with_name, files.names_in(path.parent))
        ):
            other.unlink(missing_ok=True)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(_RENEW_EVERY_S):
            with logged(f"renew {path}", OSError):
                os.utime(path)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with logged(f"remove {path}", OSError):
            path.unlink()


def held(store: Path, uid: str, work: Work) -> bool:
    names = files.names_in(store / FOLDER)
    return any(_alive(store / FOLDER / name) for name in names if name.startswith(f"{uid}-{work}-"))


def _now_at(folder: Path) -> float:
    with logged("read the file server's clock", OSError):
        return shared_disk.time_at(folder)
    return 0


def _alive(path: Path) -> bool:
    try:
        _, pid, host = path.name.split("@", 2)
        if _now_at(path.parent) - path.stat().st_mtime > STALE_AFTER_S:
            return False
        return (
            host != socket.gethostname()
            or psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        )
    except (FileNotFoundError, ValueError, psutil.NoSuchProcess):
        return False
