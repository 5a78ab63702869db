"""The reading end of a journal: its state, kept up to date from what was appended."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import files
from ..model.state import RunState
from . import records
from .layout import Layout

Segment = tuple[Path, int, int]  # its path, size and time


def segments_now(folder: Layout, chapters: list[int]) -> list[Segment]:
    seen = []
    for path in folder.segments(chapters):
        with suppress(FileNotFoundError):
            stat = os.stat(path)
            seen.append((path, stat.st_size, stat.st_mtime_ns))
    return seen


@contextmanager
def _without_collections() -> Iterator[None]:
    """A long journal's many new objects would have Python go through all of its others, again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Fold:
    def __init__(self) -> None:
        self._state: RunState | None = None
        self._seen: list[Segment] = []
        self._good_bytes = 0  # of the last segment
        self.is_damaged = False

    def up_to(self, seen: list[Segment], size: int) -> RunState:
        """Read only what was appended since the last call. `size` is the spec's."""
        if self._state is not None and seen == self._seen:
            return self._state
        with _without_collections():
            return self._read(seen, size)

    def _read(self, seen: list[Segment], size: int) -> RunState:
        only_grew = (
            self._good_bytes  # or else its first record, which bounds the segment before, is new
            and len(seen) == len(self._seen)
            and seen[:-1] == self._seen[:-1]
            and seen[-1][0] == self._seen[-1][0]
            and seen[-1][1] > self._seen[-1][1]
        )
        if self._state is not None and only_grew and not self.is_damaged:
            state, offset, path = self._state, self._good_bytes, seen[-1][0]
            scans = [records.scan(files.read(path, offset), path)]
        else:
            state, offset = RunState(size), 0
            scans = records.scan_journal([path for path, _, _ in seen])
        self._state = state.after(event for scan in scans for event in scan.events)
        self._seen, self.is_damaged = seen, any(scan.damaged for scan in scans)
        self._good_bytes = offset + scans[-1].good_bytes if scans else 0
        return self._state
