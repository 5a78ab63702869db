"""In each process of an attempt: tells which files and folders it reads, and which it writes.

The first files are told one by one. After that only their folders are, at the cost of a look-up.
"""

from __future__ import annotations

import functools
import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any

from ...freezing.restore.patching import after_import, replace_built_in, unpatched
from ...receipts import pipe
from ...receipts.data_paths import is_data

MOST_FILES = 256
MOST_FOLDERS = 2048
_STANDARD_LIBRARY = f"{os.path.dirname(os.__file__)}/"  # which may lie in the working folder
# Compiled readers, by module. The first argument of each is the file.
_READERS = {
    "h5py": ["File.__init__"],
    "cv2": ["imread"],
    "sqlite3": ["connect"],
    "safetensors.torch": ["load_file"],
    "safetensors.numpy": ["load_file"],
    "pyarrow.parquet": ["read_table", "ParquetFile.__init__"],
    "polars": ["read_csv", "read_parquet", "scan_csv", "scan_parquet"],
    "soundfile": ["SoundFile.__init__"],
    "xarray": ["open_dataset"],
}


class Reads:
    def __init__(self, workdir: str) -> None:
        self._workdir = workdir
        # These two hold names as the program gave them.
        self.known: set[Any] = set()
        self.settled: set[str] = set()  # folders, in which no further file needs a look
        self._listed: set[str] = set()
        self._written: set[str] = set()
        self._no_data: set[str] = set()  # folders that it writes in, such as its own
        self._patterns: set[str] = set()
        self._files, self.tells_writes = 0, True
        self.on_read: Callable[[str], bool] | None = None  # gets each path, until it returns True

    def forget(self) -> None:
        """The working folder has changed, and with it the meaning of a relative name."""
        for names in (self.known, self.settled, self._written, self._no_data):
            names.clear()
        self.tells_writes = True

    def opened(self, file: Any, descriptor: int) -> None:
        if isinstance(file, str | os.PathLike) and (name := os.fsdecode(file)) not in self.known:
            if name.rpartition("/")[0] not in self.settled:
                self.read(name, descriptor)

    def updated(self, file: Any, descriptor: int) -> None:
        """It is the attempt's own if it has changed by the end."""
        if isinstance(file, str | os.PathLike) and (name := os.fsdecode(file)) not in self.known:
            self.opened(name, descriptor)
            if name in self.known:
                pipe.tell(["updated", os.path.abspath(name)])

    def read(self, name: str, descriptor: int | None = None) -> None:
        if unpatched.is_on:  # this package's own look at a file
            return
        path, folder = os.path.abspath(name), name.rpartition("/")[0]
        if self.on_read and self.on_read(path):
            self.on_read = None
        if not is_data(path, self._workdir):
            if not self.on_read and not is_data(os.path.dirname(path), self._workdir):
                self._settle(folder)
        elif self._files < MOST_FILES:
            self.known.add(name)
            found = None if descriptor is None else os.fstat(descriptor)
            if not found or stat.S_ISREG(found.st_mode):
                self._files += 1
                pipe.tell(["file", path, *([found.st_size, found.st_mtime_ns] if found else [])])
        elif self._is_home(above := os.path.dirname(path)):
            self._tell_once(f"{above}/*{os.path.splitext(path)[1]}")
        else:
            self._settle(folder)
            # With more and more folders, ever higher ones stand for all that is below them.
            for _ in range(levels := len(self._patterns) // MOST_FOLDERS):
                above = above if self._is_home(os.path.dirname(above)) else os.path.dirname(above)
            self._tell_once(f"{above}/{'**' if levels else '*'}")

    def _settle(self, folder: str) -> None:
        if len(self.settled) > 16 * MOST_FOLDERS:
            self.settled.clear()
        self.settled.add(folder)

    def _tell_once(self, pattern: str) -> None:
        if pattern not in self._patterns:
            self._patterns.add(pattern)
            pipe.tell(["folder", pattern])

    def _is_home(self, folder: str) -> bool:
        """Tell whether it is a folder that has much else than data in it."""
        return f"{self._workdir}/".startswith(f"{folder.rstrip('/')}/") or folder in sys.path

    def listed(self, name: Any) -> None:
        if (
            isinstance(name, str | os.PathLike)
            and len(self._listed) < MOST_FOLDERS
            and not unpatched.is_on
        ):
            if (path := os.path.abspath(os.fsdecode(name))) not in self._listed:
                self._listed.add(path)
                if is_data(path, self._workdir):
                    pipe.tell(["listed", path, self._is_home(path)])

    def wrote(self, file: Any) -> None:
        if self.tells_writes and isinstance(file, str | os.PathLike):
            folder = (name := os.fsdecode(file)).rpartition("/")[0]
            if name in self._written or folder in self._no_data or unpatched.is_on:
                return
            if is_data(path := os.path.abspath(name), self._workdir):
                self._written.add(name)
                self.tells_writes = len(self._written) < MOST_FILES
                pipe.tell(["wrote", path])
            elif len(self._no_data) < MOST_FOLDERS and not is_data(
                os.path.dirname(path), self._workdir
            ):
                self._no_data.add(folder)

    def named_by(self, values: Iterable[Any]) -> None:
        """Compiled code may open a file that a parameter names, too briefly to be seen."""
        for value in (v for v in values if isinstance(v, str | os.PathLike)):
            text = os.fsdecode(value).rpartition("=")[2]
            if (
                ("." in text or "/" in text)
                and text.strip("-+.e0123456789")
                and os.path.exists(text)
            ):
                self.named(text)

    def imported(self, path: str) -> None:
        """A module of the user's that is not frozen, as it has a computed name, is as good as data."""
        if unpatched.is_on or path.startswith(_STANDARD_LIBRARY):
            return
        if is_data(os.path.dirname(path), self._workdir):
            with suppress(OSError):
                found = os.stat(path)
                pipe.tell(["file", path, found.st_size, found.st_mtime_ns])

    def named(self, name: Any) -> None:
        """For a file that is opened where that cannot be seen."""
        if isinstance(name, str | os.PathLike) and "\0" not in (name := os.fsdecode(name)):
            if name not in self.known and name.rpartition("/")[0] not in self.settled:
                self.read(name)


def watch(workdir: str) -> Reads:
    """For the rest of this process's life. The trial's `open` calls `opened`."""
    reads = Reads(workdir)
    for name in ("listdir", "scandir"):
        replace_built_in(
            name, _after(getattr(os, name), lambda *a: reads.listed(a[0] if a else ".")), os
        )
    for name in ("rename", "replace"):
        replace_built_in(
            name, _after(getattr(os, name), lambda *a: reads.wrote(a[-1] if a else None)), os
        )
    replace_built_in("chdir", _after(os.chdir, lambda *_: reads.forget()), os)
    SourceFileLoader.get_code = _after(  # type: ignore[method-assign]
        SourceFileLoader.get_code, lambda loader, *_: reads.imported(os.path.abspath(loader.path))
    )
    for module, names in _READERS.items():
        after_import(module, functools.partial(_watch_readers, reads, names))
    return reads


def _after(real: Callable[..., Any], note: Callable[..., object]) -> Callable[..., Any]:
    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        note(*args)
        return result

    return call


def _watch_readers(reads: Reads, names: list[str], module: Any) -> None:
    def note(place: int, *args: Any) -> None:
        reads.named(args[place] if len(args) > place else None)

    for owner, _, name in (dotted.rpartition(".") for dotted in names):
        holder = getattr(module, owner, None) if owner else module
        if holder and (real := getattr(holder, name, None)):
            setattr(holder, name, _after(real, functools.partial(note, int(bool(owner)))))
