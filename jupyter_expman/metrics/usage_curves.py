"""An attempt's use of CPU, memory and GPU over time. It has a file of its own, apart from the trial's metrics."""

from __future__ import annotations

import math
import os
import struct
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from .. import files
from ..log import logged
from .format import CELL_BYTES, RESIDUE, sealed

_EVEN_SLOTS = 100  # of a second each; a later one lasts a hundredth of the time before it
_FIRST_WRITE_S, _WRITE_EVERY_S = 5.0, 60.0
_BODY = struct.Struct("<HHdffff")  # the format, and then a point


class Point(NamedTuple):
    """The use during one slot of time. What was not measured is NaN."""

    slot: int
    time: float  # of its last look
    cores: float  # the mean
    memory_bytes: float  # the peak
    gpu_percent: float  # the mean
    gpu_memory_bytes: float  # the peak


def slot_at(elapsed_s: float) -> int:
    """Slots grow longer, so an attempt of a week has fewer than 1,000."""
    if elapsed_s < _EVEN_SLOTS:
        return int(elapsed_s)
    return int(_EVEN_SLOTS * (1 + math.log(elapsed_s / _EVEN_SLOTS)))


def highest(values: Iterable[float]) -> float:
    """Leave out what was not measured. If that is all of them, the result is NaN."""
    return max((value for value in values if not math.isnan(value)), default=math.nan)


def _joined(points: Iterable[Point]) -> list[Point]:
    """Where several ranks have a point for one slot, each figure is the highest of theirs."""
    by_slot: dict[int, Point] = {}
    for point in points:
        pairs = zip(point[1:], by_slot.get(point.slot, point)[1:], strict=True)
        by_slot[point.slot] = Point(point.slot, *map(highest, pairs))
    return sorted(by_slot.values())


class UsageWriter:
    """It writes once a minute at most, and an attempt with a single point costs no file."""

    def __init__(self, path: Path | str) -> None:
        self._path, self._size = path, 0
        self._fd = -1  # it stays open, as opening costs a file server more than writing
        self._waiting: list[Point] = []
        self._due = time.monotonic() + _FIRST_WRITE_S

    def add(self, point: Point) -> None:
        self._waiting.append(point)
        if time.monotonic() > self._due:
            self._write()

    def flush(self) -> None:
        """Write the points that wait, and close the file."""
        self._write()
        if self._fd >= 0:
            with logged(f"finish writing {self._path}", OSError):
                os.close(self._fd)
        self._fd = -1

    def _write(self) -> None:
        self._waiting = points = _joined(self._waiting)
        if len(points) > (0 if self._size else 1):
            self._due = time.monotonic() + _WRITE_EVERY_S
            data = b"".join(sealed(_BODY.pack(files.FORMAT, *point)) for point in points)
            # After a failure the points wait, and the next write replaces what was torn.
            with logged(f"write {self._path}", OSError):
                if self._fd < 0:
                    self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
                if os.pwrite(self._fd, data, self._size) == len(data):
                    self._size, self._waiting = self._size + len(data), []


def read(path: Path) -> list[Point]:
    """A damaged cell costs only its own point."""
    data, points = files.read(path), []
    for start in range(0, len(data) - CELL_BYTES + 1, CELL_BYTES):
        if crc32(data[start : start + CELL_BYTES], RESIDUE) == RESIDUE:
            version, *fields = _BODY.unpack_from(data, start)
            if version > files.FORMAT:
                raise files.NewerFormatError.of_version(path, version)
            points.append(Point(*fields))
    return _joined(points)
