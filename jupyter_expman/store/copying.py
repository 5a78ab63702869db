"""Copies one file between two folders, which may be on different machines."""

from __future__ import annotations

import hashlib
import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .. import files
from ..files import Entry
from ..log import logged
from .layout import Layout

_STEP_BYTES = 4 << 20


class ChangingError(files.DamagedError):
    """The file changed each time while it was being copied."""


def is_copied(source: Entry, origin: Layout, copy: Entry | None, destination: Layout) -> bool:
    if copy is None or source.link or copy.link:
        return copy is not None and copy.link == _link_text(source, origin)
    with suppress(FileNotFoundError):
        # Some file systems round the time that a copy is given, so a different one proves nothing.
        return source.size == copy.size and (
            source.mtime_ns == copy.mtime_ns
            or origin.call(files.checksum, source.path)
            == destination.call(files.checksum, copy.path)
        )
    return False


def _link_text(source: Entry, origin: Layout) -> str:
    """A link into the folder that is being copied has to work once that folder is gone."""
    if source.link.startswith(f"{origin.path.as_posix()}/"):
        return posixpath.relpath(source.link, source.path.parent.as_posix())
    return source.link


def copy(
    source: Entry,
    origin: Layout,
    destination: Layout,
    sha256: str = "",
    advance: Callable[[int], None] = lambda size: None,
) -> None:
    """The copy appears only once it has been read back and found whole. One that is cut goes on."""
    target = origin.twin(source.path, destination)
    if source.link:
        return destination.call(_make_link, target, _link_text(source, origin))
    # Any download of the same file finds this part, and writes the same bytes into it.
    part = _part(target, f"{source.size}-{source.mtime_ns}")
    for is_last_try in (False, True):
        try:
            _fill(part, source, origin, destination, advance)
        except OSError:
            with logged(f"remove {part}", OSError):
                destination.call(_discard, part)
            raise
        expected = sha256 or origin.call(files.checksum, source.path, source.size)
        if destination.call(_put_in_place, part, target, expected, source.mtime_ns):
            return
        now = next(iter(origin.call(files.entries, [source.path])), source)
        if is_last_try and now != source:
            raise ChangingError(f"{source.path} is being written.")
        source, part, advance = now, _part(target, files.random_name()), lambda size: None
    raise files.DamagedError(f"{source.path} is damaged: it does not match its checksum.")


def _part(target: Path, version: str) -> Path:
    short = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.with_name(f"{files.TEMPORARY_PREFIX}{short}-{version}")


def _fill(
    part: Path, source: Entry, origin: Layout, destination: Layout, advance: Callable[[int], None]
) -> None:
    done = destination.call(files.size_of, part) if source.size > _STEP_BYTES else 0
    advance(done)
    while True:
        block = origin.call(files.read, source.path, done, min(_STEP_BYTES, source.size - done))
        destination.call(files.write_at, part, done, block, source.mode)
        done += len(block)
        advance(len(block))
        if not block or done >= source.size:
            return


def _put_in_place(part: Path, target: Path, sha256: str, mtime_ns: int) -> bool:
    ours = files.temporary_in(part.parent)
    try:
        part.rename(ours)  # so that what is checked is what is kept
        with ours.open("r+b") as file:
            if files.sha256_of(file) != sha256:
                return False
            os.fsync(file.fileno())
        with suppress(OSError):
            os.utime(ours, ns=(mtime_ns, mtime_ns))
        ours.replace(target)
    except FileNotFoundError:  # another download took it
        return False
    finally:
        _discard(ours)
    return True


def _discard(part: Path) -> None:
    part.unlink(missing_ok=True)


def _make_link(target: Path, text: str) -> None:
    files.make_folder(target.parent)
    link = files.temporary_in(target.parent)
    link.symlink_to(text)
    link.replace(target)
