"""A trial's links to its files, such as `latest.pt`.

Where the link or its target is the trial's own copy, a real link would lead to another trial's file, and
would not outlast the run. So the trial gets a copy of the target, which Python takes for the link.
"""

from __future__ import annotations

import errno
import functools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.restore.patching import replace_built_in
from ...store.file_versions import copy, stamp_of
from ..own_files.view import View
from . import folder_links
from .deciding import decide, to_read, to_write


def record_of(file: Any) -> str | None:
    """Return a link with the text that the trial gave, if this file is a copy in its place."""
    return decide(lambda view: view.link_record(path) if (path := view.path(file)) else None)


def _make(view: View, text: str, link: Any, source: Any, place: Any) -> None:
    copy(os.fspath(source), os.fspath(place))
    if path := view.path(link):
        files.make_folder((record := Path(view.paths.link_of(path))).parent)
        record.unlink(missing_ok=True)
        record.symlink_to(text)
        os.utime(record, ns=(os.stat(place).st_mtime_ns,) * 2, follow_symlinks=False)
        view.links[path] = text


def renew(view: View) -> None:
    """As the trial ends, each copy gets the last version of its target."""
    for path, text in list(view.links.items()):
        target = view.path(os.path.join(os.path.dirname(path), text))
        with suppress(FileNotFoundError):
            if target and view.link_record(path):
                source, place = view.to_read(target), view.to_read(path)
                if stamp_of(source) not in (None, stamp_of(place)):
                    _make(view, text, path, source, place)


def move(source: Any, target: Any) -> bool:
    """Make a link anew, as it may have to be a copy in its new place. Tell whether it was one."""
    if not (os.path.islink(source) and decide(lambda view: bool(view.path(target)))):
        return False
    text = os.readlink(source)
    with suppress(FileNotFoundError):
        os.unlink(target)
    os.symlink(text, target)
    os.unlink(source)
    return True


def _is_own(view: View, link: Any, target: str) -> bool:
    """Tell whether another trial could point this link, to a folder that may be yet to come, elsewhere."""
    place = os.path.abspath(os.fsdecode(link))
    is_watched = view.folder(os.path.dirname(place)) is not None
    return is_watched and not (os.path.isfile(target) or view.paths.is_shared(place))


def patch() -> None:
    real_symlink, real_readlink = os.symlink, os.readlink

    @functools.wraps(real_symlink)
    def symlink(src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        named = os.path.join(os.path.dirname(os.fsdecode(dst)), text := os.fsdecode(src))
        if kwargs.get("dir_fd") is None and decide(lambda _: True) and os.path.isfile(named):
            if os.path.lexists(dst):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), text, None, dst)
            is_model = decide(
                lambda view: (p := view.path(named)) and view.paths.claims.has(p, "private")
            )
            place, source = to_write(dst, is_model=bool(is_model)), to_read(named)
            if place is not dst or source is not named:
                return decide(lambda view: _make(view, text, dst, source, place))
            # An earlier trial's version may lie there, hidden. It has been kept by now.
            decide(lambda _: Path(os.fsdecode(dst)).unlink(missing_ok=True))
        real_symlink(src, dst, *args, **kwargs)
        if kwargs.get("dir_fd") is None and decide(lambda view: _is_own(view, dst, named)):
            folder_links.remember(dst, text)
            decide(View.forget_names)
        return None

    @functools.wraps(real_readlink)
    def readlink(path: Any, *, dir_fd: int | None = None) -> Any:
        if dir_fd is None and (record := record_of(path)):
            path = os.fsencode(record) if isinstance(os.fspath(path), bytes) else record
        return real_readlink(path, dir_fd=dir_fd)

    replace_built_in("symlink", symlink, os)
    replace_built_in("readlink", readlink, os)
