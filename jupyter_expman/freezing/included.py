"""Files that a run includes: finding them at submission, and reading their copies in a trial."""

from __future__ import annotations

import builtins
import filecmp
import glob
import io
import os
import pathlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..model.errors import ExpmanError
from ..store.layout import STORE_NAME

_SKIPPED = {"__pycache__", ".git", ".ipynb_checkpoints", STORE_NAME}


def find(patterns: Iterable[str]) -> list[str]:
    """Return the absolute paths of the files that names, folders or glob patterns stand for."""
    found = set()
    for pattern in patterns:
        expanded = os.path.expanduser(pattern)
        matches = [expanded] if os.path.exists(expanded) else glob.glob(expanded, recursive=True)
        if not matches:
            raise ExpmanError(
                f"include={pattern!r} matches no file in {Path.cwd()}. Check the path."
            )
        for match in matches:
            if os.path.isfile(match) and _SKIPPED.isdisjoint(Path(match).parts):
                found.add(os.path.abspath(match))
            for folder, children, names in os.walk(match):
                children[:] = [child for child in children if child not in _SKIPPED]
                if _SKIPPED.isdisjoint(Path(folder).parts):
                    found.update(os.path.abspath(os.path.join(folder, name)) for name in names)
    return sorted(path for path in found if os.path.isfile(path))


def changed(copies: Mapping[str, Path]) -> list[str]:
    """Return the originals that no longer match their frozen copies."""
    return [
        original
        for original, copy in copies.items()
        if not os.path.isfile(original) or not filecmp.cmp(original, copy, shallow=False)
    ]


def redirect(copies: Mapping[str, Path]) -> None:
    """Make this process read the frozen copies under the originals' paths.

    A trial works in the notebook's folder, so that its data paths hold. The copies cannot lie
    there, and so Python's `open`, `stat` and `listdir` are pointed at them.
    """
    copies = {**{os.path.realpath(path): copy for path, copy in copies.items()}, **copies}
    real_open, real_stat, real_listdir = io.open, os.stat, os.listdir
    folders: dict[str, set[str]] = {}  # which may be gone too, or be on another machine
    for original in map(Path, copies):
        for child in (original, *original.parents[:-1]):
            folders.setdefault(str(child.parent), set()).add(child.name)
    any_folder = next(iter(copies.values())).parent

    def key(path: Any) -> str:
        return (
            os.path.abspath(os.fsdecode(path))
            if isinstance(path, str | bytes | os.PathLike)
            else ""
        )

    def frozen_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if set(mode) & set("wax+"):
            copies.pop(key(file), None)  # what the trial writes, it reads back
        return real_open(copies.get(key(file), file), mode, *args, **kwargs)

    def frozen_stat(path: Any, **kwargs: Any) -> os.stat_result:
        if kwargs.get("dir_fd"):
            return real_stat(path, **kwargs)
        try:
            return real_stat(copies.get(key(path), path), **kwargs)
        except FileNotFoundError:
            if key(path) not in folders:
                raise
            return real_stat(any_folder)

    def frozen_listdir(path: Any = ".") -> list[Any]:
        if isinstance(path, bytes) or key(path) not in folders:
            return real_listdir(path)
        return sorted(
            {*folders[key(path)], *(real_listdir(path) if os.access(path, os.F_OK) else ())}
        )

    # shutil asks these sets whether it may use `stat` on descriptors.
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        abilities.update(
            new
            for old, new in ((real_stat, frozen_stat), (real_listdir, frozen_listdir))
            if old in abilities
        )
    replacements: dict[str, Callable[..., Any]] = {
        "open": frozen_open,
        "stat": frozen_stat,
        "listdir": frozen_listdir,
    }
    accessor = getattr(pathlib, "_normal_accessor", None)  # Python 3.10 keeps its own references
    for owner, name in (
        (builtins, "open"),
        (io, "open"),
        (os, "stat"),
        (os, "listdir"),
        (accessor, "open"),
        (accessor, "stat"),
    ):
        if owner is not None:
            setattr(owner, name, replacements[name])
