"""Stamps of the data files that a function names, which change when the data does."""

from __future__ import annotations

import errno
import glob
import hashlib
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from .. import files
from ..log import logged, logger
from ..store.layout import STORE_NAME

_READ_UP_TO_BYTES = 256 << 20  # in all. Past that a file's time stands for its contents.
_MAX_ENTRIES = 10_000  # of one folder
_MAX_LISTED = 200  # a larger folder gets one stamp


def stamps(workdir: str, texts: list[str]) -> dict[str, str]:
    """On the cluster: stamp the files that these strings name, match or hold."""
    found: dict[str, str] = {}
    budget = _READ_UP_TO_BYTES

    def stamp(file: Path) -> str:
        nonlocal budget
        stat = file.stat()
        if stat.st_size <= budget:
            budget -= stat.st_size + (64 << 10)  # opening a file costs too
            with logged(f"read {file}, so its time stands for its contents", OSError):
                return files.checksum(file)[:20]  # a notebook may write the same data each time
        return f"{stat.st_size} {stat.st_mtime_ns}"

    for text in sorted(texts):
        try:
            path = Path(os.path.normpath(os.path.join(workdir, os.path.expanduser(text))))
            is_system = path.parts[1:2] in (("dev",), ("proc",), ("sys",)) or len(path.parts) < 3
            if is_system or Path(workdir).is_relative_to(path):
                continue
            matches = (p for p in islice(_matches(path, text), _MAX_ENTRIES) if _is_data(p))
            listing = {str(file): stamp(file) for file in sorted(matches)}
        except (OSError, ValueError) as error:
            # Most strings are no paths at all.
            if isinstance(error, OSError) and error.errno != errno.ENAMETOOLONG:
                logger.warning(
                    "Could not read the state of %s, so a change in it will not be noticed. %s",
                    text,
                    error,
                )
            continue
        if len(listing) > _MAX_LISTED:
            listing = {str(path): hashlib.sha256(ascii(listing).encode()).hexdigest()}
        found |= listing
    return found


def _matches(path: Path, text: str) -> Iterator[Path]:
    if path.is_dir():
        return path.rglob("*")
    # A bare * is too many things to be taken for a pattern.
    if "*" in text and text.strip("*./") and len(text.split()) == 1:
        fixed = next(parent for parent in path.parents if "*" not in str(parent))
        return map(
            Path, glob.iglob(f"{glob.escape(str(fixed))}/{path.relative_to(fixed)}", recursive=True)
        )
    return iter([path])


def _is_data(path: Path) -> bool:
    return path.is_file() and path.suffix not in (".pyc", ".ipynb") and STORE_NAME not in path.parts
