"""One version of a file that trials write: its stamp, and its copy."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from .. import files

OF_A_JOB = "claims"  # in a job folder: what only that run's workers need
SPARES = f"{OF_A_JOB}/spare"
# It does nothing to a read, and tells the worker that the trial does not use the file's contents.
ONLY_A_LOOK = getattr(os, "O_SYNC", 0)


def look_at(path: str) -> BinaryIO:
    return open(os.open(path, os.O_RDONLY | ONLY_A_LOOK), "rb")


def stamp_of(path: str) -> list[int] | None:
    """Opening a file makes NFS ask its server."""
    if os.path.isfile(path):
        with suppress(FileNotFoundError), look_at(path) as file:
            return [(found := os.fstat(file.fileno())).st_size, found.st_mtime_ns]
    return None


def copy(source: str, target: str, stamp: list[int] | None = None) -> None:
    """The copy appears whole, with its original's mode and time. With a stamp, only that version is copied."""
    if not (before := stamp_of(source)) or stamp not in (None, before):
        return
    files.make_folder(folder := Path(target).parent)
    temporary = files.temporary_in(folder)
    try:
        temporary.touch(0o600)
        with look_at(source) as original, open(temporary, "wb") as new:
            shutil.copyfileobj(original, new, files.BLOCK_BYTES)
        shutil.copystat(source, temporary)
        if not stamp or stamp_of(source) == stamp:
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
