"""Copies the scalars that a trial writes in `trial.dir`, for TensorBoard or in logs, into its curves."""

from __future__ import annotations

import gc
import math
import os
import re
import sys
import threading
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from .. import files
from ..log import logged
from ..metrics import log_files
from ..metrics.format import FIGURE, MAX_METRICS, LoggedNames
from ..metrics.writer import MetricsWriter
from ..model import clock
from ..model.errors import lost_writes
from ..store import figures
from . import curve_names
from .curve_names import Source
from .log_curves import LogCurves
from .reader import Event, EventReader

_LOOK_S, _READ_S = 0.05, 0.2  # of one call; the worker has an attempt to watch
_FLUSH_S = 10.0
_POINTS_AT_ONCE = 50_000
_EVENTS_TO_KNOW_TAGS = 1000
_PROCESS = re.compile(r"tfevents\.\d+\.(.+\.\d+)\.\d+")  # the host and the pid


@dataclass
class _File:
    reader: EventReader
    folder: curve_names.Folder
    process: str
    is_earlier: bool = False  # only an earlier attempt has written in it
    has_scalars: bool = False
    is_hparams: bool = False


@dataclass
class _Curve:
    number: int
    process: str
    name: str = ""
    step: int = 0
    points: list[tuple[int, float, float]] = field(default_factory=list)  # not yet written
    is_new: bool = True
    is_written: bool = False


