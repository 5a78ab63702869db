"""This user's runs that hold a job folder, listed outside any project."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

import platformdirs

from .. import files
from ..log import logged
from ..model.errors import ExpmanError
from .run_folder import RunFolder


def _folder() -> Path:
    return platformdirs.user_state_path("expman") / "runs"


def key_of(run: RunFolder) -> str:
    return hashlib.sha256(os.fsencode(run.path)).hexdigest()[:16]


def remember(run: RunFolder) -> None:
    with logged(
        f"note {run.id} for `expman jobs`", OSError
    ):  # a home that is full or read-only must not keep a run from starting
        files.write_json(_folder() / key_of(run), {"path": str(run.path)})


def forget(run: RunFolder) -> None:
    with logged(f"take {run.id} off `expman jobs`", OSError):
        (_folder() / key_of(run)).unlink(missing_ok=True)


def remembered() -> dict[str, RunFolder]:
    """Return the runs by key. One that cannot be seen now, as on a disk not mounted here, is left out."""
    found = {}
    for key in sorted(files.names_in(_folder())):
        with logged(
            f"read the run in {_folder() / key}", ExpmanError, OSError, KeyError, ValueError
        ):
            run = RunFolder(Path((files.read_json(_folder() / key) or {})["path"]))
            try:
                if run.exists and not run.snapshot().state.cleaned:
                    found[key] = run
            except files.NewerFormatError:  # it may well hold jobs
                found[key] = run
    return found
