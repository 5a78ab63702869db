"""Files that a run includes: finding them at submission, and reading their copies in a trial."""

from __future__ import annotations

import functools
import glob
import io
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from ...files import BLOCK_BYTES, afresh
from ...model.errors import ExpmanError
from ...store.file_versions import look_at
from .patching import replace_built_in, replace_open, unpatched

_copies: dict[str, Path] = {}  # in a trial: by their originals' paths
_wrapped_open: list[Any] = []
_guessed: set[str] = set()  # those that only a text names
_swept: dict[str, str] = {}  # the trial's copy of the configuration file, by that file's paths


def find(patterns: Iterable[str]) -> list[str]:
    """Return the absolute paths of the files that names, folders or glob patterns stand for."""
    from ...store.layout import (
        STORE_NAME,  # which each Python of a trial would pay for as it starts
    )

    found, skipped = set(), {"__pycache__", ".git", ".ipynb_checkpoints", STORE_NAME}
    for pattern in patterns:
        expanded = os.path.expanduser(pattern)
        matches = [expanded] if os.path.exists(expanded) else glob.glob(expanded, recursive=True)
        if not matches:
            raise ExpmanError(
                f"include={pattern!r} matches no file in {Path.cwd()}. Check the path."
            )
        for match in matches:
            if os.path.isfile(match) and skipped.isdisjoint(Path(match).parts):
                found.add(os.path.abspath(match))
            for folder, children, names in os.walk(match):
                children[:] = [child for child in children if child not in skipped]
                if skipped.isdisjoint(Path(folder).parts):
                    found.update(os.path.abspath(os.path.join(folder, name)) for name in names)
    return sorted(path for path in found if os.path.isfile(path))


def changed(copies: Mapping[str, Path]) -> list[str]:
    """Return the originals that no longer match their frozen copies."""
    return [original for original, copy in copies.items() if differ(original, str(copy))]


def differ(path: str, other: str) -> bool:
    was_unpatched, unpatched.is_on = unpatched.is_on, True
    try:
        if not (os.path.isfile(path) and os.path.isfile(other)):
            return True
        one, two = os.stat(path), os.stat(other)
        return one.st_size != two.st_size or afresh(
            _differ, path, other, one.st_ctime_ns, two.st_ctime_ns
        )
    except PermissionError:  # whoever opens it meets that error
        return True
    finally:
        unpatched.is_on = was_unpatched


@functools.lru_cache(maxsize=4096)
def _differ(path: str, other: str, *versions: int) -> bool:
    with look_at(path) as one, open(other, "rb") as two:
        while block := one.read(BLOCK_BYTES):
            if block != two.read(BLOCK_BYTES):
                return True
    return False


def _key(path: Any) -> str:
    return os.path.abspath(os.fsdecode(path)) if isinstance(path, str | bytes | os.PathLike) else ""


def stamp(path: str) -> int:
    with suppress(OSError):
        return os.lstat(os.path.realpath(path)).st_mtime_ns
    return 0


def sweep(original: str, copy: str | None) -> None:
    """Let the trial's copy of the configuration file stand for that file. None ends that."""
    _swept.clear()
    _swept.update(dict.fromkeys([original, os.path.realpath(original)], copy) if copy else {})


def swept() -> Mapping[str, str]:
    return _swept


def frozen_copies() -> dict[str, Path]:
    return {
        path: copy
        for path, copy in _copies.items()
        if os.path.realpath(path) == path and path not in _swept
    }


def is_frozen(path: str) -> bool:
    return path in _copies


def names() -> set[str]:
    return {os.path.basename(path) for path in _copies}


def without_copies(open_file: Any) -> Any:
    """Return the `open` that `redirect` has wrapped, for files that have none of the `names`."""
    return _wrapped_open[0] if _wrapped_open else open_file


def is_guessed(path: str) -> bool:
    return path in _copies and path in _guessed


def thaw(path: str) -> None:
    """From now on, read the file itself: it is an output of the run."""
    if copy := _copies.get(path):
        for original in [original for original in _copies if _copies[original] == copy]:
            del _copies[original]


def redirect(copies: Mapping[str, Path], stamps: Mapping[str, int], *, is_changed: bool) -> None:
    """Make this process read the frozen copies under the originals' paths.

    A trial works in the notebook's folder, so that its data paths hold. The copies cannot lie
    there, and so Python's ways to open a file, or to run it, are pointed at them. A file that
    has one of the `stamps` counts as the trial's own output once that has changed, whoever wrote it.
    """
    _copies.update({**{os.path.realpath(path): copy for path, copy in copies.items()}, **copies})
    _guessed.update(map(os.path.realpath, stamps))
    frozen_names = names()
    real_open, real_open_code, real_get_code = io.open, io.open_code, SourceFileLoader.get_code

    def copy_of(file: Any) -> Path | None:
        if (key := _key(file)) in _swept:
            return Path(_swept[key])
        if key in stamps and stamp(key) not in (stamps[key], 0):
            _copies.pop(key, None)
        return _copies.get(key)

    @functools.wraps(real_open)
    def frozen_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        is_named = type(file) is bytes or str(file).rpartition("/")[2] in frozen_names
        if is_named and not unpatched.is_on:
            if set(mode) & set("wax+"):
                _copies.pop(_key(file), None)  # what the trial writes, it reads back
            file = copy_of(file) or file
        return real_open(file, mode, *args, **kwargs)

    def frozen_open_code(path: str) -> Any:
        return real_open_code(str(copy_of(path) or path))

    def frozen_get_code(loader: SourceFileLoader, fullname: str) -> Any:
        if os.path.basename(loader.path) in frozen_names and (copy := copy_of(loader.path)):
            return loader.source_to_code(copy.read_bytes(), loader.path)
        return real_get_code(loader, fullname)

    _wrapped_open[:] = _wrapped_open or [real_open]
    replace_open(frozen_open)
    replace_built_in("open_code", frozen_open_code, io)  # for runpy, and so for `spawn`
    SourceFileLoader.get_code = frozen_get_code  # type: ignore[method-assign, assignment]
    if is_changed:
        _redirect_listings(_copies)


def _redirect_listings(copies: Mapping[str, Path]) -> None:
    """Let an original seem to be there, though it is gone. That slows every `stat`."""
    real_stat, real_listdir = os.stat, os.listdir
    folders: dict[str, set[str]] = {}  # which may be gone too, or be on another machine
    for original in map(Path, copies):
        for child in (original, *original.parents[:-1]):
            folders.setdefault(str(child.parent), set()).add(child.name)
    any_folder = next(iter(copies.values())).parent

    def frozen_stat(path: Any, **kwargs: Any) -> os.stat_result:
        if kwargs.get("dir_fd") or unpatched.is_on:
            return real_stat(path, **kwargs)
        try:
            return real_stat(_swept.get(key := _key(path)) or copies.get(key, path), **kwargs)
        except FileNotFoundError:
            if _key(path) not in folders:
                raise
            return real_stat(any_folder)

    def frozen_listdir(path: Any = ".") -> list[Any]:
        if isinstance(path, bytes) or unpatched.is_on or _key(path) not in folders:
            return real_listdir(path)
        return sorted(
            {*folders[_key(path)], *(real_listdir(path) if os.access(path, os.F_OK) else ())}
        )

    replace_built_in("stat", frozen_stat, os)
    replace_built_in("listdir", frozen_listdir, os)
