"""The function that `expman check` runs: it reports on the place where it is called."""

from __future__ import annotations

import platform
import time
from contextlib import suppress
from importlib import metadata

from ..clusters.hardware import visible_gpus
from ..trial.trial import Trial

_PACKAGES = ("cloudpickle", "distributed", "numpy", "pandas", "torch")


def versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def check(trial: Trial, wait_s: float) -> dict[str, object]:
    """It holds its job until it is stopped, so that the driver has time to queue another."""
    give_up = time.monotonic() + wait_s
    while not trial.should_stop and time.monotonic() < give_up:
        time.sleep(0.1)
    return {**versions(), "gpus": len(visible_gpus())}
