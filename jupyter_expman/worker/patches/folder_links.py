"""A trial's links to folders, such as `latest`. They lead where it has pointed them, whatever other trials do.

Nothing is wrapped for this until a process has such a link.
"""

from __future__ import annotations

import functools
import io
import itertools
import json
import os
from collections.abc import Callable
from typing import Any

from ...freezing.restore.patching import replace_built_in, replace_open, unpatched

_VARIABLE = "EXPMAN_FOLDER_LINKS"  # for the Pythons that it starts
_MOST_HANDED_DOWN = 32
_texts: dict[str, str] = {}  # by the link's absolute path
_plain_readlink = os.readlink


def remember(link: Any, text: str) -> None:
    _texts[os.path.abspath(os.fsdecode(link))] = text
    _hand_down()
    _patch()


def _hand_down() -> None:
    """No program starts with a very long variable, and a subset of a data set may be a link for each class."""
    newest = itertools.islice(reversed(_texts.items()), _MOST_HANDED_DOWN)
    os.environ[_VARIABLE] = json.dumps(dict(newest))


def inherit() -> None:
    for link, text in json.loads(os.environ.get(_VARIABLE, "{}")).items():
        remember(link, text)


def followed(file: Any, *, to_the_end: bool = True) -> Any:
    """Go round a link that another trial has changed. Without `to_the_end`, a link itself may be meant."""
    path = _absolute(file)
    link = path if to_the_end else path.rpartition("/")[0]
    while link:
        above = link.rpartition("/")[0]
        if (text := _texts.get(link)) and _text_on_disk(link) != text:
            return os.path.join(f"{above}/", text) + path[len(link) :]
        link = above
    return file


def _absolute(file: Any) -> str:
    is_asked = _texts and not unpatched.is_on and isinstance(file, str | os.PathLike)
    return os.path.abspath(os.fsdecode(file)) if is_asked else ""


def _text_on_disk(link: str) -> str:
    try:
        return _plain_readlink(link)
    except OSError:
        return ""


def _following(real: Callable[..., Any], *, to_the_end: bool = True) -> Callable[..., Any]:
    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and kwargs.get("dir_fd") is None:
            follows = to_the_end and kwargs.get("follow_symlinks", True)
            args = followed(args[0], to_the_end=follows), *args[1:]
        return real(*args, **kwargs)

    return call


def _forget(link: Any) -> str | None:
    if text := _texts.pop(_absolute(link), None):
        _hand_down()
    return text


def _ending_a_link(real: Callable[..., None]) -> Callable[..., None]:
    """After the call, the path is no link."""
    inner = _following(real, to_the_end=False)

    @functools.wraps(real)
    def call(path: Any, *args: Any, **kwargs: Any) -> None:
        inner(path, *args, **kwargs)
        if kwargs.get("dir_fd") is None:
            _forget(path)

    return call


def _renaming(real: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(real)
    def rename(src: Any, dst: Any, **kwargs: Any) -> None:
        if kwargs:
            return real(src, dst, **kwargs)
        src, dst = followed(src, to_the_end=False), followed(dst, to_the_end=False)
        real(src, dst)
        _forget(dst)
        return remember(dst, text) if (text := _forget(src)) else None

    return rename


@functools.cache
def _patch() -> None:
    real_readlink = _following(os.readlink, to_the_end=False)

    @functools.wraps(real_readlink)
    def readlink(path: Any, *, dir_fd: int | None = None) -> Any:
        return (dir_fd is None and _texts.get(_absolute(path))) or real_readlink(
            path, dir_fd=dir_fd
        )

    replace_open(_following(io.open))
    replace_built_in("readlink", readlink, os)
    for name in ("stat", "listdir", "scandir", "chdir"):
        replace_built_in(name, _following(getattr(os, name)), os)
    replace_built_in("lstat", _following(os.lstat, to_the_end=False), os)
    for name in ("remove", "unlink", "mkdir"):
        replace_built_in(name, _ending_a_link(getattr(os, name)), os)
    for name in ("rename", "replace"):
        replace_built_in(name, _renaming(getattr(os, name)), os)
