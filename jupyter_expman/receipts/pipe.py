"""The pipe by which every process of an attempt tells its worker what it got.

Each fact is a line of JSON: a list that begins with the fact's kind.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

VARIABLE = "EXPMAN_RECEIPT"
_ATOMIC_BYTES = 4096  # a write up to this size is not mixed with another process's
_ROOM_BYTES = 1 << 20


def tell(*facts: Sequence[Any]) -> None:
    """Outside a run, or on another node than the worker, nobody listens."""
    path, _, inode = os.environ.get(VARIABLE, "").partition(" ")
    # A descriptor that was kept could have been closed, and be one of the user's files by now.
    with suppress(OSError):
        if path and facts and str(os.stat(path).st_ino) == inode:
            end = os.open(path, os.O_WRONLY)
            try:
                for batch in _batches(facts):
                    os.write(end, batch)
            finally:
                os.close(end)


def _batches(facts: Sequence[Sequence[Any]]) -> Iterator[bytes]:
    batch = b""
    for line in (json.dumps(fact).encode() + b"\n" for fact in facts):
        if batch and len(batch) + len(line) > _ATOMIC_BYTES:
            yield batch
            batch = b""
        batch += line
    yield batch


class Listener:
    def __init__(self) -> None:
        self._ends, self._rest = os.pipe(), b""
        os.set_blocking(self._ends[0], False)
        own = f"/proc/{os.getpid()}/fd" if sys.platform == "linux" else "/dev/fd"
        self.address = f"{own}/{self._ends[1]} {os.fstat(self._ends[1]).st_ino}"
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # a smaller pipe only makes its writers wait
                fcntl.fcntl(self._ends[0], fcntl.F_SETPIPE_SZ, _ROOM_BYTES)

    def fileno(self) -> int:
        return self._ends[0]

    def facts(self) -> Iterator[list[Any]]:
        """Yield those that have come since the last call."""
        with suppress(BlockingIOError):
            *lines, self._rest = (self._rest + os.read(self._ends[0], _ROOM_BYTES)).split(b"\n")
            for line in lines:
                with suppress(ValueError):  # two very long lines were mixed
                    yield json.loads(line)

    def close(self) -> None:
        for end in self._ends:
            os.close(end)
