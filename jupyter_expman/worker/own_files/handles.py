"""The files that an attempt's processes have open. psutil would look each up on the file server, so Linux is asked."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ... import files
from ..health import memory

# How long a process in each state may take to come to its pause. The parent of a new program waits in D.
_PATIENCE_S = {b"R": 1.0, b"D": 0.02}


class Handle(NamedTuple):
    path: str
    flags: int
    pid: int
    fd: int

    @property
    def may_write(self) -> bool:
        return bool(self.flags & (os.O_WRONLY | os.O_RDWR))


def _of(pid: int, paths: Collection[str] | None) -> Iterator[Handle]:
    """With no paths, yield all that are open for writing."""
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
        for link in links:
            with suppress(OSError, IndexError):  # it has just been closed
                if paths or link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    path = os.readlink(link)
                    if path in paths if paths else path.startswith("/"):
                        about = _told(pid, f"fdinfo/{link.name}").partition(b"flags:")[2]
                        yield Handle(path, int(about.split()[0], 8), pid, int(link.name))


def open_for_writing(family: Iterable[psutil.Process]) -> dict[str, int]:
    """Return what an attempt's processes have open just now, each with its flags."""
    own = {handle.path for handle in _of(os.getpid(), None)}
    found = (handle for process in family for handle in _of(process.pid, None))
    return {handle.path: handle.flags for handle in found if handle.path not in own}


def on(paths: Collection[str], leader: int) -> list[Handle]:
    """Return an attempt's handles on these files, once it has come to the pause that it was sent."""
    began, found = time.monotonic(), list[Handle]()
    for pid in _family(leader):
        while (state := _state(pid, leader)) and time.monotonic() < began + _PATIENCE_S.get(
            state, 0
        ):
            time.sleep(0.0001)
        found += _of(pid, paths)
    return found


def is_paused(leader: int) -> bool:
    return _state(leader, leader) == b"T"


def name_of(pid: int) -> str:
    return _told(pid, "comm").decode(errors="replace").strip()


def has_loaded(pid: int, library: str) -> bool:
    return f"/{library}".encode() in _told(pid, "maps")


def _state(pid: int, group: int) -> bytes:
    """A process of another group is not paused, and has none."""
    fields = _told(pid, "stat").rpartition(b") ")[2].split(maxsplit=3)
    return fields[0] if fields and int(fields[2]) == group else b""


def _family(leader: int) -> list[int]:
    """psutil would go through all of the host's processes. The worker has adopted the orphans."""
    if not (adopted := _children(os.getpid())):
        return [process.pid for process in memory.family_of(leader)]
    family = [pid for pid in adopted if _state(pid, leader)]
    for pid in family:
        family += _children(pid)
    return family


def _children(pid: int) -> list[int]:
    with suppress(OSError):
        threads = os.listdir(f"/proc/{pid}/task")
        return [int(child) for t in threads for child in _told(pid, f"task/{t}/children").split()]
    return []


def _told(pid: int, name: str) -> bytes:
    with suppress(ProcessLookupError, PermissionError):
        return files.read(Path(f"/proc/{pid}/{name}"))
    return b""
