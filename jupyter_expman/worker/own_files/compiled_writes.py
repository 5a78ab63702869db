"""Finds, from outside an attempt, the files that its compiled code writes."""

from __future__ import annotations

import os
import stat
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ... import files
from ...store.layout import STORE_NAME
from .paths import Paths
from .program_text import ProgramText

_MOST_ENTRIES = 2000
_MOST_OUTSIDE = 100
_SAMPLE_BYTES = 4096
_SHARE_OF_TIME = 0.01
_CODE = (".py", ".ipynb", ".sh")


def is_database(path: str) -> bool:
    """SQLite keeps order among its writers by itself."""
    return files.read(Path(path), 0, 6) == b"SQLite"


class Version(NamedTuple):
    size: int
    mtime_ns: int
    start: bytes

    @classmethod
    def of(cls, path: str, found: os.stat_result) -> Version:
        return cls(found.st_size, found.st_mtime_ns, files.read(Path(path), 0, _SAMPLE_BYTES))

    def extends(self, earlier: Version) -> bool:
        return self.size > earlier.size and self.start.startswith(earlier.start)


def is_start_of(earlier: str, later: str) -> bool:
    """Tell whether a file was only appended to, by a look at the two ends of what it was."""
    size = files.size_of(earlier)
    return 0 < size < files.size_of(later) and all(
        files.read(Path(later), at, _SAMPLE_BYTES).startswith(
            files.read(Path(earlier), at, _SAMPLE_BYTES)
        )
        for at in (0, max(0, size - _SAMPLE_BYTES))
    )


class Changes:
    """Of the files that a text mentions. A write can be too short to be seen among the open files."""

    def __init__(self, paths: Paths, began: float) -> None:
        self._paths, self.began = paths, began
        self._versions: dict[str, Version] = {}
        self.rewrites: Counter[str] = Counter()  # of each file that has changed, appends aside
        self.due = 0.0

    def look(self, text: ProgramText) -> None:
        started = time.monotonic()
        for path in islice(self._mentioned(text), _MOST_ENTRIES):
            with suppress(OSError):
                found, before = os.stat(path), self._versions.get(path)
                is_new = found.st_ctime > self.began and stat.S_ISREG(found.st_mode)
                if (
                    is_new
                    and found.st_size
                    and (not before or before.mtime_ns != found.st_mtime_ns)
                ):
                    self._versions[path] = now = Version.of(path, found)
                    self.rewrites[path] += not (before and now.extends(before))
        self.due = started + (time.monotonic() - started) / _SHARE_OF_TIME

    def _mentioned(self, text: ProgramText) -> Iterator[str]:
        paths, room = self._paths, _MOST_ENTRIES
        outside = sorted(path for path in text.paths if not path.startswith(f"{paths.workdir}/"))
        yield from (
            os.path.realpath(path)
            for path in outside[:_MOST_OUTSIDE]
            if "." in os.path.basename(path) and not path.endswith(_CODE) and paths.is_watched(path)
        )
        folders = [paths.workdir]
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in islice(entries, room):
                    room -= 1
                    if not (text.mentions(entry.path) and paths.is_watched_name(entry.path)):
                        continue
                    if not entry.is_dir():
                        yield from [entry.path] * (not entry.name.endswith(_CODE))
                    elif entry.name != STORE_NAME and paths.is_watched_folder(entry.path):
                        folders.append(entry.path)
