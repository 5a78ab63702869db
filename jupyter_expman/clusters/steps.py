"""Starts a program on one of a job's nodes."""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import Any

from ..model import events as ev
from ..store.job_folder import JobFolder
from . import schedulers

_INTO_LOG = 'exec >>"$0" 2>&1; exec "$@"'  # pbsdsh brings no output back


def as_words(told: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in told.items() if value is not None]


def start_on_node(
    folder: JobFolder,
    launch: ev.Launched,
    role: ev.Role,
    node: int,
    told: dict[str, Any],
    log: Path,
) -> subprocess.Popen[bytes]:
    """Run a role's script there. It sees all that the job has on that node, and picks its share."""
    scheduler = schedulers.of(launch)
    command = [*scheduler.command(folder, launch, role), *as_words(told)]
    with log.open("ab") as file:
        return subprocess.Popen(
            [*scheduler.starter(launch, node), "/bin/sh", "-c", _INTO_LOG, str(log), *command],
            env=scheduler.step_environment(),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
