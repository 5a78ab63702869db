"""Finds what a command line names: a run, a trial, a function or a script."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ..freezing.programs.scripts import NOTEBOOK, script
from ..manager.guards import check_trial
from ..model.errors import ExpmanError, NotFoundError, no_such_file, suggest
from ..model.names import parse_id
from ..model.terminal import say
from ..parameters.values import look_up
from ..store.project import Project
from ..store.run_folder import RunFolder
from .console import tell


def no_runs(project: Project) -> str:
    """Return the message for a project that has no runs."""
    return f"There are no runs in {project.root} yet. `expman run --help` shows how to start one."


def newest_readable(runs: list[RunFolder]) -> RunFolder:
    """Return the newest run that can be read, with a warning for each that may be newer."""
    errors: dict[str, ExpmanError] = {}
    dated = []
    for run in runs:
        try:
            dated.append((run.submitted.created, run))
        except ExpmanError as error:
            errors[run.id] = error
    for _, run in sorted(dated, key=lambda pair: pair[0], reverse=True):
        try:
            run.snapshot()
        except ExpmanError as error:
            errors[run.id] = error
            continue
        for id, cause in errors.items():
            say(f"Warning: {id} cannot be read. {cause}", file=sys.stderr)
        return run
    raise errors.popitem()[1]


def run_or_trial(text: str | None) -> tuple[RunFolder, int | None]:
    """Return the run that an id names, and its trial if it names one. No id means the newest run."""
    project = Project.find()
    if text is None:
        if not (runs := project.runs()):
            raise NotFoundError(no_runs(project))
        tell(run=(run := newest_readable(runs)))
        return run, None
    named = parse_id(text)
    run = project.run(named)
    trial = None if named.trial is None else check_trial(run, named.trial)
    tell(run=run, trial=trial)
    return run, trial


def whole_run(text: str) -> RunFolder:
    """Return the run that an id names. A trial's id is refused."""
    run, trial = run_or_trial(text)
    if trial is not None:
        raise ExpmanError(
            f"{text} is a trial, but this command needs a whole run, such as {run.id}."
        )
    return run


def whole_runs(texts: Iterable[str]) -> list[RunFolder]:
    """Return the runs that these ids name, each once."""
    runs = list({run.id: run for run in map(whole_run, texts)}.values())
    tell(runs=runs)
    return runs


def exact_run(text: str) -> RunFolder:
    """Return a run that is named in full, for a command that cannot be undone."""
    run = whole_run(text)
    if parse_id(text).run is None:
        ids = ", ".join(other.id for other in Project.find().runs(run.experiment)[-10:])
        raise ExpmanError(f"This cannot be undone, so name the run in full: {ids}.")
    return run


def one_trial(text: str) -> tuple[RunFolder, int]:
    """Return the run and the trial that an id names. A run's id is refused."""
    run, trial = run_or_trial(text)
    if trial is None:
        raise ExpmanError(f"{text} is a run, but this command needs one trial, such as {run.id}:0.")
    return run, trial


def find(
    target: str, namespace: Mapping[str, Any] | None, style: str | None = None
) -> Callable[..., Any]:
    """Return the function or the script that a command line names.

    `train.py`, `train.ipynb`, `train.py:train` and `package.module:train` work anywhere. `train` needs a notebook.
    """
    if target.endswith((".py", NOTEBOOK)) and "=" not in target:
        return script(target, style)
    if style:
        raise ExpmanError(
            f"--style is for a script, such as train.py, but {target} is not a script."
        )
    where, colon, name = target.rpartition(":")
    if colon:
        module = _import(where)
        if not hasattr(module, name):
            raise ExpmanError(f"{where} has no function {name!r}.{suggest(name, dir(module))}")
        function = getattr(module, name)
    elif namespace is None or "=" in target:
        example = "train.py:train" if namespace is None else "train"
        raise ExpmanError(
            f"{target!r} does not name a function. Name it first, as in: run {example} lr=0.1,0.01"
        )
    else:
        function = look_up(target, namespace)
    if not callable(function):
        raise ExpmanError(f"{target} is not a function: its type is {type(function).__name__}.")
    found: Callable[..., Any] = function
    return found


def _import(where: str) -> ModuleType:
    path = Path(where).absolute() if where.endswith(".py") else None
    if path and not path.is_file():
        raise ExpmanError(no_such_file(where, path, "*.py"))
    # As for `python train.py`: the file's neighbours can be imported.
    folder = str(path.parent if path else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = importlib.import_module(path.stem if path else where)
    except (Exception, SystemExit) as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(folder)
        ]
        place = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
        raise ExpmanError(
            f"Importing {where} failed{place}: {type(error).__name__}: {error}"
        ) from None
    if path and Path(getattr(module, "__file__", None) or "").resolve() != path.resolve():
        raise ExpmanError(
            f"{where} has the name of another module that is in use ({path.stem}). Rename the file."
        )
    return module
