"""The writing end of a journal: one driver's generation."""

from __future__ import annotations

import os
import time

from ..log import logged
from ..model import events as ev
from . import records
from .layout import Layout

RESERVE_BYTES = 256 * 1024
_SYNC_EVERY_S = 1.0


class Journal:
    """Appends to the generation that its job has claimed."""

    def __init__(self, folder: Layout, chapter: int, generation: int) -> None:
        self._folder, self._chapter, self.generation = folder, chapter, generation
        path = folder.segment(chapter, generation)
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        self._durable = 0  # bytes of the file
        self._held = bytearray()  # what follows them
        self._written = 0  # bytes of that
        self._synced_at = 0.0
        # Given up on a full disk, to make room for the record that says so.
        self._reserve = folder.launch_dir(chapter) / "reserve"
        with logged("reserve space to report a full disk", OSError):
            self._reserve.write_bytes(os.urandom(RESERVE_BYTES))

    @property
    def superseded(self) -> bool:
        """Whether a later driver, or a user's later act, has taken the run over."""
        latest = max(self._folder.generations(self._chapter), default=0)
        return latest > self.generation or self._folder.has_chapter_after(self._chapter)

    def append(self, event: ev.Event) -> None:
        """Hold an event until the next `flush`."""
        self._held += records.encode([event])

    def flush(self, *, sync: bool = False) -> None:
        """Write what is held. After an `OSError` nothing is lost, and it can be called again."""
        while self._written < len(self._held):
            self._written += os.pwrite(
                self._fd, self._held[self._written :], self._durable + self._written
            )
        if self._held and (sync or time.monotonic() - self._synced_at > _SYNC_EVERY_S):
            # Other NFS clients see nothing of an open file until it is flushed. A full quota shows
            # only then, and the bytes are dropped: so they are held, to be written again.
            self._written = 0
            os.fsync(self._fd)
            self._durable += len(self._held)
            self._held, self._synced_at = bytearray(), time.monotonic()

    def give_up_reserve(self) -> None:
        with logged("free the reserved space", OSError):
            self._reserve.unlink(missing_ok=True)
