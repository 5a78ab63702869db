"""Moves a trial's files and checkpoints out of reach of an attempt that was given up.

On a node that is cut off, such an attempt may go on for hours, and nothing can stop its writes.
So it keeps its paths, and the next attempt works on a copy, in a new home.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from .. import files, shared_disk
from . import copying
from .layout import INDEX, Layout, is_own

_MOST_TRIES = 5


def move(folder: Layout, trial: int, at_least: int) -> int:
    """Return the number of the trial's home, after moving it there if it was in a lower one."""
    if (present := folder.homes().get(trial, 0)) >= at_least:
        return present
    old, new = folder.home(present), folder.home(at_least)
    staged = Layout(files.temporary_in(folder.path))
    try:
        files.make_folder(staged.trial_dir(trial))
        for name in shared_disk.listing(old.trial_dir(trial)):
            if is_own(name) or not name[0].isdigit():
                _copy_whole(old.trial_dir(trial) / name, old, staged)
        files.make_folder(new.trial_dir(trial).parent)
        files.claim(staged.trial_dir(trial), new.trial_dir(trial))  # or another rank has
    finally:
        files.remove_tree(staged.path)
    return at_least


def _copy_whole(place: Path, old: Layout, new: Layout) -> None:
    """When several ranks save a checkpoint meanwhile, the parts of the one before are deleted."""
    for _ in range(_MOST_TRIES):
        before = shared_disk.read(place / INDEX) if place.suffix == ".ranks" else b""
        _copy(place, old, new)
        if not before or before == files.read(old.twin(place / INDEX, new)) == files.read(
            place / INDEX
        ):
            return


def _copy(place: Path, old: Layout, new: Layout) -> None:
    """The old attempt may be writing. What is copied is as a kill at that moment would leave it."""
    for below, _, _ in os.walk(place):
        files.make_folder(old.twin(Path(below), new))
    for entry in files.entries([place]):
        with suppress(FileNotFoundError):
            if entry.link:
                copying.copy(entry, old, new)
            else:
                # One open file is read, so a checkpoint is not mixed with one that replaces it.
                files.afresh(shutil.copy2, entry.path, old.twin(entry.path, new))
