"""A trial's own rows of the logs that it writes at fixed paths.

Other trials may append to such a file, or write it again later. So what the trial writes to it also
goes to a mirror, from which its worker reads the curves. The mirrors are removed when the attempt ends.
"""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import files
from ...freezing.restore.patching import unpatched
from ...log import logged
from ...metrics import log_files
from ..own_files.view import View
from .deciding import decide

if TYPE_CHECKING:  # each Python of a trial imports this module as it starts
    from ...store.layout import Layout

_JUDGED_AT_BYTES = 1 << 16

_quota = log_files.Quota()
_mirrored: dict[str, bool] = {}  # by path; False once it is given up


def folder_of(folder: Layout, trial: int, attempt: int) -> str:
    return folder.in_trial(trial, f"{files.TEMPORARY_PREFIX}logs-{attempt}")


def mirrored(opened: Any, file: Any, mode: str) -> Any:
    """Take a file that has just been opened for writing, and return it."""
    if "r" not in mode and _is_named_as_log(file):
        buffered = getattr(opened, "buffer", opened)
        if isinstance(raw := getattr(buffered, "raw", None), io.FileIO):
            decide(lambda view: _attach(view, raw, file, appends="a" in mode))
    return opened


def renamed(source: Any, target: Any) -> None:
    """A mirror goes with its file. A file that has none is read where it is, once the attempt has ended."""

    def move(view: View) -> None:
        if (path := view.path(target)) and (new := _place_of(view, path)):
            new.unlink(missing_ok=True)
            if (path := view.path(source)) and (old := _place_of(view, path)) and old.exists():
                files.make_folder(new.parent)
                old.rename(new)

    if _mirrored and _is_named_as_log(target):
        decide(move)


def _is_named_as_log(file: Any) -> bool:
    return log_files.may_be_a_log(os.path.basename(os.fsdecode(file)))


def _place_of(view: View, path: str) -> Path | None:
    return Path(view.paths.copy_of(path, view.paths.mirrors)) if view.paths.mirrors else None


def _attach(view: View, raw: io.FileIO, file: Any, *, appends: bool) -> None:
    if not ((path := view.path(file)) and (place := _place_of(view, path))):
        return
    if not appends and view.paths.is_shared(path):  # it may be writing back what others wrote
        return
    if path not in _mirrored and _quota.admits(path):
        _mirrored[path] = True
    if _mirrored.get(path):
        mirror = _Mirror(raw, path, place, appends=appends)
        # The buffer looks these up by name, so the user's file keeps its type and its speed.
        vars(raw).update(write=mirror.write, truncate=mirror.truncate)


class _Mirror:
    """It does not refer to the file, which would then stay open after its last use."""

    _own = -1

    def __init__(self, raw: io.FileIO, path: str, place: Path, *, appends: bool) -> None:
        self._fd, self._path, self._place, self._appends = raw.fileno(), path, place, appends
        self._written = Path(os.path.abspath(os.fsdecode(raw.name)))
        files.make_folder(place.parent)
        flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if appends else os.O_TRUNC)
        self._own = os.open(place, flags, os.fstat(self._fd).st_mode & 0o666 | 0o600)
        self._size = os.fstat(self._own).st_size

    def __del__(self, close: Any = os.close) -> None:  # which may be gone as Python exits
        if self._own >= 0:
            close(self._own)

    def write(self, data: Any) -> int:
        at = self._size if self._appends else os.lseek(self._fd, 0, os.SEEK_CUR)
        count = os.write(self._fd, data)
        if _mirrored[self._path]:
            was_on, unpatched.is_on, goes_on = unpatched.is_on, True, False
            try:
                with logged(f"keep the trial's own rows of {self._path}", OSError):
                    goes_on = self._copy(bytes(data[:count]), at)
            finally:
                unpatched.is_on = was_on
            if not goes_on:  # a part of a log must not pass for the whole
                _mirrored[self._path] = False
                with logged(f"empty {self._place}", OSError):
                    os.ftruncate(self._own, 0)
        return count

    def _copy(self, data: bytes, at: int) -> bool:
        """Return whether to go on."""
        if self._appends and not os.fstat(self._own).st_size:  # another trial may have begun it
            data = log_files.header_of(self._written) + data
        before, self._size = self._size, max(self._size, at + len(data))
        if os.pwrite(self._own, data, at) < len(data):
            return False
        return not before < _JUDGED_AT_BYTES <= self._size or log_files.begins_a_log(self._place)

    def truncate(self, size: int | None = None) -> int:
        size = os.lseek(self._fd, 0, os.SEEK_CUR) if size is None else size
        os.ftruncate(self._fd, size)
        with logged(f"shorten {self._place}", OSError):
            self._size = min(size, self._size) * (not self._appends)
            os.ftruncate(self._own, self._size)
        return size
