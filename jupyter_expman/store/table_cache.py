"""An ended run's table, kept so that a new process need not replay the journal to show it."""

from __future__ import annotations

import json
import zlib

from .. import files
from ..log import logged
from ..model.spec import Scalar
from . import rows, table
from .run_folder import RunFolder, Snapshot

_NAME = "table"
_VERSION = 1  # raise it with any change to what `table.values` makes of a journal
_MAX_CELLS = 5_000_000


def _head(stamp: str) -> bytes:
    return f"{_VERSION} {stamp}\n".encode()


def read(run: RunFolder) -> dict[str, list[Scalar]] | None:
    """Return the table, unless the run has changed since it was kept."""
    with logged(f"read the kept table of {run.id}", OSError):
        data = files.read(run.path / _NAME)
        if data and data.startswith(head := _head(run.stamp())):
            crc, _, text = data[len(head) :].partition(b"\n")
            if crc == b"%08x" % zlib.crc32(text):
                kept: dict[str, list[Scalar]] | None = json.loads(text)
                return kept
    return None


def keep(run: RunFolder, snapshot: Snapshot) -> None:
    """Save an ended run's table, unless the saved one is current."""
    path, head = run.path / _NAME, _head(snapshot.stamp)
    with logged(f"keep the table of {run.id}", OSError):
        if not snapshot.state.live and files.read(path, 0, len(head)) != head and run.exists:
            text = json.dumps(_worth_keeping(run, snapshot), separators=(",", ":")).encode()
            files.write(path, b"%s%08x\n%s" % (head, zlib.crc32(text), text))


def _worth_keeping(run: RunFolder, snapshot: Snapshot) -> dict[str, list[Scalar]] | None:
    # A repaired journal can be as long as before, and an attempt with no end shows its own file.
    if snapshot.damaged or any(t.current and not t.current.end for t in snapshot.state.trials):
        return None
    known = rows.rows(run, snapshot)
    names = {name for r in known for name in (*r.logged, *r.returned, *r.info)}
    return table.values(snapshot.spec, known) if len(names) * len(known) <= _MAX_CELLS else None
