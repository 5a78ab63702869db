"""Sees whether an attempt goes on from files that the trial saved by itself.

It does if it reads one before it writes over it. Linux reports that for compiled code too.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..files import Entry
from ..freezing.programs import placeholders
from ..freezing.programs.scripts import Script
from ..link.messages import Start
from ..log import logged
from ..metrics.writer import MetricsWriter
from ..model import clock
from ..model.spec import parent_of
from ..model.status import Status
from ..store.own_files import saved_by
from ..trial.trial import Trial
from . import inotify
from .assignment import Assignment
from .health import memory
from .own_files.handles import open_for_writing

_READ = inotify.ACCESS | inotify.CLOSE_NOWRITE
_OWN_PATH = re.compile(r"\{trial\.(checkpoint_)?dir\}[^'\"]*")
_MAX_WATCHED = 500
_SETTLE_S = 0.5  # for a file that was opened to be read or written


def prepared(work: Assignment, order: Start) -> Start:
    """A function that raised starts a new curve, unless it keeps its checkpoints through `trial`."""
    is_program = work.manifest.is_script or work.manifest.is_command
    goes_on = bool(order.follows) and (is_program or order.follows != Status.ERROR)
    goes_on |= parent_of(order.drawn) is not None

    def check_newest() -> None:
        if not any(e.mtime_ns / 1e9 >= order.saved_at for e in _saved(work, order)):
            raise files.DamagedError("This node does not see the file that the trial saved last.")

    if (
        order.saved_at and not order.legacy
    ):  # or a script would start over, and write over its checkpoint
        with logged("find the trial's files", files.DamagedError, OSError):
            shared_disk.patiently(work.folder.trial_dir(order.trial), check_newest)
    return replace(order, may_go_on=goes_on)


def _saved(work: Assignment, order: Start) -> list[Entry]:
    return saved_by(
        work.folder.home(order.home),
        order.trial,
        order.restarts,
        [] if order.legacy else order.wrote,
    )


def with_resume_args(function: Any, work: Assignment, trial: Trial) -> Any:
    """In the attempt. Return a script or a command with these arguments, if it can go on."""
    order, words = trial._order, work.launch.options.get("resume_args")
    if not words or not order.may_go_on or not _saved(work, order):
        return function
    for named in filter(None, map(_OWN_PATH.search, words)):
        path = Path(placeholders.in_value(named[0], trial))
        found = files.entries([path.resolve()] if shared_disk.shows(path) else [])
        if not any(entry.size for entry in found):
            return function
    if isinstance(function, Script):
        return replace(function, args=(*function.args, *words))
    return replace(function, words=(*function.words, *map(placeholders.escaped, words)))


class Reads:
    def __init__(self, work: Assignment, order: Start, writer: MetricsWriter) -> None:
        self._writer, self._newest = writer, 0
        self._reports: inotify.Inotify | None = None
        self._watched: dict[int, Entry] = {}
        self._opened: dict[int, float] = {}  # when
        self._assumed: list[Entry] = []
        if order.may_go_on and not order.rank:
            with logged("watch the trial's earlier files", OSError):
                self._watch(_saved(work, order))

    def _watch(self, saved: list[Entry]) -> None:
        """Where nothing can be seen, a trial that has files is taken to go on from the newest."""
        if saved:
            self._reports = inotify.Inotify()
            for entry in saved[-_MAX_WATCHED:]:
                kinds = _READ | inotify.MODIFY | inotify.CLOSE_WRITE | inotify.OPEN
                if (watch := self._reports.watch(str(entry.path), kinds)) is not None:
                    self._watched[watch] = entry
        self._assumed = [] if self._watched else saved[-1:]

    def look(self, pid: int, since: float) -> None:
        """What is new has happened `since` this time."""
        now = clock.now()
        for watch, happened, *_ in self._reports.events() if self._reports else ():
            if happened == inotify.OPEN and watch in self._watched:
                self._opened.setdefault(watch, since)
            elif (entry := self._watched.pop(watch, None)) and happened & _READ:
                self._note(entry, self._opened.get(watch, since))
        # A file that is mapped into memory is only ever opened.
        for watch in [w for w, at in self._opened.items() if now > at + _SETTLE_S]:
            at, entry = self._opened.pop(watch), self._watched.get(watch)
            if entry and os.path.realpath(entry.path) not in open_for_writing(
                memory.family_of(pid)
            ):
                self._note(entry, at)
        if self._assumed and os.access(self._writer.path, os.F_OK):  # the attempt begins that file
            self._note(self._assumed.pop(), 0)

    def _note(self, entry: Entry, at: float) -> None:
        if entry.mtime_ns > self._newest:
            self._newest = entry.mtime_ns
            self._writer.note(read=[at, entry.mtime_ns / 1e9])

    def close(self) -> None:
        if self._reports:
            self._reports.close()
