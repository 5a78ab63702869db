"""This user's runs that hold a job folder, listed outside any project."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import platformdirs

from .. import files
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError
from .run_folder import RunFolder


def _folder() -> Path:
    return platformdirs.user_state_path("expman") / "runs"


def key_of(run: RunFolder) -> str:
    return hashlib.sha256(os.fsencode(run.path)).hexdigest()[:16]


def remember(run: RunFolder, launch: ev.Launched) -> None:
    """With its launch, by which its jobs can be found even if the project no longer can."""
    # A home that is full or read-only must not keep a run from starting.
    with logged(f"note {run.id} for `expman jobs`", OSError):
        bare = replace(
            launch,
            env={},
            options={name: launch.options[name] for name in launch.options.keys() & {"notify"}},
            profile={k: v for k, v in launch.profile.items() if k != "env"},
        )
        noted = {"path": str(run.path), "launch": ev.to_dict(bare)}
        files.write_json(_folder() / key_of(run), noted, mode=files.PRIVATE)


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


class Stray(NamedTuple):
    """A run that is no longer where it was submitted."""

    run: RunFolder  # which is not there
    launch: ev.Launched


def strays() -> dict[str, Stray]:
    """Return them by key. One that has been found again, in a project that was moved, is left out."""
    found, placed = {}, set()
    for key in sorted(files.names_in(_folder())):
        with logged(f"read {_folder() / key}", ExpmanError, OSError, KeyError, ValueError):
            given = files.read_json(_folder() / key) or {}
            if "launch" in given and isinstance(
                launch := ev.from_dict(given["launch"]), ev.Launched
            ):
                if (run := RunFolder(Path(given["path"]))).exists:
                    placed.add(launch.name)
                else:
                    found[key] = Stray(run, launch)
    return {key: stray for key, stray in found.items() if stray.launch.name not in placed}


def notify_command(run: RunFolder, launch: ev.Launched) -> list[str]:
    """From the user's own record, as a project can come from anyone."""
    with logged(f"read what was noted of {run.id}", ExpmanError, OSError):
        noted = (files.read_json(_folder() / key_of(run)) or {}).get("launch", {})
        if noted.get("name") == launch.name:
            return list(noted.get("options", {}).get("notify") or ())
    return []


def knows(run: RunFolder) -> bool:
    return (_folder() / key_of(run)).exists()
