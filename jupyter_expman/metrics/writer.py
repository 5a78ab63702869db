"""The 32-byte cells of a metrics file, and the attempt's end that writes them."""

from __future__ import annotations

import json
import os
import struct
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from ..files import BLOCK_BYTES, FORMAT, read
from ..store import repeats

CELL_BYTES = 32
# The CRC-32 of any bytes followed by their own CRC. As the start value of each cell's CRC it
# lets one call check one cell, or a million in a row.
RESIDUE = 0x2144DF1C

POINT, HEADER, TEXT, PROGRESS, RESTORED = range(1, 6)
MAX_METRICS = 10_000  # the keys above it are those of an attempt's child processes
_FIRST_COPIED_KEY = 50_000  # from here on, those of the curves that its worker copies in
_CALLS_TO_REPEAT = 50  # of `points`; with fewer, a repeat would not pay for its making

# kind, key, step, time, value; or kind, length, text. The CRC follows.
_pack = struct.Struct("<HHqdd").pack
_pack_text = struct.Struct("<HH24s").pack
_pack_crc = struct.Struct("<I").pack


def _sealed(body: bytes) -> bytes:
    return body + _pack_crc(crc32(body, RESIDUE))


def _text_cells(fields: dict[str, Any]) -> bytes:
    # The leading newline keeps damage to the text before from reaching this one.
    text = b"\n%s\n" % json.dumps(fields, separators=(",", ":")).encode()
    chunks = (text[start : start + 24] for start in range(0, len(text), 24))
    return b"".join(_sealed(_pack_text(TEXT, len(chunk), chunk)) for chunk in chunks)


