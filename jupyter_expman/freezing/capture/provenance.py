"""Where a frozen function came from: package versions and the state of git."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import files
from ...log import logged, logger

_METADATA = re.compile(r"([^-]+)(?:-([^-]+?)(?:-.*)?)?\.(?:dist|egg)-info")


def versions(libraries: Iterable[str]) -> dict[str, str]:
    tops = {name.partition(".")[0] for name in libraries} | {
        "cloudpickle",
        __name__.partition(".")[0],
    }
    if tops & {"transformers", "lightning", "pytorch_lightning", "keras"}:
        tops |= {"torch", "tensorflow", "jax"}  # whichever of them does the work
    return {top: version for top in sorted(tops) if (version := _version(top))}


def _version(library: str) -> str | None:
    """Prefer what the imported library says, since an upgrade on disk does not reach a kernel."""
    # A library may compute `__version__`, and warn or raise as it does. Neither may stop a run.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with suppress(Exception):
            if version := sys.modules[library].__version__:
                return str(version)
    return _installed_version(library)


def _installed_version(library: str) -> str | None:
    """`sklearn` is in scikit-learn, which only that distribution's list of files says."""
    known = distributions(sys.path)
    if library in known:
        return known[library][0]
    with logged(f"find the version of {library}", OSError):
        for version, folder in known.values():
            record = b"\n" + files.read(Path(folder, "RECORD"))
            if (
                f"\n{library}/__init__.py,".encode() in record
                or f"\n{library}.py,".encode() in record
            ):
                return version
    return None


def packages() -> dict[str, str]:
    """Return the version of every installed distribution."""
    return {
        name.replace("_", "-"): found[0] for name, found in sorted(distributions(sys.path).items())
    }


def distributions(path: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return each one's version and folder, which the folder's name tells.

    `importlib.metadata` opens a file for each. For 257 packages it takes 180 ms, and this 2 ms.
    """
    found: dict[str, tuple[str, str]] = {}
    for entry in path:
        with suppress(OSError, TypeError):  # an entry need not be a folder
            for folder in os.listdir(entry or "."):
                if named := _METADATA.fullmatch(folder):
                    name = re.sub(r"[-_.]+", "_", named[1]).lower()
                    found.setdefault(name, (named[2] or "", os.path.join(entry, folder)))
    return found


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
