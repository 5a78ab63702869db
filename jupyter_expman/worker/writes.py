"""Notes the files that an attempt writes outside its own folder, where another may write too."""

from __future__ import annotations

import functools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..freezing.after_import import after_import

_MAX_FILES = 20
_WRITING = os.O_WRONLY | os.O_RDWR
# Libraries keep their caches and locks in such places, and expect company there.
_SHARED_ON_PURPOSE = re.compile(r"/\.[^/]|/__pycache__/|/site-packages/|\.lock$")


class Writes:
    def __init__(self, job_folder: Path, workdir: str) -> None:
        self._own, self._workdir = f"{job_folder}/", f"{workdir}/"
        self._paths: dict[str, None] = {}
        sys.addaudithook(self._audit)
        after_import("torch", self._watch_torch)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if (arguments[2] or 0) & _WRITING:
                self._note(arguments[0])
        elif event == "os.rename":
            self._note(arguments[1])

    def _watch_torch(self, torch: Any) -> None:
        """It opens its files in C++, which raises no audit event."""

        @functools.wraps(real := torch.save)
        def save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
            self._note(f)
            return real(obj, f, *args, **kwargs)

        torch.save = torch.serialization.save = save

    def _note(self, file: Any) -> None:
        if isinstance(file, str | bytes | os.PathLike) and len(self._paths) < 100 * _MAX_FILES:
            path = os.path.abspath(os.fsdecode(file))
            if not path.startswith((self._own, "/dev/", "/proc/", "/sys/")):
                self._paths[path] = None

    def lasting(self) -> list[str]:
        temporary = f"{tempfile.gettempdir()}/"
        return [
            path
            for path in list(self._paths)
            if not _SHARED_ON_PURPOSE.search("/" + path.removeprefix(self._workdir).lstrip("/"))
            # The system's temporary folder has libraries' caches below it, and people's files in it.
            and (
                path.startswith(self._workdir)
                or "/" not in path.removeprefix(temporary)
                or not path.startswith(temporary)
            )
            and os.path.isfile(path)
        ][:_MAX_FILES]
