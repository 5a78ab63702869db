"""Where a run's claims are, and what a launch and a cleanup do for them. It runs where the job folder is."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import files, shared_disk
from . import claims, file_versions
from .claims import Claim, Claims
from .job_folder import JobFolder

_SWEEP_S = 0.1  # of each cleanup
_FORGET_AFTER_S = 86_400.0  # this host may not see a newer file


def root_of(job_folder: Path) -> Path:
    """Return the claims in the store. Jobs that may not write there keep them beside their folders."""
    if store := JobFolder(job_folder).marker().get("store"):
        root = Path(store, claims.FOLDER)
        if os.access(root if os.path.exists(root) else store, os.W_OK):
            return root
    return job_folder.with_name(f"{claims.FOLDER}-{os.getuid()}")


def begun_at(root: Path) -> float:
    """Return a time before which no trial wrote a file. If none has so far, any time will do."""
    begun = root / claims.BEGUN
    return begun.stat().st_mtime if shared_disk.shows(begun) else float("inf")


def make_spares(job_folder: Path, run: str) -> None:
    """For a further launch, whose job folder may be new."""
    ending = Claims("", Claim("", run)).ending_of("exposed")
    for folder in _folders(root_of(job_folder)):
        for name in (name for name in files.names_in(folder) if name.endswith(ending)):
            left = claims.read(f"{folder}/{name.removesuffix(ending)}{claims.LEFT}")
            if left and left.run == run and not left.is_kept:
                if not os.path.exists(spare := claims.spare_of(str(job_folder), left.path)):
                    file_versions.copy(left.path, spare, left.stamp)


def sweep(job_folder: Path) -> None:
    """Forget files that are gone. Each call looks at some, so a large project does not wait for it."""
    due, folders = time.monotonic() + _SWEEP_S, list(_folders(root_of(job_folder)))
    for folder in random.Random().sample(folders, len(folders)):
        by_key: dict[str, list[Path]] = {}
        for name in files.names_in(folder):
            by_key.setdefault(name.partition(".")[0], []).append(folder / name)
        for key in random.Random().sample(list(by_key), len(by_key)):
            if time.monotonic() > due:
                return
            with suppress(FileNotFoundError):  # another cleanup is doing the same
                if folder / key not in by_key[key] and _is_stale(folder / key, by_key[key]):
                    for place in by_key[key]:
                        files.remove_tree(place)


def _is_stale(claim: Path, places: list[Path]) -> bool:
    if any(place.stat().st_mtime > time.time() - _FORGET_AFTER_S for place in places):
        return False
    left = claims.read(f"{claim}{claims.LEFT}")
    return left is not None and not os.path.lexists(left.path)


def _folders(root: Path) -> Iterator[Path]:
    return (root / name for name in shared_disk.listing(root) if name != claims.BEGUN)
