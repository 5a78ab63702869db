"""The open files through which a trial reads a text that trials add to, and writes it back."""

from __future__ import annotations

import errno
import io
import os
import shutil
import weakref
from collections.abc import Callable
from typing import Any

from .deciding import decide

_drafts: weakref.WeakSet[Any] = weakref.WeakSet()


class _Draft(io.FileIO):
    path = ""

    def close(self) -> None:
        was_open = not self.closed
        super().close()
        if was_open:
            decide(lambda view: view.hand_in(self.path))


def _despite_replacement(read: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: _Steady, *args: Any) -> Any:
        position = self.tell()
        try:
            return read(self, *args)
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        import tempfile  # which each Python of a trial would pay for as it starts

        with tempfile.TemporaryFile() as kept:
            kept.write(self.data)
            kept.flush()
            os.dup2(kept.fileno(), self.fileno(), inheritable=False)
        self.seek(position)
        return read(self, *args)

    return method


class _Steady(io.FileIO):
    """NFS takes a file from its readers when another host replaces it. This reader keeps its version."""

    data = b""
    read = _despite_replacement(io.FileIO.read)
    readall = _despite_replacement(io.FileIO.readall)
    readinto = _despite_replacement(io.FileIO.readinto)


def _layered(
    raw: io.FileIO,
    mode: str,
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_: Any,
    **__: Any,
) -> Any:
    """Return what `open` would make of the raw file."""
    if "b" in mode and not buffering:
        return raw
    one_way = io.BufferedWriter if raw.writable() else io.BufferedReader
    buffer = (io.BufferedRandom if "+" in mode else one_way)(raw)
    if "b" in mode:
        return buffer
    text = io.TextIOWrapper(buffer, encoding, errors, newline, line_buffering=buffering == 1)
    text.mode = mode  # type: ignore[misc]
    return text


def open_draft(path: str, draft: str, mode: str, *args: Any, **kwargs: Any) -> Any:
    raw = _Draft(draft, mode.replace("t", ""))
    raw.path = path
    decide(lambda _: shutil.copymode(path, draft))
    _drafts.add(opened := _layered(raw, mode, *args, **kwargs))
    return opened


def close_drafts() -> None:
    """Python would close them too late, as it takes its modules apart."""
    for draft in list(_drafts):
        draft.close()


def steadied(opened: Any, data: bytes, mode: str, *args: Any, **kwargs: Any) -> Any:
    """Return a reader in place of one that is just opened, and has `data` in it."""
    with opened:
        raw = _Steady(os.dup(opened.fileno()))
        raw.name, raw.data = opened.name, data
    return _layered(raw, mode, *args, **kwargs)
