"""Notices when the user's code, in a process that only looks at it, is about to change something."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ..restore.patching import after_import
from . import modules

_WRITING = os.O_WRONLY | os.O_RDWR
_HARMLESS = ("/dev/null", "/dev/tty", "/dev/std", "/proc/", ":memory:")
# Python's audit events. The first kind has a path.
_ON_A_PATH = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "sqlite3.connect"}
_OUTWARD = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.kill"}
_OUTWARD |= {"os.link", "os.symlink", "socket.connect", "socket.bind", "socket.getaddrinfo"}
# These open their files in compiled code, which raises no such event.
_COMPILED = {
    "torch": "save",
    "torch.jit": "save",
    "h5py": "File",
    "cv2": "imwrite",
    "safetensors.torch": "save_file",
    "pyarrow.parquet": "write_table",
}


def frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def forestall(instead: Callable[[], object], scratch: str = "\0") -> None:
    """From now on, call `instead` first. It must raise, or end the process. `scratch` may be written."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _ON_A_PATH or (event == "open" and args[2] & _WRITING):
            if isinstance(args[0], int) or os.fsdecode(args[0]).startswith((scratch, *_HARMLESS)):
                return
            if event == "os.mkdir" and os.path.isdir(args[0]):
                return
        elif event not in _OUTWARD:
            return
        loading = next(
            (f for f in frames(sys._getframe(1)) if f.f_code.co_name == "<module>"), None
        )
        if not loading or modules.is_users(loading.f_globals):  # a library keeps its caches
            instead()

    def guard(name: str, module: Any) -> None:
        real = getattr(module, name, None)
        owner, name = (real, "__init__") if isinstance(real, type) else (module, name)
        if real:
            setattr(owner, name, lambda *_, **__: instead())

    sys.dont_write_bytecode = True
    sys.addaudithook(audit)
    for module, name in _COMPILED.items():
        after_import(module, functools.partial(guard, name))
