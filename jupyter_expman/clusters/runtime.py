"""How a job starts: from the run's own copy of this package, which an upgrade cannot reach."""

from __future__ import annotations

from pathlib import Path

from ..model import events as ev
from ..store.job_folder import JobFolder

IMPORT_ROOT = Path(__file__).parent.parent.parent
CHILDREN = "children"  # a folder in the copy, for the path of the Pythons that a trial starts


def command(folder: JobFolder, launch: ev.Launched, program: str) -> list[str]:
    """Return a job's command line, to which its name is appended."""
    program = "leader" if program == "worker" and launch.ranks > 1 else program
    runs_trials = program not in ("driver", "leader")
    python = launch.worker_python if runs_trials and launch.worker_python else [launch.python]
    paths = folder.runtime(launch.chapter).as_posix(), program, folder.path.as_posix()
    return [*python, *paths, str(launch.chapter)]
