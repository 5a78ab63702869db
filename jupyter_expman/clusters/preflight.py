"""Tries a run's function where it is submitted, so that no job waits for hours only to die."""

from __future__ import annotations

import json
import subprocess

from ..model import events as ev
from ..model.errors import ExpmanError
from ..store.job_folder import JobFolder
from . import runtime
from .schedulers import environment

MARK = "expman preflight: "
TIMEOUT_S = 120.0


def load_once(folder: JobFolder, launch: ev.Launched) -> tuple[list[str], dict[str, str]]:
    """On the cluster: raise if the function cannot be loaded.

    Return warnings if that is not sure, and the versions of what the workers' Python has installed.
    """
    untried = "The function could not be test-loaded before queueing, as"
    command = runtime.command(folder, launch, "preflight")
    has_launcher = len(launch.worker_python) > 1  # which only the nodes may be able to run
    try:
        done = subprocess.run(
            command,
            env=environment.for_local_job(),
            cwd=launch.workdir,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return [f"{untried} that took over {TIMEOUT_S:g} s."], {}
    except OSError as error:
        done = subprocess.CompletedProcess(command, 1, "", str(error))
    said = "\n".join(done.stderr.strip().splitlines()[-5:])
    reports = [line for line in done.stdout.splitlines() if line.startswith(MARK)]
    # What a prologue loads is not there yet, and a prologue is not ours to run on a login node.
    may_differ = launch.has_prologue
    if not reports:
        if has_launcher or may_differ:
            return [f"{untried} {command[0]} did not start it here: {said}"], {}
        raise ExpmanError(
            f"{command[0]} cannot run a worker: {said}\nCorrect `python` in the profile."
        )
    report = json.loads(reports[-1].removeprefix(MARK))
    if report is None:
        raise ExpmanError(
            f"A fresh process died (exit code {done.returncode}) while it loaded the function, so the trials would die too. "
            f"Create objects that need compiled code inside the function. {said}"
        )
    problem, lacks_something, warnings, packages = report
    if problem and not (lacks_something and may_differ):
        raise ExpmanError(problem)
    if problem:
        warnings = [
            f"{problem}\nThe run was submitted anyway, because job_script_prologue may fix this."
        ]
    return warnings, packages
