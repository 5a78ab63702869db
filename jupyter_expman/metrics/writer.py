"""Appends an attempt's points, notes and progress to its metrics file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from ..files import FORMAT
from ..log import logged
from ..model import clock
from .format import (
    CELL_BYTES,
    FIRST_COPIED_KEY,
    HEADER,
    MAX_METRICS,
    POINT,
    PROGRESS,
    RESTORED,
    pack,
    sealed,
    text_cells,
)

_RETRY_S = 0.2


class MetricsWriter:
    """Each call is one unbuffered write, so a kill loses nothing that was logged.

    What a full disk refuses is kept, and goes before the next write.
    """

    _refusal: OSError | None = None

    is_silent = False

    def __init__(self, path: Path | str, *, continues: bool, may_go_on: bool = False) -> None:
        """With `may_go_on`, the attempt has yet to show whether it continues from files of its own."""
        self.steps: dict[str, int] = {}  # the next default step of each metric
        self.failure: OSError | None = None  # that has cost points
        self._waiting: list[bytearray] = []  # for room on the disk
        self._file, self._continues = path, continues
        self._may_go_on = may_go_on
        self._counted: set[str] = set()
        self._fd = -1
        self._is_guest = False
        self._keys: dict[str, int] = {}
        self._named: dict[str, int] = {}  # the keys whose names are known to be in the file
        self._copied: dict[int, str] = {}  # likewise, the names of copied curves

    @property
    def path(self) -> Path:
        return self._file if isinstance(self._file, Path) else Path(self._file)

    def become_guest(self) -> None:
        """In a child process: share the file with the attempt, and with its other children."""
        self._is_guest, self._waiting = True, []

    def points(self, values: Mapping[str, float], step: int | None, time: float = 0) -> None:
        now, steps, named = time or clock.now(), self.steps, self._named
        data = b""
        for name, value in values.items():
            try:
                key, at = named[name], steps[name] if step is None else step
            except KeyError:
                key, at = self._new_key(name), steps.get(name, 0) if step is None else step
                data += text_cells({"key": key, "name": name})
                if step is None:
                    self.mark_as_counted([name])
            steps[name] = at + 1
            data += sealed(pack(POINT, key, at, now, value))
        self._write(data)

    def mark_as_counted(self, names: Iterable[str]) -> None:
        """These curves' steps count from 0 in each attempt, also in one that goes on from another."""
        if self._may_go_on and (new := set(names) - self._counted):
            self._counted |= new
            self.note(counted=sorted(new))

    def copy(self, curve: int, name: str, points: Iterable[tuple[int, float, float]]) -> None:
        """Add the step, time and value of points from elsewhere, to curves numbered from 0.

        A curve's name may change, and then holds for its earlier points in this file too.
        """
        key = FIRST_COPIED_KEY + curve
        data = b"" if self._copied.get(key) == name else text_cells({"key": key, "name": name})
        self._copied[key] = name
        if data := data + b"".join(sealed(pack(POINT, key, *point)) for point in points):
            self._write(data)

    def rename(self, name: str, new: str | None) -> None:
        """Give a curve's points so far another name, or with None take them out. Its name is then free."""
        if name in self._keys and not self._is_guest:
            self._keys[new or f"\0{len(self._keys)}:{name}"] = key = self._keys.pop(name)
            self._named.pop(name, None)
            if (step := self.steps.pop(name, None)) is not None and new:
                self.steps[new] = step
            self._write(text_cells({"key": key, "name": new}))

    def has_logged(self, name: str) -> bool:
        return name in self._keys

    def progress(self, done: float, total: float) -> None:
        self._write(sealed(pack(PROGRESS, 0, 0, done, total)))

    def note(self, **fields: Any) -> None:
        self._write(text_cells(fields))

    def restored(self, attempt: int, cells: int) -> None:
        """Mark that history goes on from the first `cells` cells of an attempt's file."""
        self._write(sealed(pack(RESTORED, 0, cells, clock.now(), attempt)))

    def sync(self) -> int:
        """Create the file if need be, make it durable, and return its number of cells."""
        self._write(b"")
        try:
            os.fsync(self._fd)
        except OSError as error:
            self.failure = self.failure or error
        return os.fstat(self._fd).st_size // CELL_BYTES if self._fd >= 0 else 0

    def finish(self, patience_s: float = 0) -> bool:
        """Tell whether the last points are on the disk. Otherwise earlier ones would pass for the result."""
        due = monotonic() + patience_s
        while self._waiting:
            self._write(b"")
            if self._waiting and monotonic() >= due:
                self.failure = self._refusal
                return False
            sleep(_RETRY_S * bool(self._waiting))
        try:
            if self._fd >= 0:
                os.close(os.dup(self._fd))  # which is when NFS sends them, or reports a quota
        except OSError as error:
            self.failure = error
            return False
        return True

    def close(self) -> None:
        """For a process that outlives the attempt."""
        self.finish()
        if self._fd >= 0:
            with logged(f"finish writing {self._file}", OSError):
                os.close(self._fd)
        self._fd = -1

    def _new_key(self, name: str) -> int:
        if not isinstance(name, str) or not name:
            self._named.clear()  # the names before it in the same call will not be written
            raise TypeError(f"A metric's name must be text, not {name!r}.")
        if len(self._keys) >= MAX_METRICS and name not in self._keys:
            self._named.clear()
            raise ValueError(
                f"A trial can log at most {MAX_METRICS:,} different metrics, so it cannot add {name!r}. "
                "Do not put counters in metric names. Pass them as step=."
            )
        if self._is_guest and name not in self._keys:
            self._keys[name] = self._guest_key(name)
        self._named[name] = self._keys.setdefault(name, len(self._keys))
        return self._named[name]

    def _guest_key(self, name: str) -> int:
        """Children cannot ask each other. The order in which they claim names in the file decides."""
        from .reader import read_attempt  # which imports NumPy

        self.note(guest=name)
        history = read_attempt(self.path, 0, {name})
        if name in history.series:  # an earlier child logged it
            self.steps.setdefault(name, int(history.series[name].step[-1]) + 1)
        return MAX_METRICS + 1 + [*history.guests, name].index(name)

    def _write(self, data: bytes | bytearray) -> None:
        if self._waiting:
            with suppress(IndexError):  # another thread has taken them
                earlier = self._waiting.pop(0)
                earlier += data
                data = earlier
        done = 0
        try:
            if self._fd < 0:
                self._fd = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
                data = (text_cells({"may_go_on": True}) if self._may_go_on else b"") + data
                data = sealed(pack(HEADER, FORMAT, self._continues, clock.now(), 0)) + data
            done = os.write(self._fd, data)
            while done < len(data):
                done += os.write(self._fd, data[done:])
        except OSError as error:
            self._refusal, rest = error, data if isinstance(data, bytearray) else bytearray(data)
            del rest[: done // CELL_BYTES * CELL_BYTES]
            self._waiting.append(rest)
            with suppress(OSError):  # a reader passes over the torn cell
                os.ftruncate(self._fd, os.fstat(self._fd).st_size // CELL_BYTES * CELL_BYTES)
