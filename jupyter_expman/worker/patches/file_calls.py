"""Passes Python's ways to open, find, move and remove a file through the trial's view.

An audit hook would see more, and slow all code. Here the view is not asked about a file that is older than every claim.
"""

from __future__ import annotations

import atexit
import errno
import functools
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.restore.patching import replace_built_in, unpatched
from ...store.file_versions import copy
from ..own_files.paths import VARIABLE, Paths
from ..own_files.view import View
from . import folder_links, links, listings, log_mirrors, opening, texts
from .deciding import activate, decide, draft_of, to_read, to_remove, to_write
from .reads import Reads


def _patch_stat(view: View, name: str) -> None:
    real, since, copied = getattr(os, name), view.paths.since, view.copied_names

    def place_of(path: Any, follow_symlinks: bool = name == "stat", **_: Any) -> Any:
        return (not follow_symlinks and links.record_of(path)) or to_read(path)

    @functools.wraps(real)
    def own_stat(path: Any, **kwargs: Any) -> Any:
        if path is view.last_plain or view.is_plain(path, True):
            return real(path, **kwargs) if kwargs else real(path)
        try:
            found = real(path, **kwargs)
        except FileNotFoundError:
            if kwargs.get("dir_fd") is not None or (place := place_of(path, **kwargs)) is path:
                raise
            return real(place, **kwargs)
        folder, _, last = str(path).rpartition("/")
        if found.st_ctime < view.calm.get(folder, since) and last not in copied:
            return found
        if found.st_mode & 0o040000 or kwargs.get("dir_fd") is not None:  # a folder
            return found
        return found if (place := place_of(path, **kwargs)) is path else real(place, **kwargs)

    replace_built_in(name, own_stat, os)


def _patch_attributes(name: str) -> None:
    @functools.wraps(real := getattr(os, name))
    def on_own(path: Any, *args: Any, **kwargs: Any) -> Any:
        with suppress(FileNotFoundError):
            path = path if kwargs.get("dir_fd") is not None else to_read(path)
        return real(path, *args, **kwargs)

    replace_built_in(name, on_own, os)


def _patch_removal(view: View, name: str) -> None:
    @functools.wraps(real := getattr(os, name))
    def remove(path: Any, *, dir_fd: int | None = None) -> None:
        if dir_fd is not None:
            real(path, dir_fd=dir_fd)
        elif path is view.last_plain or view.is_plain(path):
            real(path)
        elif (place := to_remove(path)) is not None:
            real(place)

    replace_built_in(name, remove, os)


def _patch_renaming(name: str) -> None:
    @functools.wraps(real := getattr(os, name))
    def rename(src: Any, dst: Any, **kwargs: Any) -> None:
        if kwargs or unpatched.is_on or not os.path.isfile(src):
            return real(src, dst, **kwargs)  # type: ignore[no-any-return]
        if files.TEMPORARY_PREFIX in str(src):
            return real(src, dst)  # type: ignore[no-any-return]
        if links.move(src, dst):
            return None
        draft, source = draft_of(dst), to_read(src)
        target = draft[1] if draft else to_write(dst)
        removed = to_remove(src)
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
        log_mirrors.renamed(src, dst)
        return None

    replace_built_in(name, rename, os)


def _patch_folders(view: View) -> None:
    """A script often begins by deleting its output folder, in which another trial may be at work."""
    real_rmtree, real_mkdir, spared = shutil.rmtree, os.mkdir, set[str]()

    def is_in_use(view: View, top: Any) -> bool:
        if os.path.islink(top) or view.folder(os.path.abspath(top)) is None:
            return False
        folders = (view.folder(os.path.abspath(folder)) for folder, _, _ in os.walk(top))
        return any(folder and view.owners.has_claims_in(folder) for folder in folders)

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
                view.cleared.add(os.path.realpath(folder))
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


def _patch_chdir(view: View) -> None:
    @functools.wraps(real := os.chdir)
    def chdir(path: Any) -> None:
        real(path)
        view.forget_names()

    replace_built_in("chdir", chdir, os)


def install(paths: Paths, reads: Reads, *, is_in_child: bool = False) -> View:
    """Patch this process for the rest of its life. Nothing changes until `begin`."""
    view = View(paths, is_in_child=is_in_child)
    opening.patch(view, reads)
    listings.patch(view)
    links.patch()
    _patch_folders(view)
    _patch_chdir(view)
    for name in ("stat", "lstat"):
        _patch_stat(view, name)
    for name in ("chmod", "utime", "listxattr", "getxattr", "setxattr"):
        if hasattr(os, name):
            _patch_attributes(name)
    for name in ("remove", "unlink"):
        _patch_removal(view, name)
    for name in ("rename", "replace"):
        _patch_renaming(name)
    return view


def begin(view: View, *, may_have_copies: bool) -> None:
    if may_have_copies:
        view.find_copies()
    os.environ[VARIABLE] = view.paths.as_text()
    activate(view)
    folder_links.inherit()
    atexit.register(decide, View.see_last_versions)
    atexit.register(decide, links.renew)
    atexit.register(texts.close_drafts)
