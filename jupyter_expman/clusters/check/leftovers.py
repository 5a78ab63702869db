"""Removes what a cluster's check has made, even when the process that ran it is killed.

As a program it is told of a check on its standard input, and waits for that to close.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...log import logged
from ...manager.steer import stop_restart
from ...manager.sync.cleanup import cleanup
from ...model import events as ev
from ...model.errors import ExpmanError, NotFoundError
from ...store import leases
from ...store.project import Project
from .. import places, runtime, schedulers
from ..schedulers.base import NAME_PREFIX

EXPERIMENT = "expman check"


def held_job_name(uid: str) -> str:
    return f"{NAME_PREFIX}{uid}-held"


@contextmanager
def leaving_nothing(project: Project, uid: str, launch: ev.Launched) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).anchor,  # the user's files could shadow a library
        env=runtime.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        text=True,
    ) as guard:
        assert guard.stdin
        print(
            json.dumps([str(project.root), uid, ev.to_dict(launch)]), file=guard.stdin, flush=True
        )
        try:
            yield
        finally:
            _remove_runs(project, uid)
            guard.terminate()


def _remove_runs(project: Project, uid: str) -> None:
    """Remove this check's run, and that of any check whose machine went down."""
    with suppress(NotFoundError):
        for run in project.runs(EXPERIMENT):
            with logged(f"remove {run.id}", ExpmanError):
                if run.submitted.uid == uid or not leases.held(
                    project.store, run.submitted.uid, "check"
                ):
                    stop_restart.ask(run, "cancel")
                    cleanup(run, force=True)
                    project.withdraw(run)


def _main() -> None:
    root, uid, fields = json.loads(sys.stdin.read())
    launch = ev.from_dict(fields)
    assert isinstance(launch, ev.Launched)
    if schedulers.of(launch).has_queue:
        scheduler = places.scheduler_of(launch)
        scheduler.cancel([job.id for job in scheduler.jobs() if job.name == held_job_name(uid)])
    _remove_runs(Project(Path(root)), uid)


if __name__ == "__main__":
    _main()
