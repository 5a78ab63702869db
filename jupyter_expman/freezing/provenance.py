"""Where a frozen function came from: package versions and the state of git."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..log import logged, logger


def versions(libraries: Iterable[str]) -> dict[str, str]:
    tops = {name.partition(".")[0] for name in libraries} | {
        "cloudpickle",
        __name__.partition(".")[0],
    }
    return {top: version for top in sorted(tops) if (version := _version(top))}


def _version(library: str) -> str | None:
    """Prefer what the imported library says, since an upgrade on disk does not reach a kernel."""
    # A library may compute `__version__`, and warn or raise as it does. Neither may stop a run.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with suppress(Exception):
            if version := sys.modules[library].__version__:
                return str(version)
        from importlib import metadata  # Slow to import, and seldom needed.

        with (
            logged(f"find the version of {library}", Exception),
            suppress(metadata.PackageNotFoundError),
        ):
            return metadata.version(library)
    return None


def installed_at(libraries: Iterable[str]) -> dict[str, int]:
    """Return when each library was installed, which tells of an upgrade without importing it."""
    found = {}
    for top in sorted({name.partition(".")[0] for name in libraries}):
        with logged(f"find when {top} was installed", ImportError, ValueError, OSError):
            if (spec := importlib.util.find_spec(top)) and spec.origin:
                found[top] = os.stat(spec.origin).st_mtime_ns
    return found


def git_state() -> dict[str, Any] | None:
    command = [
        "git",
        "--no-optional-locks",
        "status",
        "--porcelain=v2",
        "--branch",
        "--untracked-files=no",
    ]
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=3, check=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:  # git is not installed
        return None
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
        if "not a git repository" not in said:
            logger.warning("Could not read the state of git. %s", said or error)
        return None
    lines = done.stdout.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    return {
        "commit": headers.get("branch.oid"),
        "branch": headers.get("branch.head"),
        "dirty": len(lines) > len(headers),
    }
