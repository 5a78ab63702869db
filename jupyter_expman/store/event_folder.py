"""Where an experiment's TensorBoard event files lie."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

EVENTS = "events.out.tfevents.0.expman"
WRITTEN = "written.json"


def path(store: Path, experiment: str, output_path: str) -> Path:
    if output_path:
        return store.parent / output_path / "tensorboard" / experiment
    return store / experiment / "tensorboard"


def remove(folder: Path, run: int | None = None, keep: Collection[Path] = ()) -> None:
    """Remove our own files, of one run or of all, and the folders that are empty without them."""
    for place in {file.parent for file in folder.glob(f"{run or '*'}/*/{EVENTS}")}.difference(keep):
        for name in (EVENTS, WRITTEN):
            (place / name).unlink(missing_ok=True)
        with suppress(OSError):
            place.rmdir()
            place.parent.rmdir()
