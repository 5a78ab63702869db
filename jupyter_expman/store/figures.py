"""A trial's figures: one file for each name, in a folder for each attempt."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from .. import files
from .layout import Layout

_MAX_NAME_BYTES = 200


def write(folder: Layout, trial: int, attempt: int, name: str, suffix: str, data: bytes) -> None:
    stem = quote(name, safe=" ").replace(".", "%2E") if isinstance(name, str) else ""
    if not 0 < len(stem) <= _MAX_NAME_BYTES:
        raise ValueError(
            "trial.figure takes a short name first, as in trial.figure('samples', fig)."
        )
    files.write(folder.attempt_file(trial, attempt, "figures") / f"{stem}.{suffix}", data)


def latest(folder: Layout, trial: int, attempts: Iterable[int]) -> dict[str, Path]:
    """Return the last figure of each name."""
    found = {}
    for attempt in attempts:
        entries = files.entries([folder.attempt_file(trial, attempt, "figures")])
        for entry in sorted(entries, key=lambda entry: entry.mtime_ns):
            if not entry.link:
                found[unquote(entry.path.stem)] = entry.path
    return dict(sorted(found.items()))
