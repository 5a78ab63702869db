"""A trial's checkpoint file, which is a pickle followed by its checksum, and how often to write one."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..freezing import pickling, result_pickles
from ..log import logged

_CHECKSUM_BYTES = 64
_RANK_LEAD = 3


def write(path: Path, contents: dict[str, Any]) -> None:
    with files.replacing(path) as file:
        result_pickles.dump_checkpoint({"format": files.FORMAT, **contents}, file)
        file.write(files.sha256_of(file).encode())


def write_rank(path: Path, serial: int, random: dict[str, Any]) -> None:
    """Keep a rank's random states. It may be a few checkpoints ahead of rank 0, whose count decides."""
    kept = {n: states for n, states in read_rank(path).items() if serial - _RANK_LEAD <= n < serial}
    write(path, {"states": {**kept, serial: random}})


def read_rank(path: Path) -> dict[int, Any]:
    with logged("restore this rank's random states", files.DamagedError):
        return dict((read(path) or {}).get("states", {}))
    return {}


def read(path: Path) -> dict[str, Any] | None:
    """Return the last checkpoint, or None. A damaged one raises `DamagedError`."""
    if not shared_disk.shows(path):
        return None

    def check() -> None:
        with path.open("rb") as file:
            size = max(0, file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES)
            if files.sha256_of(file, size).encode() != file.read():
                raise files.DamagedError(f"{path.name} does not match its checksum")

    shared_disk.patiently(path, check)
    contents: dict[str, Any] = pickling.load(path, to_cpu=False)
    if contents["format"] > files.FORMAT:
        raise files.NewerFormatError.of_version(path, contents["format"])
    return contents


class Pace:
    """Decides when a checkpoint is worth its time."""

    def __init__(self, now: float, *, share: float = 0.01, within_epoch_s: float = 60) -> None:
        """Checkpoints get this `share` of the time. Inside an epoch they are at least so far apart."""
        self._share, self._within_epoch_s = share, within_epoch_s
        self._last, self._cost_s = now, 0.0

    def is_due(self, now: float, *, within_epoch: bool) -> bool:
        least_s = self._within_epoch_s if within_epoch else 0
        return now - self._last >= max(least_s, self._cost_s / self._share)

    def took(self, start: float, end: float) -> None:
        self._last, self._cost_s = end, end - start
