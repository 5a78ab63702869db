"""Tries a run's function where it is submitted, so that no job waits for hours only to die."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.spec import Param, examples, value_key
from ..store.job_folder import JobFolder
from . import runtime
from .schedulers import environment

MARK = "expman preflight: "
TIMEOUT_S = 120.0
_MOST_TRIED = 60


def covering(trials: Iterable[Mapping[str, Param]]) -> list[dict[str, Param]]:
    """Choose a few trials that between them have as many of the values as they can."""
    seen, chosen = set[Any](), list[dict[str, Param]]()
    for params in trials:
        own = {(name, value_key(value)) for name, value in params.items()} | {frozenset(params)}
        if len(chosen) < _MOST_TRIED and not own <= seen:
            seen |= own
            chosen.append(dict(params))
    return chosen


def of_grid(grid: Mapping[str, Sequence[Param]]) -> list[dict[str, Param]]:
    """Where every combination may be a trial, each parameter's nth values go together."""
    given = examples(grid)
    places = zip_longest(
        *(range(min(len(own), _MOST_TRIED)) for own in given.values()), fillvalue=0
    )
    return [{n: given[n][p] for n, p in zip(given, row, strict=True)} for row in places] or [{}]


def try_values(run: Path, launch: ev.Launched, trials: list[dict[str, Param]]) -> None:
    """Raise if a run's program would not get these values. A run's own folder has all that this needs."""
    with tempfile.TemporaryDirectory() as scratch:
        runtime.install(copy := Path(scratch, "runtime.zip"))
        python = launch.worker_python or [launch.python]
        _load([*python, str(copy), "preflight", str(run), str(launch.chapter)], launch, trials)


def load_once(
    folder: JobFolder, launch: ev.Launched, trials: list[dict[str, Param]]
) -> tuple[list[str], dict[str, str], list[str]]:
    """On the cluster: raise if the function cannot be loaded, or a program would not get these values.

    Return warnings if that is not sure; the versions of what the workers' Python has installed;
    and the parameters that a script keeps as text, though they were typed as numbers.
    """
    return _load(runtime.command(folder, launch, "preflight"), launch, trials)


def _load(
    command: list[str], launch: ev.Launched, trials: list[dict[str, Param]]
) -> tuple[list[str], dict[str, str], list[str]]:
    untried = "The function could not be test-loaded before queueing, as"
    has_launcher = len(launch.worker_python) > 1  # which only the nodes may be able to run
    try:
        done = subprocess.run(
            command,
            env=environment.for_local_job(),
            cwd=launch.workdir,
            input=json.dumps(trials),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return [f"{untried} that took over {TIMEOUT_S:g} s."], {}, []
    except OSError as error:
        done = subprocess.CompletedProcess(command, 1, "", str(error))
    said = "\n".join(done.stderr.strip().splitlines()[-5:])
    reports = [line for line in done.stdout.splitlines() if line.startswith(MARK)]
    # What a prologue loads is not there yet, and a prologue is not ours to run on a login node.
    may_differ = launch.has_prologue
    if not reports:
        if has_launcher or may_differ:
            return [f"{untried} {command[0]} did not start it here: {said}"], {}, []
        raise ExpmanError(
            f"{command[0]} cannot run a worker: {said}\nCorrect `python` in the profile."
        )
    report = json.loads(reports[-1].removeprefix(MARK))
    if report is None:
        raise ExpmanError(
            f"A fresh process died (exit code {done.returncode}) while it loaded the function, so the trials would die too. "
            f"Create objects that need compiled code inside the function. {said}"
        )
    problem, lacks_something, warnings, packages, texts = report
    if problem and not (lacks_something and may_differ):
        raise ExpmanError(problem)
    if problem:
        warnings = [
            f"{problem}\nThe run was submitted anyway, because job_script_prologue may fix this."
        ]
    return warnings, packages, texts
