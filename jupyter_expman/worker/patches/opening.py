"""The `open` of a trial."""

from __future__ import annotations

import functools
import io
import os
from typing import Any

from ...files import afresh
from ...freezing.restore import included
from ...freezing.restore.patching import after_import, replace_open, unpatched
from ..own_files.view import View
from .deciding import decide, draft_of, to_read, to_write
from .log_mirrors import mirrored
from .reads import Reads
from .texts import open_draft, steadied

_READING = frozenset({"r", "rb", "rt", "br"})
_TEXT_FILES = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".yaml", ".yml")


def patch(view: View, reads: Reads) -> None:
    real, since, copied, fstat = io.open, view.paths.since, view.copied_names, os.fstat
    bare = included.without_copies(real)  # no frozen file has a plain shape
    calm, settled = view.calm, reads.settled

    def wanted(view: View, file: Any, size: int) -> str | None:
        if (path := view.path(file)) and not view.wants_text(path, size):
            view.count_plain_read(path, file)
            return None
        return path

    def turn_from(opened: Any) -> None:
        opened.close()
        decide(lambda view: view.note_detour(opened.name))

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
            # A frozen file opens under the name of its copy, and may have to be thawed.
            folder, _, name = str(file).rpartition("/")
            if (
                found.st_ctime > calm.get(folder, since)
                or name in copied
                or opened.name != str(file)
            ):
                try:
                    place = to_read(file, opens=True)
                except BaseException:
                    turn_from(opened)
                    raise
                if place is not file or opened.name != os.fspath(file):
                    turn_from(opened)
                    opened = real(place, mode, *args, **kwargs)
                    found = fstat(opened.fileno())
        if found.st_size and ("b" not in mode or str(file).endswith(_TEXT_FILES)):
            if path := decide(lambda view: wanted(view, file, found.st_size)):
                view.has_read(path, data := os.pread(opened.fileno(), found.st_size, 0))
                if view.paths.may_lag:
                    return steadied(opened, data, mode, *args, **kwargs)
        return opened

    def write(file: Any, mode: str, args: Any, kwargs: Any) -> Any:
        if "w" in mode and (draft := draft_of(file)):
            return open_draft(*draft, mode, *args, **kwargs)
        place = to_write(file, is_whole="w" in mode)
        if place is not file and "w" not in mode:
            if path := decide(lambda view: (p := view.path(file)) and view.is_draft(p) and p):
                return open_draft(path, place, mode, *args, **kwargs)
        return mirrored(real(place, mode, *args, **kwargs), file, mode)

    @functools.wraps(real)
    def own_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        is_read = mode in _READING
        if file is view.last_plain or view.is_plain(file, is_read):
            opened = bare(file, mode, *args, **kwargs) if args or kwargs else bare(file, mode)
        elif type(file) is int or unpatched.is_on or kwargs.get("opener"):
            return real(file, mode, *args, **kwargs)
        elif is_read:
            opened = afresh(read, file, mode, args, kwargs)
        else:
            opened = write(file, mode, args, kwargs)
        if is_read:
            if str(file).rpartition("/")[0] not in settled:
                reads.opened(file, opened.fileno())
        elif "r" in mode:  # a memory map is opened for an update, and may only be read
            reads.updated(file, opened.fileno())
        elif reads.tells_writes:
            reads.wrote(file)
        return opened

    replace_open(own_open)
    for module, name in (("tarfile", "bltn_open"), ("bz2", "_builtin_open")):
        after_import(module, functools.partial(_set, name, io.open))


def _set(name: str, value: Any, module: Any) -> None:
    setattr(module, name, value)
