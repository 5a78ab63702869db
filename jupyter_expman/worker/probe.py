"""The function that `expman check` runs: it reports on the place where it is called."""

from __future__ import annotations

import platform
from contextlib import suppress
from importlib import metadata

from ..clusters.hardware import visible_gpus

_PACKAGES = ("cloudpickle", "distributed", "numpy", "pandas", "torch")


def versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def check() -> dict[str, object]:
    return {**versions(), "gpus": len(visible_gpus())}
