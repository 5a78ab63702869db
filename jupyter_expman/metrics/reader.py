"""Reads what a trial logged, joining its attempts into one curve per metric."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import files
from ..model.spec import Scalar, Suggestions
from . import format as cells

_CELL = np.dtype(
    [
        ("kind", "<u2"),
        ("key", "<u2"),
        ("step", "<i8"),
        ("time", "<f8"),
        ("value", "<f8"),
        ("crc", "<u4"),
    ]
)
_BLOCK_BYTES = 8 << 20  # a multiple of the cell size
_READ_LATE_S = 1.0  # by which the worker may notice a read after it has happened
_HEARD_LATE_S = 0.25  # likewise a printed line
_NO_POINT = np.uint16(cells.MAX_METRICS)
_STATISTICS: dict[str, Callable[[NDArray[np.float64]], Any]] = {
    "min": np.fmin.reduce,
    "max": np.fmax.reduce,
    "mean": lambda values: sum(values.tolist()) / len(values),  # NumPy would warn of infinities
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
}


class Folder(Protocol):
    """A job folder, or a run's folder in the project."""

    def attempt_file(self, trial: int, attempt: int, suffix: str) -> Path: ...


@dataclass
class Series:
    step: NDArray[np.int64]
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    place: NDArray[np.int64]  # the attempt and the cell of each point; see _place

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.step, self.time, self.value, self.place

    def first(self, count: int) -> Series:
        return Series(*(array[:count] for array in self.arrays()))


@dataclass
class History:
    series: dict[str, Series] = field(default_factory=dict)
    info: dict[str, Scalar] = field(default_factory=dict)
    stated: dict[str, Scalar] = field(default_factory=dict)  # in a tracker's summary
    # The values that a tracker was asked to work out: the metric and the statistic of each.
    summarized: dict[str, list[str]] = field(default_factory=dict)
    progress: list[float] | None = None
    warnings: list[str] = field(default_factory=list)
    suggested: Suggestions = field(default_factory=dict)  # in the last attempt that asked
    reads_should_stop: bool = False
    ignored_checkpoint: bool = False  # in the last attempt
    data: dict[str, list[Any]] = field(default_factory=dict)  # the stamps of the files read so far
    guests: dict[str, None] = field(default_factory=dict)  # the metrics that children have claimed
    damaged: bool = False
    began: float = math.inf  # the time of its first point, of any metric
    continues: bool = True  # from the attempts before; so does an attempt that left no file
    kept: int = 0  # the place up to which a restored checkpoint vouches for earlier points
    # Of an attempt that may go on from files that the trial saved by itself:
    may_go_on: bool = False
    reads: list[list[float]] = field(default_factory=list)  # when it read one, and that one's time
    counted: set[str] = field(default_factory=set)  # the metrics that it gave no steps
    resumed_from: float = 0  # the time of the newest work that it is known to have taken up
    # Of a trial that continues another:
    parent: list[int] = field(default_factory=list)  # that trial, and its attempt
    inherits: bool = False  # the attempt began with a copy of what that one had saved
    noted_at: float = 0  # when it began
    only_parents: set[str] = field(default_factory=set)  # the metrics that it has not logged itself

    @property
    def restored(self) -> list[int]:
        """The attempt whose checkpoint the last one went on from, and the bytes of its file by then."""
        attempt, cell = divmod(self.kept, 1 << 40)
        is_parents = self.parent and attempt <= self.parent[1]
        return [attempt, cell * cells.CELL_BYTES] if cell and not is_parents else []

    def overridden_by(
        self, returned: Mapping[str, Scalar], averaged: Collection[str] = ()
    ) -> dict[str, Scalar]:
        """Return what replaces last values: a tracker's summary, and above all returned scalars.

        What was `averaged` from a returned array replaces nothing, as that may be the history.
        """
        own = {*self.series, *self.stated}
        dropped = {
            name for name in averaged if not own.isdisjoint([name, name.removesuffix("_std")])
        }
        return {**self.stated, **{n: value for n, value in returned.items() if n not in dropped}}

    def summary(self) -> dict[str, list[float]]:
        """Return each metric's last value, minimum and maximum. The extremes skip NaN."""
        return {
            name: [
                float(s.value[-1]),
                float(np.fmin.reduce(s.value)),
                float(np.fmax.reduce(s.value)),
            ]
            for name, s in self.series.items()
            if name not in self.only_parents
        }


