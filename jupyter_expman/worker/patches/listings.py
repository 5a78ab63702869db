"""A trial's listing of a folder: with its own copies, and without other trials' checkpoints."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.restore.patching import replace_built_in
from ..own_files.view import View
from .deciding import decide


class _Entry:
    """As `os.scandir` gives them, for a file that the trial has its own copy of."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, os.path.join(folder, name)
        own = Path(self.path)
        self.stat, self.is_symlink = own.stat, own.is_symlink

    def __fspath__(self) -> str:
        return self.path

    def is_file(self, **_: bool) -> bool:
        return True

    def is_dir(self, **_: bool) -> bool:
        return False

    is_junction = is_dir


class _Entries(Iterator[Any]):
    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def close(self, *_: object) -> None:
        pass

    __exit__ = close


def patch(view: View) -> None:
    real_listdir, real_scandir, since = os.listdir, os.scandir, view.paths.since

    def differences(view: View, named: Any) -> tuple[set[str], set[str]] | None:
        """Return the names that are not there for this trial, and those of its copies."""
        if not isinstance(named, str | Path) or not os.path.isdir(named):
            return None
        if os.stat(named).st_ctime < since and not view.copied_names:
            return None
        folder = view.folder(os.path.join(os.getcwd(), named))
        if folder is None or not view.owners.has_claims_in(folder):
            return None
        copies = view.paths.copy_of(folder)
        own = {name for name in files.names_in(copies) if os.path.isfile(f"{copies}/{name}")}
        return view.hidden_in(folder, real_listdir(named)), own

    def differing(named: Any) -> tuple[set[str], set[str]]:
        found = decide(lambda view: differences(view, named))
        return found or (set(), set())

    @functools.wraps(real_listdir)
    def listdir(path: Any = ".") -> Any:
        hidden, own = differing(path)
        if not (hidden or own):
            return real_listdir(path)
        return [*(name for name in real_listdir(path) if name not in hidden | own), *own]

    @functools.wraps(real_scandir)
    def scandir(path: Any = ".") -> Any:
        hidden, own = differing(path)
        if not (left_out := hidden | own):
            return real_scandir(path)
        others = [entry for entry in real_scandir(path) if entry.name not in left_out]
        return _Entries([*others, *(_Entry(os.fspath(path), name) for name in own)])

    replace_built_in("listdir", listdir, os)
    replace_built_in("scandir", scandir, os)
