"""Follows a CSV, JSON Lines or JSON file in which a training keeps its history."""

from __future__ import annotations

import csv
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import files
from . import printed_numbers as numbers
from .format import MAX_METRICS

# A table without one of these is no log. The first that a row has is its step.
_STEPS = (
    *("step", "global_step", "_step", "steps", "iteration", "iter", "it"),
    *("epoch", "episode", "round"),
)
_SPLITS = ("split", "phase", "mode", "stage", "set")
_SAYS_LOG = re.compile(r"log|metric|history|progress|result|scalar|stats", re.IGNORECASE)
_BLOCK_BYTES = 1 << 18  # also the longest line
_MARK_BYTES = 256
_MAX_COLUMNS = 200
_LINES_TO_FIND_A_STEP = 20
_MAX_ROWS_FOR_A_STEP = 200  # as a log may have a row for each metric
_MAX_FILES = 200
_MAX_OTHER_TABLES = 20  # in one folder, of those whose names do not say that they are logs
_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\{")
_PRINTED = re.compile(rf"(?:{numbers.OPENING})?({numbers.NUMBER})(?:{numbers.CLOSING})?")
_MAX_ARRAY_BYTES = 16 << 20


class _Header(NamedTuple):
    names: list[str]
    delimiter: str


class Entry(NamedTuple):
    step: int
    values: dict[str, float]


def may_be_a_log(name: str) -> bool:
    name = name.lower()
    return name.endswith((".csv", ".tsv", ".jsonl", ".ndjson")) or (
        name.endswith((".json", ".log", ".txt")) and bool(_SAYS_LOG.search(name))
    )


class Quota:
    """Bounds the files that are tried, as a trial may write a table for each sample."""

    def __init__(self) -> None:
        self._count = 0
        self._other_tables: Counter[str] = Counter()

    def admits(self, path: str) -> bool:
        folder, name = os.path.split(path)
        if self._count == _MAX_FILES:
            return False
        if not _SAYS_LOG.search(name):
            if self._other_tables[folder] == _MAX_OTHER_TABLES:
                return False
            self._other_tables[folder] += 1
        self._count += 1
        return True


def begins_a_log(path: Path) -> bool:
    """Tell from a file's start whether it may be a history, and not data or predictions."""
    if _ARRAY.match(start := files.read(path, 0, _BLOCK_BYTES)):
        return any(f'"{name}"'.encode() in start.lower() for name in _STEPS)
    entries = next(LogReader(path).blocks(is_last=False), [])
    return 0 < len(entries) <= _MAX_ROWS_FOR_A_STEP * len({entry.step for entry in entries})


def header_of(path: Path) -> bytes:
    """Return the line that names the columns of a CSV log, or nothing."""
    lines = files.read(path, 0, _BLOCK_BYTES).splitlines(keepends=True)[:_LINES_TO_FIND_A_STEP]
    whole = (line for line in lines if line.endswith((b"\n", b"\r")))
    return next((line for line in whole if _header_in(_text_of(line))), b"")


class LogReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.start_over()

    def start_over(self) -> None:
        self._offset = 0
        self._head = self._tail = b""  # the first and the last bytes that were read
        self._header: _Header | None = None  # of a CSV file
        self._metrics: set[str] = set()  # the columns that have had a number
        self._chances: int | None = _LINES_TO_FIND_A_STEP  # None once it has shown a step

    @property
    def is_no_log(self) -> bool:
        return self._chances == 0

    def was_rewritten(self) -> bool:
        """Lightning writes its whole file again when it gains a column."""
        return bool(self._offset) and (
            files.read(self.path, 0, len(self._head)) != self._head
            or files.read(self.path, self._offset - len(self._tail), len(self._tail)) != self._tail
        )

    def blocks(self, *, is_last: bool) -> Iterator[list[Entry]]:
        """Yield what is new. Until the last call, a line without its end may be half written."""
        while not self.is_no_log and (data := files.read(self.path, self._offset, _BLOCK_BYTES)):
            if not self._offset and _ARRAY.match(data):
                yield self._array()
                return
            is_full = len(data) == _BLOCK_BYTES
            if is_full or not is_last:
                data = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]
            if not data:
                self._chances = 0 if is_full else self._chances
                return
            self._pass(data)
            lines = map(_text_of, data.splitlines())
            yield [entry for line in lines if line and (entry := self._entry(line))]

    def _pass(self, data: bytes) -> None:
        self._offset += len(data)
        self._head = self._head or data[:_MARK_BYTES]
        self._tail = data[-_MARK_BYTES:]

    def _array(self) -> list[Entry]:
        """A JSON array of records is written whole each time. One that is not whole is tried again."""
        if len(data := files.read(self.path, 0, _MAX_ARRAY_BYTES)) == _MAX_ARRAY_BYTES:
            self._chances = 0
        with suppress(ValueError, RecursionError):
            records = [dict(_flat(one)) for one in json.loads(data) if isinstance(one, dict)]
            self._pass(data)
            return [entry for cells in records if (entry := self._counted(cells))]
        return []

    def _entry(self, line: str) -> Entry | None:
        if self.is_no_log or line.startswith("#"):
            return None
        cells: Mapping[str, Any] = {}
        with suppress(ValueError, csv.Error, RecursionError):
            is_json = self._header is None and line.startswith("{")
            cells = (
                dict(_flat(json.loads(line.removesuffix(","))))
                if is_json
                else self._csv_cells(line)
            )
        return self._counted(cells)

    def _counted(self, cells: Mapping[str, Any]) -> Entry | None:
        is_read = len(cells) <= _MAX_COLUMNS and not self.is_no_log
        entry = _entry_of(self._with_gaps_marked(cells)) if is_read else None
        if self._chances:
            self._chances = None if entry else self._chances - 1
        return entry

    def _with_gaps_marked(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        """A number that cannot be read gives NaN, so that no earlier one passes for the last."""
        found = dict(cells)
        for name, value in cells.items():
            if type(value) is float and len(self._metrics) < MAX_METRICS:
                self._metrics.add(name)
            elif name in self._metrics and type(value) is str and any(map(str.isdigit, value)):
                found[name] = math.nan
        return found

    def _csv_cells(self, line: str) -> dict[str, Any]:
        # A run that appends may write its header again.
        if not self._header or _has_step(row := _row(line, self._header.delimiter)):
            self._header = _header_in(line)
            return {}
        has_commas = self._header.delimiter == ";"
        return dict(zip(self._header.names, (_cell(text, has_commas) for text in row), strict=True))


def _text_of(line: bytes) -> str:
    return line.decode(errors="replace").strip(" \r\n\ufeff")


def _row(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _header_in(line: str) -> _Header | None:
    delimiter = max(",\t;", key=line.count)
    with suppress(csv.Error):
        if not line.startswith(("#", "{")) and _has_step(names := _row(line, delimiter)):
            return _Header(names, delimiter)
    return None


def _has_step(names: list[str]) -> bool:
    return len(names) > 1 and any(name.lower() in _STEPS for name in names)


def _cell(text: str, has_decimal_commas: bool) -> float | str:
    try:
        return float(text.replace(",", ".") if has_decimal_commas else text)
    except ValueError:
        printed = None if has_decimal_commas and "," in text else _PRINTED.fullmatch(text)
        return numbers.value_of(printed[1]) if printed else text


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}/")
        else:
            # Some programs, such as fairseq, put their numbers in quotes.
            yield prefix + name, _cell(str(value), False) if type(value) in (int, str) else value


def _entry_of(cells: Mapping[str, Any]) -> Entry | None:
    lower = {name.lower(): value for name, value in cells.items()}
    step = next((lower[name] for name in _STEPS if type(lower.get(name)) is float), None)
    if step is None or not step.is_integer() or abs(step) >= 2**62:
        return None
    split = next((f"/{s}" for name in _SPLITS if isinstance(s := lower.get(name), str) and s), "")
    values = {
        name + split: value
        for name, value in cells.items()
        if type(value) is float and name[:1] not in ("", "_") and name.lower() not in _STEPS
    }
    return Entry(int(step), values)
