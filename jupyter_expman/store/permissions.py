"""Keeps copies and folders as closed as what they hold."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from .. import files


def mode_for_copy(original: Path, copy: Path) -> int:
    """A folder that is above the original, and not above the copy, may be what keeps it private."""
    real = Path(os.path.realpath(original))
    mode = files.as_closed_as(real.stat().st_mode)
    for folder in set(real.parents) - set(Path(os.path.realpath(copy)).parents):
        mode &= _admitted_by(folder)
    return mode


def _admitted_by(folder: Path) -> int:
    return files.as_closed_as((folder.stat().st_mode & 0o111) << 2)


def is_closed(mode: int, beside: Path) -> bool:
    """Tell whether a file was made private on purpose: a usual one, `beside` it, is more open."""
    return not mode & 0o044 and bool(beside.stat().st_mode & 0o044)


def admitted_to(folder: Path) -> int:
    """Return the mode of a file that just those can read who can reach this folder."""
    mode, real = files.OPEN, Path(os.path.realpath(folder))
    for above in (real, *real.parents):
        mode &= _admitted_by(above)
    return mode


def close(folder: Path, mode: int = files.PRIVATE) -> None:
    """Keep out of a folder those who cannot read a file of this mode."""
    shut = 0o070 * (not mode & 0o040) | 0o007 * (not mode & 0o004)
    if (present := stat.S_IMODE(folder.stat().st_mode)) & shut:
        folder.chmod(present & ~shut)
