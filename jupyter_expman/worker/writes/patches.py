"""Passes Python's ways to open, find, move and remove a file through the trial's view.

An audit hook would see more, and slow all code. Here a file that is older than the run costs one comparison.
"""

from __future__ import annotations

import atexit
import errno
import functools
import io
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from ... import files
from ...freezing.patching import after_import, replace_built_in, replace_open, unpatched
from ...log import logger
from ...model.errors import is_disk_full
from .paths import VARIABLE, Paths, copy
from .view import View

Result = TypeVar("Result")

_READING = frozenset({"r", "rb", "rt", "br"})
_TEXT_FILES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml")
_views: list[View] = []  # one, in a trial


def decide(question: Callable[[View], Result]) -> Result | None:
    """Ask the trial's view. None means that the call goes on as it was made."""
    if not _views or unpatched.is_on:
        return None
    unpatched.is_on = True
    try:
        return question(_views[0])
    except OSError as error:
        if is_disk_full(error) or isinstance(error, _HiddenError):
            raise
        logger.warning("Could not tell whose file a path is. %r", error)
        return None
    finally:
        unpatched.is_on = False


class _HiddenError(OSError):
    pass


def to_read(file: Any, *, opens: bool = False) -> Any:
    def question(view: View) -> str | None:
        if not (path := view.path(file)):
            return None
        try:
            return None if (place := view.to_read(path, opens=opens)) == path else place
        except FileNotFoundError as error:
            raise _HiddenError(error.strerror) from None
        except (NotADirectoryError, PermissionError):
            return None

    try:
        return decide(question) or file
    except _HiddenError as error:
        raise FileNotFoundError(errno.ENOENT, str(error), os.fspath(file)) from None


def to_write(
    file: Any, *, is_whole: bool = True, is_model: bool = False, is_atomic: bool = False
) -> Any:
    def question(view: View) -> str | None:
        if not (path := view.path(file)):
            if not is_atomic:
                _note_if_ranks_share(view, file)
            return None
        if is_atomic:
            view.note("atomic", path)
        place = view.to_write(path, is_model=is_model) if is_whole else view.to_update(path)
        return None if place == path else place

    return decide(question) or file


def _note_if_ranks_share(view: View, file: Any) -> None:
    """Ranks have company in their own trial's folder too."""
    if view.paths.ranks > 1 and isinstance(file, str | os.PathLike):
        path = os.path.realpath(file)
        if path.startswith(view.paths.own_dir) and files.TEMPORARY_PREFIX not in path:
            view.note("appended", path)


def _draft_of(file: Any) -> tuple[str, str] | None:
    def question(view: View) -> tuple[str, str] | None:
        return (
            (path, draft) if (path := view.path(file)) and (draft := view.draft_of(path)) else None
        )

    return decide(question)


class _Draft(io.FileIO):
    path = ""

    def close(self) -> None:
        was_open = not self.closed
        super().close()
        if was_open:
            decide(lambda view: view.hand_in(self.path))


def _open_draft(
    path: str,
    draft: str,
    mode: str,
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    *_: Any,
    **__: Any,
) -> Any:
    raw = _Draft(draft, mode.replace("t", ""))
    raw.path = path
    os.fchmod(raw.fileno(), 0o600)  # its original may be private
    buffer = io.BufferedRandom(raw) if "+" in mode else io.BufferedWriter(raw)
    if "b" in mode:
        return buffer if buffering else buffer.detach()
    text = io.TextIOWrapper(buffer, encoding, errors, newline, line_buffering=buffering == 1)
    text.mode = mode  # type: ignore[misc]
    return text


