"""A trial's checkpoint file: a pickle followed by its checksum."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..freezing import pickling, results
from ..store import files

_CHECKSUM_BYTES = 64


def write(path: Path, contents: dict[str, Any]) -> None:
    with files.replacing(path) as file:
        results.dump_checkpoint({"format": files.FORMAT, **contents}, file)
        file.write(files.sha256_of(file).encode())


def read(path: Path) -> dict[str, Any] | None:
    """Return the last checkpoint, or None. A damaged one raises `DamagedError`."""
    if path.name not in files.names_in(path.parent):  # a listing is fresher than a look-up on NFS
        return None
    with path.open("rb") as file:
        size = max(0, file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES)
        if files.sha256_of(file, size).encode() != file.read():
            raise files.DamagedError(f"{path.name} does not match its checksum")
    contents: dict[str, Any] = pickling.load(path, to_cpu=False)
    return contents
