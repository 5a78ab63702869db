"""Copies what a trial saved into the folders of one that continues it. The parent's files are only read."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .. import files
from ..files import Entry
from ..model.spec import Parent
from .layout import Layout

_ROUNDED_NS = 2e9  # some disks round the time of a copy
_LINK_BYTES = 4096  # a link counts with the length of its text, which a download shortens


def places_of(home: Layout, parent: Parent) -> list[Path]:
    """Return where a parent's checkpoints and files are."""
    own = home.own_places(parent.trial, parent.folder, parent.restarts)
    return [*home.checkpoint_places(parent.trial, parent.restarts), *own]


def add_up_to(found: list[Entry], files_bytes: int) -> bool:
    """Tell whether these are all the files that a trial left, by their size."""
    return sum(entry.size + _LINK_BYTES * bool(entry.link) for entry in found) >= files_bytes


def is_whole(home: Layout, parent: Parent, checkpoint: int, files_bytes: int) -> bool:
    """Tell whether a folder has the checkpoint of this stamp, and files of this size."""
    found = files.entries(home.own_places(parent.trial, parent.folder, parent.restarts))
    stamp = home.checkpoint_stamp(parent.trial, parent.restarts)
    return add_up_to(found, files_bytes) and abs(stamp - checkpoint) < _ROUNDED_NS


def clear(home: Layout, trial: int, restarts: int) -> None:
    for place in (*home.checkpoint_places(trial, restarts), *home.own_places(trial, restarts)):
        files.remove_tree(place)


def copy(theirs: Layout, parent: Parent, home: Layout, trial: int, restarts: int) -> None:
    """The copies keep their times, by which a curve is matched with its checkpoint."""
    beside = home.files_dir(trial, restarts).parent
    sources = places_of(theirs, parent)
    targets = home.checkpoint_places(trial, restarts)
    targets += [beside / place.name for place in sources[len(targets) :]]
    twins = dict(zip(sources, targets, strict=True))
    for source, target in twins.items():
        for folder, _, _ in os.walk(source) if not source.is_symlink() else ():
            files.make_folder(target / Path(folder).relative_to(source))
        for entry in files.entries([source]):
            files.make_folder((place := target / entry.path.relative_to(source)).parent)
            place.unlink(missing_ok=True)
            if entry.link:
                place.symlink_to(_link_text(entry, place, twins))
            else:
                files.afresh(shutil.copy2, entry.path, place)


def _link_text(entry: Entry, place: Path, twins: dict[Path, Path]) -> str:
    """A write through a link must not reach the parent's file."""
    named = Path(os.path.normpath(entry.path.parent / entry.link))
    for source, target in twins.items():
        for top in (source, source.resolve()):
            if named.is_relative_to(top):
                return os.path.relpath(target / named.relative_to(top), place.parent)
    return str(named)
