"""The files that a trial saves by itself, any of which may be its checkpoint."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from .. import files, shared_disk
from ..files import Entry
from .layout import CONFIG_DIR, Layout

_ONLY_A_RECORD = re.compile(rf"tfevents[^/]*$|\.(log|ipynb)$|/\.hydra/|/{CONFIG_DIR}/[^/]*$")


def saved_by(home: Layout, trial: int, restarts: int, outside: Iterable[str]) -> list[Entry]:
    """Return them, the oldest first. `outside` names those that are not in its own folders."""
    places = [
        *home.own_places(trial, restarts),
        home.checkpoint_dir(trial, restarts),
        *map(Path, outside),
    ]
    found = files.entries(filter(shared_disk.shows, places))
    kept = (e for e in found if e.size and not e.link and not _ONLY_A_RECORD.search(str(e.path)))
    return sorted(kept, key=lambda entry: entry.mtime_ns)
