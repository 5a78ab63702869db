"""Deletes what thinned trials saved. Their curves, logs and figures stay."""

from __future__ import annotations

from collections.abc import Mapping

from .. import files, shared_disk
from .layout import MOVED, RESTART, Layout


def remove(folder: Layout, trials: Mapping[int, tuple[int, int]]) -> int:
    """Each trial comes with its last attempt and its restarts. Return the bytes that were deleted.

    Nothing that a later restart writes is touched.
    """
    moved = files.numbers_in(folder.path / MOVED) if shared_disk.shows(folder.path / MOVED) else []
    homes = [
        (home, set(shared_disk.listing(home.trials_dir))) for home in map(folder.home, [0, *moved])
    ]
    size = 0
    for number, (attempt, restarts) in trials.items():
        for home in (home for home, has in homes if str(number) in has):
            ours = {home.attempt_file(number, n, "output").name for n in range(1, attempt + 1)}
            ours |= {place.name for place in home.own_places(number, 0)}
            for life in range(restarts + 1):
                ours |= {place.name for place in home.checkpoint_places(number, life)}
                ours.add(f"{RESTART}{life}")
            for name in ours.intersection(shared_disk.listing(top := home.trial_dir(number))):
                size += files.total_size(top / name)
                files.remove_tree(top / name)
    return size
