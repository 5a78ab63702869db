"""An attempt's receipt, as its worker gathers it from all of the attempt's processes."""

from __future__ import annotations

import functools
import os
import stat
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..clusters.schedulers import environment
from ..freezing.capture import provenance
from ..link.messages import Start
from ..metrics.writer import MetricsWriter
from ..model import clock
from ..model import events as ev
from ..model.conditions import Stamp
from ..model.status import WITH_RESULT, Cause, Status
from ..receipts import changes, last_words, pipe
from ..receipts.data_paths import is_data
from ..receipts.parameters import Parameters
from . import config_copy, exit_status
from .assignment import Assignment
from .patches.reads import MOST_FILES, MOST_FOLDERS

_DIGEST_BYTES = 64 << 20  # that one attempt's end may read. Past that, a file's time stands for it.
_OPENING_BYTES = 64 << 10  # opening a file costs too
_FAILURE_WINDOW_S = 120.0  # an earlier failure of another process is not taken for the cause
_SUMS_SHARE, _SUMS_WAIT_S = 0.01, 0.5  # of the attempt's time; and more, of waiting for the disk
_digests: dict[tuple[str, int, int], str] = {}  # for all of a worker's attempts


class Receipt:
    def __init__(self, work: Assignment, order: Start, writer: MetricsWriter) -> None:
        self._order, self._writer, self._has_logged = order, writer, False
        self._work, self.listener, self.parameters = work, pipe.Listener(), Parameters()
        self._since, self._config = clock.now(), config_copy.Check(work, order)
        self._files: dict[str, list[int]] = {}  # with the size and time at which each was opened
        self._patterns: set[str] = set()
        self._listed: dict[str, bool] = {}  # True if it has much else than data in it
        self._written: set[str] = set()
        self._updated: set[str] = set()  # open for writing, and perhaps only read
        self._packages: dict[str, tuple[str, str]] = {}
        self._variables: set[str] = set()
        # As the attempt begins, since a package may be upgraded while it runs.
        self._installed = {
            home: _installed(home) for home in sys.path if home.endswith("-packages")
        }
        self._failures: list[tuple[float, str]] = []
        self._shown: set[str] = set()
        self._lacks_points = False
        scratch = environment.node_scratch(os.environ)
        self._of_job = (
            f"{scratch}/" if scratch and not work.launch.workdir.startswith(scratch) else "\0"
        )

    def listen(self) -> None:
        for fact in self.listener.facts():
            match fact:
                case ["file", path, *opened]:
                    self._add_file(path, opened)
                case ["folder", pattern]:
                    self._add_pattern(pattern)
                case ["listed", path, is_home] if len(self._listed) < MOST_FOLDERS:
                    self._listed[path] = is_home
                case ["wrote", path] if len(self._written) < 16 * MOST_FILES:
                    self._written.add(path)
                case ["updated", path] if len(self._updated) < MOST_FILES:
                    self._updated.add(path)
                case ["package", name, version, home]:
                    self._packages[name] = version, home
                case ["unwritten"]:
                    self._lacks_points = True
                case ["config", *expected]:
                    self._config.hear(*expected)
                case ["variable", name]:
                    self._variables.add(name)
                case ["failed", summary] if not last_words.is_echo(summary):
                    self._failures = [*self._failures[-100:], (time.monotonic(), summary)]
                case _:
                    self.parameters.hear(fact)

    def see_open(self, pids: Iterable[int]) -> None:
        """Note what the processes have open just now, which finds compiled readers too."""
        inherited = _open_for_reading(os.getpid())
        for path in {path for pid in pids for path in _open_for_reading(pid)} - inherited:
            if is_data(path, self._work.launch.workdir):
                self._add_file(path, [])
        self._show_progress()
        if self.parameters.unread() and self._order.attempt == 1 and not self._order.rank:
            self._has_logged = self._has_points()
            self.listen()  # for what it read just before that point

    def _has_points(self) -> bool:
        from ..metrics.reader import read_history

        return bool(read_history(self._work.folder, self._order.trial, self._order.attempt).series)

    def fault(self) -> dict[str, Any] | None:
        """A program that has logged a point is at work, and will not read its command line any more."""
        text = self.parameters.mismatch or (self._has_logged and self.parameters.unread())
        return _mismatch(text) if text else None

    def _add_file(self, path: str, opened: list[int]) -> None:
        if path in self._files or len(self._files) < MOST_FILES:
            if path not in self._work.manifest.included and not path.startswith(self._of_job):
                self._files[path] = self._files.get(path) or opened
        elif self._is_home(folder := os.path.dirname(path)):
            self._add_pattern(f"{folder}/*{os.path.splitext(path)[1]}")
        else:
            self._add_pattern(f"{folder}/*")

    def _add_pattern(self, pattern: str) -> None:
        if not pattern.startswith(self._of_job):
            self._patterns.add(pattern)
        while len(self._patterns) > MOST_FOLDERS + MOST_FILES:
            deepest = max(one.count("/") for one in self._patterns)
            self._patterns = {
                f"{one.rsplit('/', 2)[0]}/**" if one.count("/") == deepest else one
                for one in self._patterns
            }

    def _show_progress(self) -> None:
        """Put what has been read so far where a refresh finds it, for Run All and `extend`."""
        new: dict[str, Stamp] = {path: [] for path in self._shown & self._written}
        self._shown -= self._written
        budget = [_DIGEST_BYTES]
        for path, opened in self._files.items():
            if self._is_older(opened) and not any(
                path in told for told in (self._shown, self._written, self._updated)
            ):
                new[path] = self._with_digest(path, opened, budget)
                self._shown.add(path)
        if new:
            self._writer.note(data=new)

    def _is_older(self, opened: list[int]) -> bool:
        """Tell whether a file was there before the attempt began."""
        return bool(opened) and opened[1] < self._since * 1e9

    def _is_as_opened(self, path: str) -> bool:
        with suppress(OSError):
            found, opened = os.stat(path), self._files.get(path) or []
            return self._is_older(opened) and opened == [found.st_size, found.st_mtime_ns]
        return False

    def _is_home(self, folder: str) -> bool:
        return f"{self._work.launch.workdir}/".startswith(f"{folder.rstrip('/')}/")

    def conclude(self, end: ev.AttemptEnded) -> ev.AttemptEnded:
        self.listen()
        self.listener.close()
        unopened = self._config.unopened(is_last=end.status is Status.COMPLETE)
        if unopened and end.status is Status.STOPPED and not self._has_points():
            unopened = ""  # it was stopped before it had begun
        unread = (self.parameters.unread() or unopened) if end.status in WITH_RESULT else ""
        if (text := self.parameters.mismatch or unread) and end.status is not Status.CANCELED:
            end = ev.AttemptEnded(
                trial=end.trial, attempt=end.attempt, **_mismatch(text), error=end.error
            )
        if end.status in WITH_RESULT and (self._lacks_points or self._writer.failure):
            end = replace(end, **exit_status.disk_full())
        end = replace(end, defaults=self.parameters.defaults, variables=sorted(self._variables))
        packages = {
            name: own or (self._installed.get(home) or _installed(home)).get(name.lower(), "")
            for name, (own, home) in self._packages.items()
        }
        own = [path for path in (*end.wrote, *self._updated) if not self._is_as_opened(path)]
        self._written.update(own)
        budget = [_DIGEST_BYTES if end.status in WITH_RESULT else 0]
        stamps = {path: self._stamp(path, opened, budget) for path, opened in self._files.items()}
        stamps |= {path: [] for path in own}
        return replace(
            end,
            read={p: stamp for p, stamp in (stamps | self._sums()).items() if stamp is not None},
            folders=self._folders(),
            packages={name: version for name, version in packages.items() if version},
        )

    def first_failure(self) -> str:
        """Return the exception that ended the first of the attempt's processes. The others follow from it."""
        self.listen()
        recent = (text for at, text in self._failures if at > time.monotonic() - _FAILURE_WINDOW_S)
        return next(recent, "")

    def _stamp(self, path: str, opened: list[int], budget: list[int]) -> Stamp | None:
        """An empty stamp marks the attempt's own file."""
        if path in self._written:
            return [] if self._is_older(opened) else None
        if not opened:
            with suppress(OSError):
                found = os.stat(path)
                if stat.S_ISDIR(found.st_mode):
                    self._listed.setdefault(path, self._is_home(path))
                elif stat.S_ISREG(found.st_mode) and found.st_ctime < self._since:
                    opened = [found.st_size, found.st_mtime_ns]
        if not opened:
            return None
        return self._with_digest(path, opened, budget) + [1] * (not self._is_older(opened))

    @staticmethod
    def _with_digest(path: str, stamp: Stamp, budget: list[int]) -> Stamp:
        if (key := (path, stamp[0], stamp[1])) not in _digests and stamp[0] < budget[0]:
            budget[0] -= stamp[0] + _OPENING_BYTES
            with suppress(OSError):
                found = changes.digest(path) if os.path.exists(path) else ""
                if ((now := os.stat(path)).st_size, now.st_mtime_ns) == key[1:]:
                    _digests[key] = found
        return [*key[1:], _digests.get(key, "")]

    def _sums(self) -> dict[str, Stamp]:
        """Count the files of large folders and find their last change, as far as that costs next to nothing."""
        share_s = _SUMS_SHARE * (clock.now() - self._since)
        cpu_due, due = time.process_time() + share_s, time.monotonic() + share_s + _SUMS_WAIT_S
        written, found = {os.path.dirname(path) for path in self._written}, dict[str, Stamp]()
        for folder in sorted(one[:-2] for one in self._patterns if one.endswith("/*")):
            count = newest = 0
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in () if folder in written else entries:
                    if not count % 100 and (
                        time.process_time() > cpu_due or time.monotonic() > due
                    ):
                        return found
                    if not entry.name.startswith(".") and not entry.is_dir():
                        count, newest = count + 1, max(newest, entry.stat().st_ctime_ns)
                found[f"{folder}/"] = [count, newest, ""] if count else []
        return found

    def _folders(self) -> dict[str, list[float]]:
        """Each pattern has the attempt's start, and also its end if it wrote there. An output has neither."""
        written = {os.path.dirname(path) for path in self._written}
        suffixes: dict[str, set[str]] = {}
        for path in self._files.keys() - self._written:
            suffixes.setdefault(os.path.dirname(path), set()).add(os.path.splitext(path)[1])

        def times(folder: str, if_written: list[float]) -> list[float]:
            with suppress(OSError):
                if folder not in written and os.stat(folder or "/").st_mtime < self._since:
                    return [self._since]
            return if_written

        both = [self._since, clock.now()]
        found: dict[str, list[float]] = {}
        for folder, is_home in self._listed.items():
            if is_home:
                found |= {
                    f"{folder}/*{s}": times(folder, both) for s in suffixes.get(folder, ()) if s
                }
            elif os.path.isdir(folder) and not folder.startswith(self._of_job):
                is_output = folder not in suffixes and any(
                    one.startswith(f"{folder}/") for one in written
                )
                found[f"{folder}/*"] = (
                    [] if is_output else times(folder, both if folder in suffixes else [])
                )
        return found | {
            one: both if os.path.dirname(one) in written else both[:1] for one in self._patterns
        }


def _mismatch(text: str) -> dict[str, Any]:
    return {"status": Status.ERROR, "cause": Cause.MISMATCH.value, "reason": text}


def _open_for_reading(pid: int) -> set[str]:
    found = set()
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
        for link in links:
            with suppress(OSError):  # it has just been closed
                if not link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    found.add(os.readlink(link))
    return {path for path in found if path.startswith("/")}


def _installed(home: str) -> dict[str, str]:
    """For a package that does not say its version."""
    with suppress(OSError):
        return _installed_then(home, os.stat(home).st_mtime_ns)
    return {}


@functools.lru_cache(maxsize=16)
def _installed_then(home: str, changed_ns: int) -> dict[str, str]:
    return {name: found[0] for name, found in provenance.distributions([home]).items()}