def read_history(
    folder: Folder, trial: int, attempt: int, only: Container[str] | None = None
) -> History:
    """Return a trial's history as of one attempt, with every metric or with `only` these."""
    parts: list[History] = []
    number = attempt
    while not parts or (number > 0 and (parts[-1].continues or parts[-1].may_go_on)):
        path = folder.attempt_file(trial, number, "metrics")
        parts.append(last := read_attempt(path, number, only, placed=number < attempt))
        is_first = last.inherits and last.parent[1] < number
        trial, number = last.parent if is_first else (trial, number - 1)
    history = parts.pop()
    while parts:
        later = parts.pop()
        if later.inherits:  # only the curves are handed down
            history = History(history.series, damaged=history.damaged)
            history.only_parents = set(history.series)
        if later.may_go_on and not later.kept and not takes_up(history, later):
            history = later
        else:
            _extend(history, later)
    worked_out = {
        name: float(_STATISTICS[statistic](history.series[metric].value))
        for name, (metric, statistic) in history.summarized.items()
        if metric in history.series and statistic in _STATISTICS
    }
    history.stated = worked_out | history.stated
    return history


def takes_up(history: History, later: History) -> bool:
    """Tell whether an attempt went on from the trial's own files. If so, make its curves fit on."""
    later.resumed_from = max((saved for _, saved in later.reads), default=0)
    goes_on = later.continues or not later.series
    for name, new in later.series.items():
        old = history.series.get(name)
        in_time = [saved for at, saved in later.reads if at <= new.time[0] + _READ_LATE_S]
        if old is None:
            goes_on |= bool(in_time)
        elif new.step[0] > old.step[0]:
            goes_on = True
            if name not in later.counted:
                later.resumed_from = later.began
        elif name in later.counted and in_time and not _repeats(old, new):
            if count := _count_by(old, max(in_time)):
                history.series[name], goes_on = old.first(count), True
                new.step = new.step + old.step[count - 1] + 1
    return goes_on


def _repeats(old: Series, new: Series) -> bool:
    """A seeded trial that starts over logs the same values, whatever files it has looked at."""
    start = new.value[:3]
    return len(set(start.tolist())) == 3 and np.array_equal(old.value[:3], start)


def _count_by(series: Series, saved: float) -> int:
    """Count the points that a checkpoint covers. Its epoch's point is the nearest, before or after."""
    nearest = int(np.abs(series.time - saved).argmin()) if saved >= series.time[0] else -1
    return max(nearest + 1, int(np.count_nonzero(series.time <= saved + _HEARD_LATE_S)))


def _place(attempt: int, cell: Any) -> Any:
    return (attempt << 40) + cell


def attempts_of(series: Series, last: int) -> list[int]:
    """Return the attempt of each point, in a history as of the attempt `last`."""
    return [attempt or last for attempt in (series.place >> 40).tolist()]


def _extend(history: History, later: History) -> None:
    for name, new in later.series.items():
        if old := history.series.get(name):
            # The later attempt's first point replaces the earlier points from its step on.
            # Figures stay up to its last one, as it may begin by showing its untrained samples again.
            start = new.step.max() + 1 if name in cells.FIGURES else new.step[0]
            replaced = np.flatnonzero((old.step >= start) & (old.place >= later.kept))
            keep = slice(replaced[0] if len(replaced) else None)
            pairs = zip(old.arrays(), new.arrays(), strict=True)
            history.series[name] = Series(*(np.concatenate([a[keep], b]) for a, b in pairs))
        else:
            history.series[name] = new
    history.only_parents -= later.series.keys()
    history.parent = later.parent
    history.info.update(later.info)
    kept = {name: value for name, value in history.stated.items() if name not in later.series}
    history.stated = kept | later.stated
    history.summarized |= later.summarized
    history.suggested = later.suggested or history.suggested
    history.progress = later.progress or history.progress
    history.warnings += [text for text in later.warnings if text not in history.warnings]
    history.reads_should_stop |= later.reads_should_stop
    history.ignored_checkpoint, history.kept = later.ignored_checkpoint, later.kept
    history.resumed_from = later.resumed_from
    history.damaged |= later.damaged
    history.data = later.data
    history.began = min(history.began, later.began)


def read_attempt(
    path: Path, attempt: int, only: Container[str] | None, *, placed: bool = False
) -> History:
    """Only points that a later attempt may replace need to be `placed`.

    A long file is read twice, a block at a time, so that memory holds little but the result.
    """
    history, first = History(), files.read(path, 0, _BLOCK_BYTES)
    keys, text, restored_at = [], [], 0
    offset, data = 0, first
    while True:
        table, kind = _cells(data)
        history.damaged |= not kind.all()
        if not offset and len(table) and kind[0] == cells.HEADER:
            if table["key"][0] > files.FORMAT:
                raise files.NewerFormatError.of_version(path, table["key"][0])
            history.continues, history.noted_at = bool(table["step"][0]), float(table["time"][0])
        if len(marks := np.flatnonzero(kind == cells.PROGRESS)):
            history.progress = [float(table["time"][marks[-1]]), float(table["value"][marks[-1]])]
        if not history.kept and len(marks := np.flatnonzero(kind == cells.RESTORED)):
            history.kept = _place(int(table["value"][marks[0]]), int(table["step"][marks[0]]))
            restored_at = offset // cells.CELL_BYTES + int(marks[0])
        if history.began == math.inf:
            history.began = float(table["time"][kind == cells.POINT].min(initial=math.inf))
        text += _text(data, kind)
        keys.append(np.where(kind == cells.POINT, table["key"], _NO_POINT))
        if len(data) < _BLOCK_BYTES:
            break
        data = files.read(path, offset := offset + _BLOCK_BYTES, _BLOCK_BYTES)
    all_keys = np.concatenate(keys)
    all_keys[:restored_at] = (
        _NO_POINT  # the checkpoint's own history has what came before the restore
    )
    by_name: dict[str, list[int]] = {}  # an attempt and its children have different keys
    for key, name in _read_notes(b"".join(text), history).items():
        if name and (name not in cells.FIGURES if only is None else name in only):
            by_name.setdefault(name, []).append(key)
    history.series = _gather(path, first, all_keys, by_name, attempt if placed else None)
    return history