def good_spans(data: bytes) -> list[tuple[int, int]]:
    """Return the stretches of `data` that hold good cells."""
    view = memoryview(data)
    spans: list[tuple[int, int]] = []
    todo = [(0, len(data) // CELL_BYTES * CELL_BYTES)]
    while todo:
        start, end = todo.pop()
        if start < end and crc32(view[start:end], RESIDUE) == RESIDUE:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
        elif end - start > CELL_BYTES:
            middle = start + (end - start) // CELL_BYTES // 2 * CELL_BYTES
            todo += [(middle, end), (start, middle)]
    return spans


class LoggedNames:
    """The metrics that an attempt and its children have logged, followed as their file grows."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        self._names: set[str] = set()
        self._text = b""  # of a line whose end has not been read

    def read(self) -> set[str]:
        while len(data := read(self._path, self._offset, BLOCK_BYTES)) >= CELL_BYTES:
            kinds = data[: len(data) // CELL_BYTES * CELL_BYTES : CELL_BYTES]
            self._offset += len(kinds) * CELL_BYTES
            chunks, row = [self._text], -1
            while (row := kinds.find(TEXT, row + 1)) >= 0:
                cell = data[row * CELL_BYTES : (row + 1) * CELL_BYTES]
                chunks.append(cell[4 : 4 + cell[2]] if crc32(cell, RESIDUE) == RESIDUE else b"\0")
            *lines, self._text = b"".join(chunks).split(b"\n")
            for line in lines:
                if line.startswith(b'{"key":'):
                    with suppress(ValueError, KeyError):
                        if (note := json.loads(line))["key"] < _FIRST_COPIED_KEY:
                            self._names.add(note["name"])
        return self._names


class MetricsWriter:
    """Each call is one unbuffered write, so a kill loses nothing that was logged."""

    def __init__(self, path: Path | str, *, continues: bool) -> None:
        self.steps: dict[str, int] = {}  # the next default step of each metric
        self.failure: OSError | None = None
        self._file, self._continues = path, continues
        self.repeat: repeats.Repeat = repeats.never  # to try before `points`
        self._fd, self._calls = -1, 0
        self._is_guest = False
        self._keys: dict[str, int] = {}
        self._named: dict[str, int] = {}  # the keys whose names are known to be in the file
        self._copied: dict[int, str] = {}  # likewise, the names of copied curves

    @property
    def path(self) -> Path:
        return self._file if isinstance(self._file, Path) else Path(self._file)

    def become_guest(self) -> None:
        """In a child process: share the file with the attempt, and with its other children."""
        self._is_guest = True

    def points(self, values: Mapping[str, float], step: int | None) -> None:
        now, steps, named = time.time(), self.steps, self._named
        data = b""
        for name, value in values.items():
            try:
                key, at = named[name], steps[name] if step is None else step
            except KeyError:
                key, at = self._new_key(name), steps.get(name, 0) if step is None else step
                data += _text_cells({"key": key, "name": name})
            steps[name] = at + 1
            body = _pack(POINT, key, at, now, value)
            data += body + _pack_crc(crc32(body, RESIDUE))
        self._write(data)
        self._calls += 1
        if self._calls % _CALLS_TO_REPEAT == 0:
            self._prepare_repeat(values)

    def _prepare_repeat(self, names: Collection[str]) -> None:
        if self._fd >= 0 and not self.failure and 0 < len(names) <= repeats.MOST_METRICS:
            parts: list[object] = []
            for name in names:
                head = _pack(POINT, self._keys[name], 0, 0, 0)[:4]
                parts += name, head, crc32(head, RESIDUE)
            self.repeat = repeats.maker(len(names))(self, self._fd, self._write, *parts)

    def copy(self, curve: int, name: str, points: Iterable[tuple[int, float, float]]) -> None:
        """Add the step, time and value of points from elsewhere, to curves numbered from 0.

        A curve's name may change, and then holds for its earlier points in this file too.
        """
        key = _FIRST_COPIED_KEY + curve
        data = b"" if self._copied.get(key) == name else _text_cells({"key": key, "name": name})
        self._copied[key] = name
        if data := data + b"".join(_sealed(_pack(POINT, key, *point)) for point in points):
            self._write(data)

    def progress(self, done: float, total: float) -> None:
        self._write(_sealed(_pack(PROGRESS, 0, 0, done, total)))

    def note(self, **fields: Any) -> None:
        self._write(_text_cells(fields))

    def restored(self, attempt: int, cells: int) -> None:
        """Mark that history goes on from the first `cells` cells of an attempt's file."""
        self._write(_sealed(_pack(RESTORED, 0, cells, time.time(), attempt)))

    def sync(self) -> int:
        """Create the file if need be, make it durable, and return its number of cells."""
        self._write(b"")
        try:
            os.fsync(self._fd)
        except OSError as error:
            self.failure = self.failure or error
        return os.fstat(self._fd).st_size // CELL_BYTES if self._fd >= 0 else 0

    def finish(self) -> None:
        """Close a copy of the descriptor, which is when NFS sends the points, or reports a quota."""
        try:
            if self._fd >= 0:
                os.close(os.dup(self._fd))
        except OSError as error:
            self.failure = error

    def close(self) -> None:
        """For a process that outlives the attempt."""
        if self._fd >= 0:
            with suppress(OSError):
                os.close(self._fd)
        self._fd, self.repeat = -1, repeats.never

    def _new_key(self, name: str) -> int:
        if not isinstance(name, str) or not name:
            self._named.clear()  # the names before it in the same call will not be written
            raise TypeError(f"A metric's name must be text, not {name!r}.")
        if len(self._keys) >= MAX_METRICS and name not in self._keys:
            self._named.clear()
            raise ValueError(
                f"A trial can log {MAX_METRICS:,} different metrics, and {name!r} is one more. "
                "Keep counters out of the names: pass them as step=."
            )
        if self._is_guest and name not in self._keys:
            self._keys[name] = self._guest_key(name)
        self._named[name] = self._keys.setdefault(name, len(self._keys))
        return self._named[name]

    def _guest_key(self, name: str) -> int:
        """Children cannot ask each other. The order in which they claim names in the file decides."""
        from .reader import read_attempt

        self.note(guest=name)
        history = read_attempt(self.path, 0, {name})
        if name in history.series:  # an earlier child logged it
            self.steps.setdefault(name, int(history.series[name].step[-1]) + 1)
        return MAX_METRICS + 1 + [*history.guests, name].index(name)

    def _write(self, data: bytes) -> None:
        try:
            if self._fd < 0:
                self._fd = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                data = _sealed(_pack(HEADER, FORMAT, self._continues, time.time(), 0)) + data
            while (count := os.write(self._fd, data)) < len(data):
                data = data[count:]
        except OSError as error:
            # A full disk costs these points, and not the training.
            self.failure, self.repeat = error, repeats.never
            self._named.clear()
            self._copied.clear()
            with suppress(OSError):
                os.ftruncate(self._fd, os.fstat(self._fd).st_size // CELL_BYTES * CELL_BYTES)
