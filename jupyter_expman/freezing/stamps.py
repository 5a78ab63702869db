"""Stamps of the data files that a function names, which change when the data does."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..store import files

_READ_UP_TO_BYTES = 256 << 20  # in all. Past that a file's time stands for its contents.
_MAX_ENTRIES = 10_000  # of one folder


def stamps(workdir: str, texts: list[str]) -> dict[str, str]:
    """On the cluster: stamp each file or folder that one of these strings names."""
    found, budget = {}, _READ_UP_TO_BYTES

    def stamp(file: Path) -> str:
        nonlocal budget
        stat = file.stat()
        if not file.is_file() or stat.st_size > budget:
            return f"{stat.st_size} {stat.st_mtime_ns}"
        budget -= stat.st_size + (64 << 10)  # opening a file costs too
        return files.checksum(file)  # a notebook may write the same data again each time

    for text in sorted(texts):
        with suppress(OSError, ValueError):
            path = Path(os.path.normpath(os.path.join(workdir, os.path.expanduser(text))))
            is_system = path.parts[1:2] in (("dev",), ("proc",), ("sys",)) or len(path.parts) < 3
            if is_system or Path(workdir).is_relative_to(path) or "expman_runs" in path.parts:
                continue
            if path.is_file():
                found[str(path)] = stamp(path)
            elif path.is_dir():
                inside = (p for p in islice(path.rglob("*"), _MAX_ENTRIES) if p.is_file())
                listing = [
                    (str(p), stamp(p)) for p in sorted(inside) if p.suffix not in (".pyc", ".ipynb")
                ]
                found[str(path)] = hashlib.sha256(ascii(listing).encode()).hexdigest()
    return found