def _patch_open(view: View) -> None:
    real, since, copied, fstat = io.open, view.paths.since, view.copied_names, os.fstat

    def remember(view: View, file: Any, fd: int, size: int) -> None:
        if (path := view.path(file)) and view.wants_text(path, size):
            view.has_read(path, os.pread(fd, size, 0))

    def read(file: Any, mode: str, args: Any, kwargs: Any) -> Any:
        try:
            opened = real(file, mode, *args, **kwargs)
        except FileNotFoundError:
            if (place := to_read(file, opens=True)) is file:
                raise
            opened = real(place, mode, *args, **kwargs)
            found = fstat(opened.fileno())
        else:
            found = fstat(opened.fileno())
            # A frozen file opens under the name of its copy, which is as new as the run.
            if found.st_ctime > since or (copied and _name_of(file) in copied):
                try:
                    place = to_read(file, opens=True)
                except BaseException:
                    opened.close()
                    raise
                if place is not file or opened.name != os.fspath(file):
                    opened.close()
                    opened = real(place, mode, *args, **kwargs)
                    found = fstat(opened.fileno())
        if found.st_size and ("b" not in mode or str(file).endswith(_TEXT_FILES)):
            decide(lambda view: remember(view, file, opened.fileno(), found.st_size))
        return opened

    def write(file: Any, mode: str, args: Any, kwargs: Any) -> Any:
        if "w" in mode and (draft := _draft_of(file)):
            return _open_draft(*draft, mode, *args, **kwargs)
        place = to_write(file, is_whole="w" in mode)
        if place is not file and "w" not in mode:
            if path := decide(lambda view: (p := view.path(file)) and view.is_draft(p) and p):
                return _open_draft(path, place, mode, *args, **kwargs)
        return real(place, mode, *args, **kwargs)

    @functools.wraps(real)
    def own_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if type(file) is int or unpatched.is_on or (kwargs and kwargs.get("opener")):
            return real(file, mode, *args, **kwargs)
        return (read if mode in _READING else write)(file, mode, args, kwargs)

    replace_open(own_open)
    for module, name in (("tarfile", "bltn_open"), ("bz2", "_builtin_open")):
        after_import(module, functools.partial(_set, name, io.open))


def _set(name: str, value: Any, module: Any) -> None:
    setattr(module, name, value)


def _name_of(file: Any) -> str:
    return str(file).rpartition("/")[2]


def _patch_stat(view: View, name: str) -> None:
    real, since, copied = getattr(os, name), view.paths.since, view.copied_names

    @functools.wraps(real)
    def own_stat(path: Any, **kwargs: Any) -> Any:
        try:
            found = real(path, **kwargs)
        except FileNotFoundError:
            if kwargs.get("dir_fd") is not None or (place := to_read(path)) is path:
                raise
            return real(place, **kwargs)
        if found.st_ctime < since and not (copied and _name_of(path) in copied):
            return found
        if found.st_mode & 0o040000 or kwargs.get("dir_fd") is not None:  # a folder
            return found
        return found if (place := to_read(path)) is path else real(place, **kwargs)

    replace_built_in(name, own_stat, os)


