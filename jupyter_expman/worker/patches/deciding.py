"""How a patched function asks the trial's view. Each answer is the file to use, or the one that was given."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from typing import Any, TypeVar

from ... import files
from ...freezing.restore import included
from ...freezing.restore.patching import unpatched
from ...log import logger
from ...model.errors import is_disk_full
from ..own_files.view import View

Result = TypeVar("Result")

_views: list[View] = []  # one, in a trial


def activate(view: View) -> None:
    _views[:] = [view]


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
        if not (path := view.path(file)) or path in included.swept():
            return path and included.swept()[path]
        try:
            if path in view.links and view.link_record(path):  # its target may have changed
                target = os.path.join(os.path.dirname(path), view.links[path])
                return view.to_read(found) if (found := view.path(target)) else target
            if (place := view.to_read(path, opens=opens)) == path:
                view.count_plain_read(path, file)
            return None if place == path else place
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
        if path in included.swept():
            return included.swept()[path]
        if is_atomic:
            view.note("atomic", path)
        place = view.to_write(path, is_model=is_model) if is_whole else view.to_update(path)
        if view.is_past_claims(path):
            view.let_pass(file)
        return None if place == path else place

    return decide(question) or file


def _note_if_ranks_share(view: View, file: Any) -> None:
    """Ranks have company in their own trial's folder too."""
    if view.paths.ranks > 1 and isinstance(file, str | os.PathLike):
        path = os.path.realpath(file)
        if path.startswith(view.paths.own_dir) and files.TEMPORARY_PREFIX not in path:
            view.note("appended", path)


def draft_of(file: Any) -> tuple[str, str] | None:
    def question(view: View) -> tuple[str, str] | None:
        if not (path := view.path(file)) or path in included.swept():
            return None
        return (path, draft) if (draft := view.draft_of(path)) else None

    return decide(question)


def to_remove(file: Any) -> Any:
    """Return None if there is nothing to remove."""

    def question(view: View) -> tuple[str | None] | None:
        if not (path := view.path(file)):
            return None
        place = included.swept().get(path) or view.to_remove(path)
        return None if place == path else (place,)

    return answer[0] if (answer := decide(question)) else file
