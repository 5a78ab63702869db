"""Sees each time that an attempt opens one of some files, however briefly, and in whatever language.

Linux reports an open, and not by whom. So it is told to pause the attempt at each report. If the file is
then open in one of the attempt's processes, the attempt has opened it. The pauses are rationed.
"""

from __future__ import annotations

import fcntl
import functools
import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from ...store.layout import STORE_NAME
from .. import inotify
from ..inotify import Event, Inotify
from . import handles
from .handles import Handle
from .paths import Paths

_NEW_NAMES = inotify.CREATE | inotify.MOVED_FROM | inotify.MOVED_TO
_OF_A_FILE = inotify.OPEN | inotify.ATTRIB  # the second comes when another file takes its name
_FIRST_FOLDERS, _MOST_FOLDERS, _MOST_FILES = 100, 300, 1000
_MOST_ENTRIES = 300  # a folder with more is data
_PAUSES, _PAUSES_PER_S = 20.0, 1.0  # for one file or folder
_CPU_S, _SHARE_OF_TIME = 0.25, 0.01  # for all of them
_REST_S = (
    2.0  # of one that has had its ration, and between two looks for what other hosts have made
)
_ROUNDS = 8


@dataclass
class _Ration:
    most: float
    per_s: float
    _used: float = 0
    _at: float = field(default_factory=time.monotonic)

    def allows(self, amount: float) -> bool:
        before, self._at = self._at, time.monotonic()
        self._used = max(0, self._used - (self._at - before) * self.per_s) + amount
        return self._used <= self.most


@dataclass
class _Watched:
    kinds: int
    number: int | None = None  # None while it rests, or is missing
    ration: _Ration = field(default_factory=lambda: _Ration(_PAUSES, _PAUSES_PER_S))
    listed_ns: int = 0  # of a folder: its time when it was last listed

    @property
    def is_folder(self) -> bool:
        return bool(self.kinds & inotify.CREATE)


@functools.cache
def _reports() -> Inotify:
    """One serves all of a worker's attempts, as closing it takes long."""
    if (reports := Inotify()).fd >= 0:
        fcntl.fcntl(reports.fd, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)
        fcntl.fcntl(reports.fd, fcntl.F_SETSIG, signal.SIGSTOP)
    return reports