class TrialScalars:
    def __init__(
        self, files_dir: Path, writer: MetricsWriter, not_for_logs: Container[str] = ()
    ) -> None:
        """Logs in the top folders that `not_for_logs` names are left alone."""
        self._not_for_logs = not_for_logs
        self._dir, self._writer = files_dir, writer
        self._logged = LoggedNames(writer.path)
        self._files: dict[str, _File] = {}
        self._curves: dict[Source, _Curve] = {}
        self._namesakes: dict[str, list[Source]] = {}
        self._earlier: dict[str, set[Source]] | None = None
        self._walk: Iterator[None] | None = None
        self._unnamed: set[str] = set()  # the plain names that have a new source
        self._warned: set[str] = set()
        self._logs = LogCurves(writer, self._warn)

    @property
    def has_files(self) -> bool:
        return bool(self._files or self._walk or self._logs.has_files)

    def pass_over_present(self) -> None:
        """Just before an attempt starts: what is in `files_dir` by then is not its own."""
        self._look(math.inf)
        self._logs.pass_over_present()
        for file in self._files.values():
            file.is_earlier = True
            with logged(f"pass over {file.reader.path}", OSError):
                file.reader.skip_to_end()

    def follow(self, path: str) -> None:
        """Also read this file, from outside `files_dir`."""
        if path not in self._files:
            self._files[path] = _File(EventReader(Path(path)), Path(path).parent.parts[1:], "")

    def follow_log(self, path: str, folder: curve_names.Folder) -> None:
        """Also read this log, from outside `files_dir`."""
        self._logs.follow(path, folder, is_outside=True)

    def collect(self, last: bool = False) -> None:
        """Take what is new, for a fraction of a second. The `last` call takes all, and closes the writer."""
        try:
            if last:
                self._walk = None  # one that is under way has passed some folders
            self._look(math.inf if last else time.monotonic() + _LOOK_S)
            self._read(math.inf if last else time.monotonic() + _READ_S)
            self._write(hold_new=not last)
            self._logs.collect(
                self._taken, math.inf if last else time.monotonic() + _READ_S, last=last
            )
        except Exception as error:  # whatever a trial leaves in its folder, its worker goes on
            self._warn(
                f"Some points from event files or logs are missing, as reading them failed ({error!r})."
            )
        if last:
            self._writer.close()

    def _taken(self) -> set[str]:
        return {*self._logged.read(), *self._namesakes, *(c.name for c in self._curves.values())}

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._writer.note(warning=text)

    def _look(self, deadline: float) -> None:
        self._walk = self._walk or self._find_files()
        for _ in self._walk:
            if time.monotonic() > deadline:
                return
        self._walk = None

    def _find_files(self) -> Iterator[None]:
        """Pause at each entry, as a trial may keep a million files."""
        folders: list[curve_names.Folder] = [()]
        for folder in folders:
            path = os.path.join(self._dir, *folder)
            may_hold_logs = not folder or folder[0] not in self._not_for_logs
            with (
                logged(f"list {path}", OSError),
                suppress(FileNotFoundError),
                os.scandir(path) as entries,
            ):
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append((*folder, entry.name))
                    elif "tfevents" in entry.name and entry.path not in self._files:
                        if entry.is_file(follow_symlinks=False):
                            named = _PROCESS.search(entry.name)
                            reader = EventReader(Path(entry.path))
                            self._files[entry.path] = _File(
                                reader, folder, named[1] if named else ""
                            )
                    elif may_hold_logs and log_files.may_be_a_log(entry.name):
                        if entry.is_file(follow_symlinks=False):
                            self._logs.follow(entry.path, folder)
                    yield

    def _read(self, deadline: float) -> None:
        taken = 0
        for file in sorted(self._files.values(), key=_age):
            # The next call tries again, unless it was removed.
            with logged(f"read {file.reader.path}", OSError), suppress(FileNotFoundError):
                for event in file.reader.events():
                    taken += self._take(file, event)
                    if taken >= _POINTS_AT_ONCE:
                        self._write(hold_new=False)
                        taken = 0
                    if time.monotonic() > deadline:
                        return

    def _take(self, file: _File, event: Event) -> int:
        """Return how many points the event adds."""
        file.is_earlier, count = False, 0
        when = event.time if 0 < event.time < math.inf else clock.now()
        for tag, value in [*event.values, *self._figures_in(event)]:
            if tag == "_hparams_/session_end_info" and not file.has_scalars:
                # add_hparams repeats the final metrics in a file of its own, below its writer's.
                file.is_hparams = any(_lies_below(file, other) for other in self._files.values())
            file.has_scalars |= value is not None
            # Lightning logs that hp_metric only so that TensorBoard lists the hyperparameters.
            if value is None or not tag or file.is_hparams or (tag, value) == ("hp_metric", -1):
                continue
            source = Source(file.folder, tag)
            curve = self._curves.get(source) or self._add_curve(source, file)
            # The ranks of one trial each write the same steps.
            if curve and (file.process == curve.process or event.step > curve.step):
                curve.process, curve.step = file.process, event.step
                curve.points.append((event.step, when, value))
                count += 1
        return count

    def _figures_in(self, event: Event) -> Iterator[tuple[str, float]]:
        """Keep their files. From here on they are points, as any others."""
        for tag, suffix, data in event.shown:
            value = figures.value_of(suffix, data)
            try:
                files.write(figures.step_path(self._writer.path, value), data)
            except OSError as error:
                self._warn(lost_writes("figures and texts", error))
            else:
                yield FIGURE + tag, float(value)

    def _add_curve(self, source: Source, file: _File) -> _Curve | None:
        if len(self._curves) >= MAX_METRICS:
            self._warn(
                f"Only the first {MAX_METRICS:,} TensorBoard tags became curves. Do not put counters in tags. Pass them as the step."
            )
            return None
        self._curves[source] = _Curve(len(self._curves), file.process)
        self._namesakes.setdefault(plain := curve_names.plain_name(source), []).append(source)
        self._unnamed.add(plain)
        return self._curves[source]

    def _earlier_sources(self) -> dict[str, set[Source]]:
        """Return what earlier attempts wrote, so that one which resumes in `fold3` names it as they did."""
        if self._earlier is None:
            self._earlier = {}
            for file in (file for file in self._files.values() if file.is_earlier):
                with logged(f"read {file.reader.path}", OSError):
                    events = islice(EventReader(file.reader.path).events(), _EVENTS_TO_KNOW_TAGS)
                    for tag in {tag for event in events for tag, _ in event.values}:
                        source = Source(file.folder, tag)
                        self._earlier.setdefault(curve_names.plain_name(source), set()).add(source)
        return self._earlier

    def _write(self, hold_new: bool) -> None:
        while self._unnamed:
            plain = self._unnamed.pop()
            named = curve_names.names(
                self._namesakes[plain], self._earlier_sources().get(plain, ())
            )
            for source, name in named.items():
                self._curves[source].name = name
        logged = self._logged.read() if self._curves else set()
        for curve in self._curves.values():
            was_new, curve.is_new = curve.is_new, False
            if was_new and hold_new:  # the function's next line may log the same name
                continue
            if curve.name not in logged:
                curve.is_written = True
                self._writer.copy(curve.number, curve.name, curve.points)
            elif curve.is_written:  # it began long before, so it is not the same curve
                self._writer.copy(curve.number, f"{curve.name}/tensorboard", curve.points)
            curve.points.clear()


def _age(file: _File) -> list[str]:
    """An event file's name has the second in which it was made, and a counter."""
    return [part.zfill(20) for part in file.reader.path.name.split(".")]


def _lies_below(file: _File, other: _File) -> bool:
    if other.is_earlier or file.folder[: len(other.folder)] != other.folder:
        return False
    return file.folder != other.folder or _age(other) < _age(file)


def flush_writers() -> None:
    """In an attempt whose function has ended: have its SummaryWriters write what they still hold."""
    deadline = time.monotonic() + _FLUSH_S
    # A writer may be garbage by now, but its thread is not. tensorboardX flushes at exit by itself.
    for thread in threading.enumerate():
        if type(thread).__module__ == "tensorboard.summary.writer.event_file_writer":
            with logged("flush a SummaryWriter", Exception):
                queue = vars(thread)["_queue"]
                while queue.unfinished_tasks and thread.is_alive() and time.monotonic() < deadline:
                    time.sleep(0.002)
                vars(thread)["_record_writer"].flush()
    if tensorflow := sys.modules.get("tensorflow.python.ops.summary_ops_v2"):
        for thing in gc.get_objects():
            with logged("flush a TensorFlow SummaryWriter", Exception):
                if issubclass(type(thing), tensorflow.SummaryWriter):
                    thing.flush()