def _patch_attributes(name: str) -> None:
    @functools.wraps(real := getattr(os, name))
    def on_own(path: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(FileNotFoundError):
            path = path if kwargs.get("dir_fd") is not None else to_read(path)
        return real(path, *args, **kwargs)

    replace_built_in(name, on_own, os)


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


def _patch_listings(view: View) -> None:
    real_listdir, real_scandir, since = os.listdir, os.scandir, view.paths.since

    def differences(view: View, named: Any) -> tuple[set[str], set[str]] | None:
        """Return the names that are not there for this trial, and those of its copies."""
        if not isinstance(named, str | Path) or not os.path.isdir(named):
            return None
        if os.stat(named).st_ctime < since and not view.copied_names:
            return None
        folder = view.folder(os.path.join(os.getcwd(), named))
        if folder is None or not view.has_claims_in(folder):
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


def _to_remove(file: Any) -> Any:
    """Return None if there is nothing to remove."""

    def question(view: View) -> tuple[str | None] | None:
        if (path := view.path(file)) and (place := view.to_remove(path)) != path:
            return (place,)
        return None

    return answer[0] if (answer := decide(question)) else file


def _patch_removal(name: str) -> None:
    @functools.wraps(real := getattr(os, name))
    def remove(path: Any, *, dir_fd: int | None = None) -> None:
        if (place := _to_remove(path) if dir_fd is None else path) is not None:
            real(place, dir_fd=dir_fd)

    replace_built_in(name, remove, os)


def _patch_renaming(name: str) -> None:
    @functools.wraps(real := getattr(os, name))
    def rename(src: Any, dst: Any, **kwargs: Any) -> None:
        if kwargs or unpatched.is_on or not os.path.isfile(src):
            return real(src, dst, **kwargs)  # type: ignore[no-any-return]
        if files.TEMPORARY_PREFIX in str(src):
            return real(src, dst)  # type: ignore[no-any-return]
        draft, source = _draft_of(dst), to_read(src)
        target = draft[1] if draft else to_write(dst)
        removed = _to_remove(src)
        try:
            if removed is None:
                raise OSError(errno.EXDEV, "It stays with the trial that holds it")
            real(source, target)
        except OSError as error:
            if error.errno != errno.EXDEV or (removed is src and target is dst):
                raise
            decide(lambda _: copy(os.fspath(source), os.fspath(target)))
            if removed is not None:
                decide(lambda _: os.unlink(removed))
        if draft:
            decide(lambda view: view.hand_in(draft[0]))
        return None

    replace_built_in(name, rename, os)


def _patch_links() -> None:
    @functools.wraps(real := os.symlink)
    def symlink(src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        is_plain = kwargs.get("dir_fd") is None and not os.path.lexists(dst)
        if is_plain and os.path.isfile(named := os.path.join(os.path.dirname(dst), src)):
            place, source = to_write(dst), to_read(named)
            if place is not dst or source is not named:
                # A link into the job folder, or out of it, would not outlast the run.
                return decide(lambda _: copy(os.fspath(source), os.fspath(place)))
        return real(src, dst, *args, **kwargs)

    replace_built_in("symlink", symlink, os)


def _patch_folders() -> None:
    """A script often begins by deleting its output folder, in which another trial may be at work."""
    real_rmtree, real_mkdir, spared = shutil.rmtree, os.mkdir, set[str]()

    def is_in_use(view: View, top: Any) -> bool:
        if os.path.islink(top) or view.folder(os.path.abspath(top)) is None:
            return False
        folders = (view.folder(os.path.abspath(folder)) for folder, _, _ in os.walk(top))
        return any(folder and view.has_claims_in(folder) for folder in folders)

    @functools.wraps(real_rmtree)
    def rmtree(path: Any, *args: Any, **kwargs: Any) -> None:
        is_named = isinstance(path, str | Path) and kwargs.get("dir_fd") is None
        if not (is_named and decide(lambda view: is_in_use(view, path))):
            return real_rmtree(path, *args, **kwargs)
        for folder, children, names in os.walk(path, topdown=False):
            real_names = decide(lambda _, folder=folder: os.listdir(folder)) or []  # type: ignore[misc]
            for name in {*names, *real_names}:
                if name not in children or os.path.islink(f"{folder}/{name}"):
                    with suppress(FileNotFoundError):  # another trial is doing the same
                        os.unlink(f"{folder}/{name}")
            try:
                os.rmdir(folder)
            except OSError:
                spared.add(os.path.abspath(folder))
        return None

    @functools.wraps(real_mkdir)
    def mkdir(path: Any, *args: Any, **kwargs: Any) -> None:
        try:
            real_mkdir(path, *args, **kwargs)
        except FileExistsError:
            if not spared or os.path.abspath(path) not in spared:
                raise
            spared.discard(os.path.abspath(path))

    shutil.rmtree = rmtree  # type: ignore[assignment]
    replace_built_in("mkdir", mkdir, os)


def install(paths: Paths, *, is_in_child: bool = False) -> View:
    """Patch this process for the rest of its life. Nothing changes until `begin`."""
    view = View(paths, is_in_child=is_in_child)
    _patch_open(view)
    _patch_listings(view)
    _patch_links()
    _patch_folders()
    for name in ("stat", "lstat"):
        _patch_stat(view, name)
    for name in ("chmod", "utime", "listxattr", "getxattr", "setxattr"):
        if hasattr(os, name):
            _patch_attributes(name)
    for name in ("remove", "unlink"):
        _patch_removal(name)
    for name in ("rename", "replace"):
        _patch_renaming(name)
    return view


def begin(view: View, *, may_have_copies: bool) -> None:
    if may_have_copies:
        view.find_copies()
    os.environ[VARIABLE] = json.dumps(asdict(view.paths))
    _views[:] = [view]
    atexit.register(decide, View.see_last_versions)
