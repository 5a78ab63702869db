"""In an attempt: has the worker watch its opens, before it first runs code whose files nothing can redirect."""

from __future__ import annotations

import ctypes
import functools
import os
import signal
import sys
import time
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader
from typing import Any

from ...freezing.restore.patching import after_import, replace_built_in
from ...trial.stop_flags import Flags, Sight

_PATIENCE_S = 30.0
# These open their files through Python, or through a function that is wrapped.
_PLAIN = {
    "numpy",
    "scipy",
    "pandas",
    "sklearn",
    "matplotlib",
    "PIL",
    "torch",
    "h5py",
    "safetensors",
}
_PLAIN |= {"yaml", "psutil", "markupsafe", "pydantic_core", "kiwisolver", "contourpy"}


def watch(flags: Flags, *, has_frozen_files: bool) -> None:
    worker = os.getppid()

    def ask(sight: Sight) -> None:
        if flags.sight < sight and flags.sight_wanted < Sight.FOLDERS:
            flags.sight_wanted = sight
            os.kill(worker, signal.SIGCHLD)  # which wakes it
        give_up = time.monotonic() + _PATIENCE_S
        while flags.sight < sight and time.monotonic() < give_up:
            time.sleep(0.0005)

    def before(real: Callable[..., Any], is_foreign: Callable[..., bool] | None = None) -> Any:
        @functools.wraps(real)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not is_foreign or is_foreign(*args):
                ask(Sight.FOLDERS)
            return real(*args, **kwargs)

        return call

    def wrap_popen(subprocess: Any) -> None:
        subprocess.Popen.__init__ = before(subprocess.Popen.__init__)

    loader: Any = ExtensionFileLoader
    loader.create_module = before(loader.create_module, _is_foreign)
    ctypes.CDLL.__init__ = before(ctypes.CDLL.__init__)  # type: ignore[method-assign]
    after_import("subprocess", wrap_popen)
    for name in ("system", "execv", "execve", "posix_spawn", "posix_spawnp"):
        replace_built_in(name, before(getattr(os, name)), os)
    if has_frozen_files:
        ask(Sight.FROZEN_FILES)


def _is_foreign(loader: ExtensionFileLoader, *_: object) -> bool:
    top = loader.name.partition(".")[0]
    return top not in _PLAIN and top not in sys.stdlib_module_names