class Opens:
    def __init__(self, paths: Paths, pid: int, see: Callable[[list[Handle]], None]) -> None:
        """`pid` leads the attempt's process group. `see` is called while the attempt is paused."""
        self._paths, self._pid, self._see, self._reports = paths, pid, see, _reports()
        self.fd = self._reports.fd
        self._watched: dict[str, _Watched] = {}
        self._by_number: dict[int, str] = {}
        self._folders = self._files = 0
        self._made: dict[str, Handle] = {}
        self._moving: dict[int, str] = {}
        self._cpu = _Ration(_CPU_S, _SHARE_OF_TIME)
        self._due = time.monotonic() + _REST_S
        self._reported_at = 0.0
        if self.fd >= 0:
            fcntl.fcntl(self.fd, fcntl.F_SETOWN, -pid)

    def watch_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._watched and self._files < _MOST_FILES:
                self._files += 1
                self._watched[path] = _Watched(_OF_A_FILE)
                self._renew(path)

    def watch_folders(self, tops: Iterable[str], *, deep: bool = True) -> None:
        """Those that are made in them later are watched too."""
        todo, most = list(tops), min(_MOST_FOLDERS, self._folders + _FIRST_FOLDERS)
        for folder in todo:
            is_ours = os.path.basename(folder) == STORE_NAME
            if folder in self._watched or is_ours or self._folders >= most or self.fd < 0:
                continue
            if self._paths.is_watched_folder(folder):
                self._folders += 1
                self._watched[folder] = watched = _Watched(_NEW_NAMES | inotify.OPEN)
                self._renew(folder)
                todo += self._list(folder, watched) if deep else ()

    def _list(self, folder: str, watched: _Watched) -> list[str]:
        """Return its folders. Where it is too busy to report every open, watch its files one by one."""
        with suppress(OSError):
            watched.listed_ns = os.stat(folder).st_mtime_ns
            with os.scandir(folder) as found:
                entries = list(islice(found, _MOST_ENTRIES + 1))
            if len(entries) <= _MOST_ENTRIES or folder == self._paths.workdir:
                if not watched.kinds & inotify.OPEN:
                    plain = (
                        entry.path for entry in entries if entry.is_file(follow_symlinks=False)
                    )
                    self.watch_files(filter(self._paths.is_watched_name, plain))
                return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        return []

    def _renew(self, path: str) -> None:
        watched = self._watched[path]
        if (number := self._reports.watch(path, watched.kinds)) != watched.number:
            self._rest(watched)
        if number is not None:
            watched.number, self._by_number[number] = number, path

    def _rest(self, watched: _Watched) -> None:
        if watched.number is not None:
            self._reports.forget(watched.number)
            self._by_number.pop(watched.number, None)
        watched.number = None

    def tend(self) -> None:
        if self.fd < 0:
            return
        # The signal for another process's open can come after its report has been dealt with.
        is_paused = time.monotonic() < self._reported_at + 5 and handles.is_paused(self._pid)
        try:
            if time.monotonic() > self._due:
                self._look_again()
            for _ in range(_ROUNDS):  # to deal with a report, this process may open files too
                if not (events := list(self._reports.events())):
                    break
                is_paused, self._reported_at = True, time.monotonic()
                self._send(signal.SIGSTOP)  # the last round may have lifted this report's pause
                self._take([event for event in events if event.watch in self._by_number])
        finally:
            if is_paused:
                self._send(signal.SIGCONT)

    def _look_again(self) -> None:
        began = time.monotonic()
        for path, watched in list(self._watched.items()):
            self._renew(path)
            with suppress(OSError):
                if watched.listed_ns and os.stat(path).st_mtime_ns != watched.listed_ns:
                    self.watch_folders(self._list(path, watched))
        self._due = began + max(_REST_S, (time.monotonic() - began) / _SHARE_OF_TIME)

    def _take(self, events: list[Event]) -> None:
        began, opened, moved = time.process_time(), set[str](), list[Handle]()
        sources = [self._by_number[event.watch] for event in events]
        for source, event in zip(sources, events, strict=True):
            path = f"{source}/{event.name}" if event.name else source
            if event.kind & inotify.IS_FOLDER:
                if event.kind & (inotify.CREATE | inotify.MOVED_TO):
                    self._see_folder(path)
            elif event.kind & inotify.MOVED_FROM:
                self._moving = {event.cookie: path}
            elif event.kind & (inotify.OPEN | inotify.CREATE):
                opened.add(path)
            elif made := self._made.pop(self._moving.get(event.cookie, ""), None):
                moved.append(made._replace(path=path, flags=os.O_WRONLY))
            if path in self._watched and not event.kind & inotify.OPEN:
                self._renew(path)
            elif event.kind in (inotify.CREATE, inotify.MOVED_TO) and self._is_singled_out(path):
                self.watch_files([path])
        found = handles.on(opened, self._pid) if opened else []
        if len(self._made) < _MOST_FILES:
            self._made |= {handle.path: handle for handle in found if handle.may_write}
        if found or moved:
            self._see([*found, *moved])
        has_time = self._cpu.allows(time.process_time() - began)
        for source in set(sources):
            if not (self._watched[source].ration.allows(1) and has_time):
                self._hush(source)

    def _see_folder(self, path: str) -> None:
        if watched := self._watched.get(path):  # it was removed, and is made again
            self._renew(path)
        self.watch_folders(self._list(path, watched) if watched else [path])

    def _is_singled_out(self, path: str) -> bool:
        folder = self._watched[os.path.dirname(path)]
        return not folder.kinds & inotify.OPEN and self._paths.is_watched_name(path)

    def _hush(self, path: str) -> None:
        watched = self._watched[path]
        if watched.is_folder and watched.kinds & inotify.OPEN:
            watched.kinds, watched.ration = _NEW_NAMES, _Ration(_PAUSES, _PAUSES_PER_S)
            self._renew(path)
            self._list(path, watched)
        else:
            self._rest(watched)

    def _send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, number)

    def close(self) -> None:
        if self.fd >= 0:
            fcntl.fcntl(self.fd, fcntl.F_SETOWN, 0)
            for watched in self._watched.values():
                self._rest(watched)
            list(self._reports.events())
            self._send(signal.SIGCONT)
        self.fd = -1
