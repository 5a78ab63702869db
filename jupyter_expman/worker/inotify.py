"""Linux's reports of what is done to files on this host. They do not say who has done it."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

ACCESS, MODIFY, ATTRIB, CLOSE_WRITE, CLOSE_NOWRITE, OPEN = 0x1, 0x2, 0x4, 0x8, 0x10, 0x20
MOVED_FROM, MOVED_TO, CREATE, IS_FOLDER = 0x40, 0x80, 0x100, 0x4000_0000
ONCE = 0x8000_0000
_HEAD = struct.Struct("iIII")


class Event(NamedTuple):
    watch: int
    kind: int
    cookie: int  # the same in both halves of a rename
    name: str  # in a watched folder


class Inotify:
    def __init__(self) -> None:
        """`fd` is negative on another system, and when the user has too many."""
        self.fd = -1
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self.fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, path: str, kinds: int) -> int | None:
        if self.fd < 0:
            return None
        watch: int = self._libc.inotify_add_watch(
            self.fd, os.fsencode(path), ctypes.c_uint32(kinds)
        )
        return watch if watch >= 0 else None

    def forget(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self.fd, watch)

    def events(self) -> Iterator[Event]:
        data, at = b"", 0
        with suppress(BlockingIOError):
            data = os.read(self.fd, 1 << 18) if self.fd >= 0 else b""
        while at < len(data):
            watch, kind, cookie, size = _HEAD.unpack_from(data, at)
            at += _HEAD.size + size
            yield Event(watch, kind, cookie, os.fsdecode(data[at - size : at].rstrip(b"\0")))

    def close(self) -> None:
        if self.fd >= 0:
            os.close(self.fd)