def _cells(data: bytes) -> tuple[NDArray[Any], NDArray[np.uint16]]:
    """Return a block's cells, and their kinds. A damaged one's is 0."""
    table = np.frombuffer(data, _CELL, len(data) // cells.CELL_BYTES)
    kind = np.zeros(len(table), np.uint16)
    for start, end in cells.good_spans(data):
        span = slice(start // cells.CELL_BYTES, end // cells.CELL_BYTES)
        kind[span] = table["kind"][span]
    return table, kind


def _gather(
    path: Path, first: bytes, keys: NDArray[Any], by_name: dict[str, list[int]], attempt: int | None
) -> dict[str, Series]:
    """Each block's points are sorted by curve once, so the time does not grow with the number of curves."""
    curve_of = np.full(1 << 16, len(by_name), np.uint16)  # by key; the last is for all other cells
    for curve, own in enumerate(by_name.values()):
        curve_of[own] = curve
    per_block = _BLOCK_BYTES // cells.CELL_BYTES
    blocks = {
        start: curve_of[keys[start : start + per_block]] for start in range(0, len(keys), per_block)
    }
    counts = {
        start: np.bincount(block, minlength=len(by_name) + 1)[:-1]
        for start, block in blocks.items()
    }
    totals = sum(counts.values(), np.zeros(len(by_name), np.int64))
    ends, size = np.cumsum(totals), int(totals.sum())
    place = np.broadcast_to(0, size) if attempt is None else np.empty(size, np.int64)
    joined, filled = (
        Series(np.empty(size, np.int64), np.empty(size), np.empty(size), place),
        ends - totals,
    )
    for start, block in blocks.items() if size else ():
        here = counts[start]
        rows = np.argsort(block, kind="stable")[: here.sum()]
        targets = np.arange(len(rows)) + np.repeat(filled - (np.cumsum(here) - here), here)
        data = files.read(path, start * cells.CELL_BYTES, _BLOCK_BYTES) if start else first
        table = np.frombuffer(data, _CELL, len(block))
        for column in ("step", "time", "value"):
            getattr(joined, column)[targets] = table[column][rows]
        if attempt is not None:
            joined.place[targets] = _place(attempt, start + rows)
        filled += here
    return {
        name: Series(*(array[end - total : end] for array in joined.arrays()))
        for name, total, end in zip(by_name, totals.tolist(), ends.tolist(), strict=True)
        if total
    }


def _text(data: bytes, kind: NDArray[np.uint16]) -> list[bytes]:
    chunks = []
    for row in np.flatnonzero((kind == cells.TEXT) | (kind == 0)).tolist():
        start = row * cells.CELL_BYTES + 4
        # A damaged cell may have been text: the NUL spoils its line, which could else still parse.
        chunks.append(data[start : start + data[start - 2]] if kind[row] else b"\0")
    return chunks


def _read_notes(text: bytes, history: History) -> dict[int, str]:
    """Put a file's notes into `history`, and return its metrics' names by key."""
    names = {}
    for line in text.split(b"\n"):
        if line.startswith(b"{") and b"\0" not in line:
            try:
                note = json.loads(line)
            except ValueError:  # torn by a kill or a full disk
                continue
            if "key" in note:
                names[note["key"]] = note["name"]
            if "guest" in note:
                history.guests[note["guest"]] = None
            if "warning" in note:
                history.warnings.append(note["warning"])
            history.ignored_checkpoint |= note.get("ignored_checkpoint", False)
            history.data |= note.get("data", {})
            if "parent" in note:
                history.parent, history.inherits = note["parent"], note["inherits"]
            if "read" in note:
                history.reads.append(note["read"])
            history.may_go_on |= note.get("may_go_on", False)
            history.counted.update(note.get("counted", ()))
            history.info.update(note.get("info", {}))
            for name, value in note.get("stated", {}).items():
                history.stated[name] = value
                if value is None:  # it was logged again
                    del history.stated[name]
            history.summarized.update(note.get("summarized", {}))
            history.suggested.update(note.get("suggested", {}))
            history.reads_should_stop |= note.get("reads_should_stop", False)
    return names
