"""Follows a CSV or JSON Lines file in which a training keeps its history."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import files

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


class Entry(NamedTuple):
    step: int
    values: dict[str, float]


def is_named_like_a_log(name: str) -> bool:
    return bool(_SAYS_LOG.search(name)) and name.lower().endswith(
        (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".log", ".txt")
    )


def may_be_a_log(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".jsonl", ".ndjson"))


class LogReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.start_over()

    def start_over(self) -> None:
        self._offset = 0
        self._head = self._tail = b""  # the first and the last bytes that were read
        self._header: list[str] | None = None  # of a CSV file
        self._delimiter = ","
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
            is_full = len(data) == _BLOCK_BYTES
            if not (data := data if is_last and not is_full else data[: data.rfind(b"\n") + 1]):
                self._chances = 0 if is_full else self._chances
                return
            self._offset += len(data)
            self._head = self._head or data[:_MARK_BYTES]
            self._tail = data[-_MARK_BYTES:]
            lines = (line.strip(" \r\ufeff") for line in data.decode(errors="replace").split("\n"))
            yield [entry for line in lines if line and (entry := self._entry(line))]

    def _entry(self, line: str) -> Entry | None:
        if self.is_no_log or line.startswith("#"):
            return None
        cells: Mapping[str, Any] = {}
        with suppress(ValueError, csv.Error, RecursionError):
            is_json = self._header is None and line.startswith("{")
            cells = dict(_flat(json.loads(line))) if is_json else self._csv_cells(line)
        entry = _entry_of(cells) if len(cells) <= _MAX_COLUMNS else None
        if self._chances:
            self._chances = None if entry else self._chances - 1
        return entry

    def _csv_cells(self, line: str) -> dict[str, Any]:
        if self._header is None:
            self._delimiter = max(",\t;", key=line.count)
        row = next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))
        row = [cell.strip() for cell in row]
        if self._header is None or _has_step(row):  # a run that appends may write it again
            self._header = row if _has_step(row) else None
            return {}
        has_commas = self._delimiter == ";"
        return dict(zip(self._header, (_cell(text, has_commas) for text in row), strict=True))


def _has_step(names: list[str]) -> bool:
    return len(names) > 1 and any(name.lower() in _STEPS for name in names)


def _cell(text: str, has_decimal_commas: bool) -> float | str:
    try:
        return float(text.replace(",", ".") if has_decimal_commas else text)
    except ValueError:
        return text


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
