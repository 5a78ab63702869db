"""Copies a run's folder from a project at the far end of a transport, and changes nothing there."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import files
from ..files import Entry
from ..log import logged
from . import copying, origin
from .layout import Layout, is_downloaded

RECORD = "mirrored.json"  # the size and time that each file had over there, when it was copied
_BATCH_BYTES = 4 << 20
_BATCH_FILES = 2000
_NOT_COPIED = ("run.json", "refreshed.json", "table", "downloaded", RECORD, origin.FILE)
_GROWS = re.compile(r".*(\.metrics|\.log|/events)")


def listing(folder: Path) -> list[Entry]:
    """Over there: describe the files that a refresh brings, the journal's last.

    Then whoever sees an attempt end also finds all that it logged.
    """
    names = sorted(set(files.names_in(folder)) - {*_NOT_COPIED, "trials", "journal"})
    # The journal is looked at first, so that it is no further on than the other files.
    journal = files.entries([folder / "journal"])
    attempts = [
        trial / name
        for trial in map(Layout(folder).trial_dir, files.numbers_in(folder / "trials"))
        for name in files.names_in(trial)
        if not is_downloaded(name)
    ]
    found = [*files.entries([*attempts, *(folder / name for name in names)]), *journal]
    return [entry for entry in found if not entry.link and os.access(entry.path, os.R_OK)]


def _tails(wanted: list[tuple[Entry, int, str]]) -> list[bytes | None]:
    """Over there: read each file from a place on, or give None if it began differently."""

    def tail(entry: Entry, start: int, sha256: str) -> bytes | None:
        with suppress(FileNotFoundError):
            if not start or files.checksum(entry.path, start) == sha256:
                grows = _GROWS.fullmatch(entry.path.as_posix())
                return files.read(entry.path, start, entry.size - start if grows else -1)
        return None

    return [tail(*one) for one in wanted]


def mirror(far: Layout, here: Layout, entries: list[Entry]) -> None:
    """Copy those that have changed, many to a round trip. Of a file that grew, only the end comes."""
    record: dict[str, list[int]] = {}
    with logged(f"tell what was copied into {here}", files.DamagedError):
        record = (files.read_json(here.path / RECORD) or {}).get("files", {})
    names = {entry: entry.path.relative_to(far.path).as_posix() for entry in entries}

    def is_due(entry: Entry) -> bool:
        name, path = names[entry], here.path / names[entry]
        # A note or an objective that was changed here stays, until it changes there.
        is_whole = name.startswith(("notes/", "changes/")) or (
            path.exists() and files.size_of(path) == entry.size
        )
        return record.get(name) != [entry.size, entry.mtime_ns] or not is_whole

    def start_of(entry: Entry) -> int:
        size = files.size_of(here.path / names[entry])
        return size if size < entry.size and _GROWS.fullmatch(names[entry]) else 0

    due = [(entry, start_of(entry)) for entry in entries if is_due(entry)]
    for batch in _batches(due):
        tails: list[bytes | None] = [None]
        if batch[0][0].size - batch[0][1] <= _BATCH_BYTES:
            tails = far.call(
                _tails,
                [
                    (e, at, files.checksum(here.path / names[e], at) if at else "")
                    for e, at in batch
                ],
            )
        for (entry, start), data in zip(batch, tails, strict=True):
            _keep(entry, far, here, start, data)
    if due:
        stamps = {names[entry]: [entry.size, entry.mtime_ns] for entry in entries}
        files.write_json(here.path / RECORD, {"files": stamps})


def _batches(due: list[tuple[Entry, int]]) -> Iterator[list[tuple[Entry, int]]]:
    """A large file is a batch to itself."""
    batch: list[tuple[Entry, int]] = []
    total = 0
    for entry, start in due:
        if batch and (total + entry.size - start > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            yield batch
            batch, total = [], 0
        batch.append((entry, start))
        total += entry.size - start
    yield from filter(None, [batch])


def _keep(entry: Entry, far: Layout, here: Layout, start: int, data: bytes | None) -> None:
    path = far.twin(entry.path, here)
    if data is None:
        with suppress(FileNotFoundError):  # it has gone since it was listed
            copying.copy(entry, far, here)
        return
    files.write_at(path, start, data) if start else files.write(path, data, mode=entry.mode)
    with suppress(OSError):
        os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns))
