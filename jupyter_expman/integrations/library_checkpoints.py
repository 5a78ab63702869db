"""A folder of a library's checkpoints, in which only those that were written to the end count."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any

from .. import files
from ..trial import checkpoints, random_states

FINISHED = "finished"
_SEAL = "expman.json"
_NUMBERED = re.compile(r"checkpoint-(\d+)")


def seal(checkpoint: Path, **facts: Any) -> None:
    """Vouch for a checkpoint that every rank has written.

    With `extra=True` the next one replaces it, and with `resumable=False` no attempt starts from it.
    """
    sizes = {}
    for entry in files.entries([checkpoint]):
        if entry.path.name != _SEAL and not entry.link:
            with entry.path.open("rb") as file:
                os.fsync(file.fileno())
            sizes[entry.path.relative_to(checkpoint).as_posix()] = entry.size
    files.write_json(checkpoint / _SEAL, {"sizes": sizes, **facts}, durable=True)


def facts_of(checkpoint: Path) -> dict[str, Any] | None:
    """Return what a whole checkpoint was sealed with, or None for any other."""
    try:
        facts = files.read_json(checkpoint / _SEAL)
    except files.DamagedError:
        return None
    sizes = facts["sizes"].items() if facts else ()
    return facts if all(files.size_of(checkpoint / name) == size for name, size in sizes) else None


def save_random(checkpoint: Path, rank: int) -> None:
    checkpoints.write(checkpoint / f"random-{rank}.pkl", {"random": random_states.take()})


def restore_random(checkpoint: Path, rank: int) -> None:
    if saved := checkpoints.read(checkpoint / f"random-{rank}.pkl"):
        random_states.put_back(saved["random"])


def numbered(folder: Path) -> dict[int, Path]:
    """Return the checkpoints, whole or not, oldest first."""
    matches = filter(None, map(_NUMBERED.fullmatch, files.names_in(folder)))
    return dict(sorted((int(match[1]), folder / match[0]) for match in matches))


def latest(folder: Path) -> Path | None:
    """Return the checkpoint to go on from."""
    for checkpoint in [folder / FINISHED, *reversed(numbered(folder).values())]:
        if (facts := facts_of(checkpoint)) and facts.get("resumable", True):
            return checkpoint
    return None


def reopen(checkpoint_dir: Path) -> None:
    """In a copy for a continued trial: turn each finished loop into one that has further to go."""
    for folder in checkpoint_dir.glob("training-*"):
        final = folder / FINISHED
        if (facts := facts_of(final)) and "output" not in facts:  # or it has only the weights
            final.rename(folder / f"checkpoint-{max(numbered(folder), default=0) + 1}")
        elif facts:
            files.remove_tree(final)
        for checkpoint in numbered(folder).values():
            if (facts := facts_of(checkpoint)) and facts.get("is_last"):
                seal(checkpoint, extra=facts.get("extra"))


def delete_old(folder: Path, limit: int | None = None, best: Path | None = None) -> None:
    """Keep the latest and the best checkpoint, and up to `limit` in all that are whole and not extra."""
    needed, planned = {latest(folder), best}, []
    found = [*numbered(folder).values()]
    for checkpoint in found:
        if (facts := facts_of(checkpoint)) and not facts.get("extra"):
            planned.append(checkpoint)
        if facts and facts.get("is_last"):  # for a trial that continues this one
            needed.add(checkpoint)
    planned.sort(key=lambda checkpoint: checkpoint == best)
    needed.update(planned[-limit:] if limit and limit > 0 else planned)
    for checkpoint in {*found, folder / FINISHED} - needed:
        shutil.rmtree(checkpoint, ignore_errors=True)
