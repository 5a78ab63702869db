"""Notes the files that an attempt writes outside its own folder, where another may write too."""

from __future__ import annotations

import functools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from .. import files
from ..freezing.after_import import after_import

_MAX_FILES = 20
_WRITING = os.O_WRONLY | os.O_RDWR
# Libraries keep their caches and locks in such places, and expect company there.
_SHARED_ON_PURPOSE = re.compile(r"/\.[^/]|/__pycache__/|/site-packages/|\.lock$")


_watching: list[Writes] = []  # in an attempt


def watch_torch() -> None:
    """It opens its files in C++, which raises no audit event."""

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

    def watch(self) -> None:
        """In the attempt, for the rest of its life."""
        _watching.append(self)
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if (arguments[2] or 0) & _WRITING:
                self.note(arguments[0])
        elif event == "os.rename" and not (
            self.is_shared and files.TEMPORARY_PREFIX in str(arguments[0])
        ):
            self.note(arguments[1])

    def note(self, file: Any) -> None:
        if isinstance(file, str | bytes | os.PathLike) and len(self._paths) < 100 * _MAX_FILES:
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
