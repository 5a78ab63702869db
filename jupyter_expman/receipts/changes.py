"""On the cluster: finds the data that is no longer as a run's trials read it."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .. import files
from ..log import logged
from ..model.conditions import Stamp, is_same
from .data_paths import is_data

_MOST_NAMED = 10  # changes, in an answer
_MOST_GUESSED = 100_000  # files, below the paths that a text names
_DIGEST_LENGTH = 20


def digest(path: str) -> str:
    """A notebook may write the same data each time that it runs."""
    with logged(f"read {path}, so its time stands for its contents", OSError):
        return files.checksum(Path(path))[:_DIGEST_LENGTH]
    return ""


def since_read(
    stamps: Mapping[str, Stamp], folders: Mapping[str, float], own: Collection[str], workdir: str
) -> tuple[list[str], list[str]]:
    """Return the first paths that have changed, and the first that cannot be checked from here.

    `folders` has patterns, each with the time at which it was read. The `own` files are no data.
    """
    changed, unseen, skipped = list[str](), list[str](), {*own}
    for path, before in stamps.items():
        try:
            now = os.stat(path)
        except OSError as error:
            is_gone = isinstance(error, FileNotFoundError) and os.path.isdir(os.path.dirname(path))
            (changed if is_gone else unseen).append(path)
            continue
        needs_digest = before[2] and before[0] == now.st_size and before[1] != now.st_mtime_ns
        if not is_same(
            before, [now.st_size, now.st_mtime_ns, digest(path) if needs_digest else ""]
        ):
            changed.append(path)

    def is_settled(path: str) -> bool:
        return (
            path in stamps
            or path in skipped
            or f"{path}/*" in folders
            or not _counts(path, workdir)
        )

    for pattern, since in folders.items():
        if len(changed) < _MOST_NAMED:
            folder, _, names = pattern.rpartition("/")
            try:
                changed += islice(_newer(folder or "/", names, since, is_settled), 1)
            except OSError:
                unseen.append(folder)
    return changed[:_MOST_NAMED], unseen[:_MOST_NAMED]


def _counts(path: str, workdir: str) -> bool:
    return not os.path.basename(path).startswith(".") and is_data(path, workdir)


def _newer(
    folder: str, names: str, since: float, is_settled: Callable[[str], bool]
) -> Iterator[str]:
    """`names` is `*`, `**`, or `*` and a suffix."""
    suffix, has_others = names.lstrip("*"), False
    with os.scandir(folder) as entries:
        for entry in (e for e in entries if e.name.endswith(suffix) and not is_settled(e.path)):
            has_others = True
            if not entry.is_dir():
                # No program can set the time of the last change back, as `cp -p` does the other.
                with suppress(FileNotFoundError):  # a link that leads nowhere
                    yield from [entry.path] * (entry.stat().st_ctime > since)
            elif names == "**" and not entry.is_symlink():
                yield from _newer(entry.path, names, since, is_settled)
    if has_others and not suffix and os.stat(folder).st_ctime > since:
        yield folder  # something was removed from it, or a folder was added


def touched(
    texts: list[str], spans: list[list[float]], known: Collection[str], workdir: str
) -> str:
    """Return a file that these texts name, match or hold, and that has changed after one of the spans.

    Compiled code may have read it unseen. What changed within a span is taken for a trial's own output.
    """
    skipped, first = {*known}, min(start for start, _ in spans)
    for text in texts:
        path = os.path.normpath(os.path.join(workdir, os.path.expanduser(text)))
        if (
            path.count("/") < 2
            or f"{workdir}/".startswith(f"{path}/")
            or not is_data(path, workdir)
        ):
            continue
        for file in islice(_matches(path, text), _MOST_GUESSED):
            with suppress(OSError, ValueError):  # most texts are no paths at all
                if file not in skipped and _counts(file, workdir) and os.path.isfile(file):
                    at, size = (found := os.stat(file)).st_ctime, found.st_size
                    if size and at > first and not any(start <= at <= end for start, end in spans):
                        return file
    return ""


def _matches(path: str, text: str) -> Iterator[str]:
    if os.path.isdir(path):
        return (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
    # A bare * is too many things to be taken for a pattern.
    if "*" in text and text.strip("*./") and len(text.split()) == 1:
        fixed = os.path.dirname(path.partition("*")[0])
        return glob.iglob(glob.escape(fixed) + path.removeprefix(fixed), recursive=True)
    return iter([path])
