"""Copies a trial's CSV and JSON logs into its curves, beside those of event files."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..log import logged
from ..metrics import log_files
from ..metrics.format import MAX_METRICS
from ..metrics.writer import MetricsWriter
from ..model import clock
from . import curve_names
from .curve_names import Folder, Source

_MAX_CURVES = 5000  # their numbers follow those of the event files' curves
_MAX_REWRITES = 20  # after so many, a file is read only at the end
_SAYS_RESULTS = re.compile(r"result|score|summary|leaderboard", re.IGNORECASE)


@dataclass
class _Curve:
    number: int
    step: int | None = None
    count: int = 0
    repeats: int = 0  # points at the step of the one before
    points: list[tuple[int, float, float]] = field(default_factory=list)  # not yet written

    @property
    def is_history(self) -> bool:
        """A table with several rows for each step holds something else, such as predictions."""
        return 3 * self.repeats <= self.count


@dataclass
class _Log:
    reader: log_files.LogReader
    folder: Folder
    is_outside: bool  # of `trial.dir`
    rewrites: int = 0
    rows: int = 0
    curves: dict[str, _Curve] = field(default_factory=dict)  # by column

    @property
    def is_one_result(self) -> bool:
        """The first trial begins a list of results that later ones write back, with the others' rows."""
        return (
            self.is_outside and self.rows < 2 and bool(_SAYS_RESULTS.search(self.reader.path.name))
        )


class LogCurves:
    """A log often repeats what the trial records in another way, so its curves make way for all others."""

    def __init__(self, writer: MetricsWriter, warn: Callable[[str], None]) -> None:
        self._writer, self._warn = writer, warn
        self._logs: dict[str, _Log] = {}
        self._quotas = log_files.Quota(), log_files.Quota()  # inside and outside
        self._numbers = iter(range(MAX_METRICS, MAX_METRICS + _MAX_CURVES))

    @property
    def has_files(self) -> bool:
        return any(not log.reader.is_no_log for log in self._logs.values())

    def follow(self, path: str, folder: Folder, *, is_outside: bool = False) -> None:
        if path not in self._logs and self._quotas[is_outside].admits(path):
            self._logs[path] = _Log(log_files.LogReader(Path(path)), folder, is_outside)

    def pass_over_present(self) -> None:
        for log in self._logs.values():
            with logged(f"pass over {log.reader.path}", OSError):
                for _ in log.reader.blocks(is_last=True):
                    pass

    def collect(self, taken: Callable[[], Container[str]], deadline: float, *, last: bool) -> None:
        """`taken` gives the names of the trial's other curves."""
        for log in self._logs.values():
            if last or (log.rewrites < _MAX_REWRITES and not log.reader.is_no_log):
                with logged(f"read {log.reader.path}", OSError), suppress(FileNotFoundError):
                    self._read(log, taken, deadline, last)
        if any(log.curves for log in self._logs.values()):
            self._write(taken())

    def _read(
        self, log: _Log, taken: Callable[[], Container[str]], deadline: float, last: bool
    ) -> None:
        # A log that the trial has removed keeps its curves. A mirror goes only when it is replaced.
        if (log.is_outside or log.reader.path.stat()) and log.reader.was_rewritten():
            for old in log.curves.values():
                self._put(old, "")
            log.curves, log.rows, log.rewrites = {}, 0, log.rewrites + 1
            log.reader.start_over()
        for entries in log.reader.blocks(is_last=last):
            now, log.rows = clock.now(), log.rows + len(entries)
            for step, values in entries:
                for column, value in values.items():
                    if curve := log.curves.get(column) or self._add_curve(log, column):
                        curve.count += 1
                        curve.repeats += step == curve.step
                        curve.step = step
                        curve.points.append((step, now, value))
            self._write(taken())
            is_other = len(entries) > 100 and not any(c.is_history for c in log.curves.values())
            if is_other or time.monotonic() > deadline:
                return

    def _add_curve(self, log: _Log, column: str) -> _Curve | None:
        if (number := next(self._numbers, None)) is None:
            self._warn(f"Only the first {_MAX_CURVES:,} columns of the trial's logs became curves.")
            return None
        return log.curves.setdefault(column, _Curve(number))

    def _write(self, taken: Container[str]) -> None:
        namesakes: dict[str, list[tuple[_Log, str]]] = {}
        for log in self._logs.values():
            for column, curve in log.curves.items():
                if curve.is_history and not log.is_one_result:
                    plain = curve_names.plain_name(Source(log.folder, column))
                    namesakes.setdefault(plain, []).append((log, column))
                else:
                    self._put(curve, "")
        for plain, every in namesakes.items():
            # A trial often copies its log into `trial.dir`.
            found = [(log, column) for log, column in every if not log.is_outside] or every
            for log, column in every:
                if log.is_outside and found is not every:
                    self._put(log.curves[column], "")
            for (log, column), name in zip(found, _names(plain, found), strict=True):
                self._put(log.curves[column], "" if plain in taken or name in taken else name)

    def _put(self, curve: _Curve, name: str) -> None:
        """A curve without a name is taken out. Its points are kept, as it may get one again."""
        self._writer.copy(curve.number, name, curve.points)
        curve.points.clear()


def _names(plain: str, found: list[tuple[_Log, str]]) -> list[str]:
    """Tell columns of one name apart by their folders, or else by their files."""
    if len(found) == 1:
        return [plain]
    sources = [Source(log.folder, column) for log, column in found]
    if len(set(sources)) < len(sources):
        sources = [Source((*log.folder, log.reader.path.stem), column) for log, column in found]
    alike: dict[str, set[Source]] = {}
    for source in sources:
        alike.setdefault(curve_names.plain_name(source), set()).add(source)
    named = {s: name for own in alike.values() for s, name in curve_names.names(own, ()).items()}
    # One history in two formats is one curve.
    return [named.pop(source, "") for source in sources]
