"""An attempt's printed output: its head and its tail, which a refresh copies, and the middle, which Download does."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

from .. import files
from ..log import logged
from ..model.units import format_size
from .layout import Layout

HEAD_BYTES = 1 << 20
TAIL_BYTES = 1 << 20
MIDDLE_BYTES = 254 << 20
_GAP = re.compile(rb"\n\[\.\.\. .{1,20} of output left out \.\.\.\]\n")
_TAIL_EVERY_S = 2.0
_MOST_WAITING_BYTES = 16 << 20


class LogWriter:
    """Creating the log claims the attempt: a second claim raises `FileExistsError`."""

    def __init__(self, folder: Layout, trial: int, attempt: int) -> None:
        try:
            os.mkdir(folder.in_trial(trial))
        except OSError:
            files.make_folder(folder.trial_dir(trial))
        path = folder.in_trial(trial, f"{attempt}.log")
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._tail_path = folder.in_trial(trial, f"{attempt}.tail")
        self._middle_path = folder.in_trial(trial, f"{attempt}.middle")
        self._room = HEAD_BYTES
        self._tail = bytearray()
        self._skipped = 0
        self._tail_due: float | None = None
        self.failure: OSError | None = None

    def write(self, data: bytes) -> None:
        # To a reader, a NUL means a hole that NFS has yet to fill.
        data = data.replace(b"\0", b" ")
        try:
            while data and self._room:
                count = os.write(self._fd, data[: self._room])
                self._room -= count
                data = data[count:]
        except OSError as error:
            self.failure = error
            return
        if data:
            self._tail += data
            self._tail_due = self._tail_due or time.monotonic() + _TAIL_EVERY_S
            self.flush(now=len(self._tail) > _MOST_WAITING_BYTES)

    def flush(self, *, now: bool = False) -> None:
        if self._tail_due and (now or time.monotonic() > self._tail_due):
            self._tail_due = None
            excess, start = self._tail[:-TAIL_BYTES], self._skipped
            del self._tail[:-TAIL_BYTES]
            self._skipped += len(excess)
            gap = f"\n[... {format_size(self._skipped)} of output left out ...]\n"
            try:
                files.write(
                    Path(self._tail_path), (gap.encode() if self._skipped else b"") + self._tail
                )
                if excess and start < MIDDLE_BYTES:
                    files.write_at(self._middle_path, start, bytes(excess[: MIDDLE_BYTES - start]))
            except OSError as error:
                self.failure = error

    def close(self) -> None:
        self.flush(now=True)
        try:
            os.close(self._fd)
        except OSError as error:
            self.failure = error


def read_log(folder: Layout, trial: int, attempt: int) -> str:
    """Return the two ends."""
    parts = (files.read(folder.attempt_file(trial, attempt, suffix)) for suffix in ("log", "tail"))
    return b"".join(parts).decode(errors="replace")


def read_whole_log(folder: Layout, kept: Layout, trial: int, attempt: int) -> str:
    """With its middle, if that has been downloaded."""
    if not (middle := files.read(kept.attempt_file(trial, attempt, "middle"))):
        return read_log(folder, trial, attempt)
    head, tail = (files.read(folder.attempt_file(trial, attempt, end)) for end in ("log", "tail"))
    limit = format_size(HEAD_BYTES + MIDDLE_BYTES + TAIL_BYTES)
    note = f"\n[... a log keeps {limit}, and more output is left out here ...]\n"
    gap = note.encode() if len(middle) >= MIDDLE_BYTES else b""
    return (head + middle + _GAP.sub(gap, tail, count=1)).decode(errors="replace")


def last_lines(path: Path, count: int = 12) -> str:
    with logged(f"read {path}", OSError):
        text = files.read(path, max(0, files.size_of(path) - 4000)).decode(errors="replace")
        return "\n".join(text.strip().splitlines()[-count:])
    return ""
