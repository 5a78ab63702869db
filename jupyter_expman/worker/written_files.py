"""Notes the files that an attempt writes outside its own folder, where another may write too."""

from __future__ import annotations

import functools
import io
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from .. import files
from ..freezing.patching import after_import, replace_built_in, replace_open

_MAX_FILES = 20
_MAX_SEEN = 100 * _MAX_FILES
_READING = frozenset({"r", "rb", "rt"})
# Libraries keep their caches and locks in such places, and expect company there.
_SHARED_ON_PURPOSE = re.compile(
    r"/\.[^/]|/__pycache__/|/site-packages/|\.lock$|/(wandb|mlruns)/|/mlflow\.db"
)


_watching: list[Writes] = []  # in an attempt


def watch_torch() -> None:
    """It opens its files in C++, and not with `open`."""

    def wrap(torch: Any) -> None:
        @functools.wraps(real := torch.save)
        def save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
            for writes in _watching:
                if writes.is_shared and isinstance(f, str | os.PathLike):
                    # Where every rank saves under one name, one whole copy is left, and not a mixture.
                    with files.replacing(Path(os.path.realpath(f))) as file:
                        return real(obj, file, *args, **kwargs)
                writes.note(f)
            return real(obj, f, *args, **kwargs)

        torch.save = torch.serialization.save = save

    after_import("torch", wrap)


class Writes:
    def __init__(self, job_folder: Path, workdir: str, *, is_shared: bool) -> None:
        self.is_shared = is_shared
        self._own, self._workdir = f"{job_folder}/", f"{workdir}/"
        self._paths: dict[str, None] = {}
        self._seen: set[str] = set()  # as they were named

    def watch(self) -> None:
        """In the attempt, for the rest of its life. An audit hook would see more, and slow all code."""
        _watching.append(self)
        real_open, seen = io.open, self._seen

        @functools.wraps(real_open)
        def noting_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if mode not in _READING and len(seen) < _MAX_SEEN:
                self._see(file)
            return real_open(file, mode, *args, **kwargs)

        def noting(real: Callable[..., None]) -> Callable[..., None]:
            @functools.wraps(real)
            def rename(src: Any, dst: Any, **kwargs: Any) -> None:
                real(src, dst, **kwargs)
                if len(seen) < _MAX_SEEN and not (
                    self.is_shared and files.TEMPORARY_PREFIX in str(src)
                ):
                    self._see(dst)

            return rename

        replace_open(noting_open)
        replace_built_in("rename", noting(os.rename), os)
        replace_built_in("replace", noting(os.replace), os)

    def _see(self, file: Any) -> None:
        if (name := str(file)) not in self._seen:
            self._seen.add(name)
            self.note(file)

    def note(self, file: Any) -> None:
        if isinstance(file, str | bytes | os.PathLike) and len(self._paths) < _MAX_SEEN:
            path = os.path.abspath(os.fsdecode(file))
            # Ranks have company in their own trial's folder too.
            is_own = path.startswith(self._own) and not (self.is_shared and "/files/" in path)
            if not is_own and not path.startswith(("/dev/", "/proc/", "/sys/")):
                self._paths[path] = None

    def lasting(self) -> list[str]:
        if not self._paths:
            return []
        temporary = f"{tempfile.gettempdir()}/"
        return [
            path
            for path in list(self._paths)
            if not _SHARED_ON_PURPOSE.search(
                "/" + path.removeprefix(self._own).removeprefix(self._workdir).lstrip("/")
            )
            # The system's temporary folder has libraries' caches below it, and people's files in it.
            and (
                path.startswith((self._workdir, self._own))
                or "/" not in path.removeprefix(temporary)
                or not path.startswith(temporary)
            )
            and os.path.isfile(path)
        ][:_MAX_FILES]


def open_for_writing(family: Iterable[psutil.Process]) -> set[str]:
    """Return what an attempt's processes have open just now, which finds compiled writers too."""
    return {path for process in family for path in _open_in(process.pid)} - _open_in(os.getpid())


def _open_in(pid: int) -> set[str]:
    """psutil would look each file up, on the file server. Linux's links tell without that."""
    found = set()
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
        for link in links:
            with suppress(OSError):  # it has just been closed
                if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    found.add(os.readlink(link))
    return {path for path in found if path.startswith("/")}
