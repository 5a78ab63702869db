"""Finds the run or the trial that a command line names."""

from __future__ import annotations

from collections.abc import Iterable

from ..manager.guards import check_trial
from ..model.errors import ExpmanError, NotFoundError
from ..model.names import parse_id
from ..store.project import Project
from ..store.run_folder import RunFolder


def no_runs(project: Project) -> str:
    return f"There are no runs in {project.root} yet. `expman run --help` shows how to start one."


def _created(run: RunFolder) -> float:
    try:
        return run.spec.created
    except ExpmanError:  # `list` names it
        return 0


def run_or_trial(text: str | None) -> tuple[RunFolder, int | None]:
    """With no id, it is the project's newest run."""
    project = Project.find()
    if text is None:
        if not (runs := project.runs()):
            raise NotFoundError(no_runs(project))
        return max(runs, key=_created), None
    named = parse_id(text)
    run = project.run(named)
    return run, None if named.trial is None else check_trial(run, named.trial)


def whole_run(text: str) -> RunFolder:
    run, trial = run_or_trial(text)
    if trial is not None:
        raise ExpmanError(f"{text} is a trial, and this needs a whole run, such as {run.id}.")
    return run


def whole_runs(texts: Iterable[str]) -> list[RunFolder]:
    return list({run.id: run for run in map(whole_run, texts)}.values())


def exact_run(text: str) -> RunFolder:
    """For what cannot be undone, an experiment's name does not stand for its latest run."""
    run = whole_run(text)
    if parse_id(text).run is None:
        ids = ", ".join(other.id for other in Project.find().runs(run.experiment)[-10:])
        raise ExpmanError(f"This cannot be undone, so name the run in full: {ids}.")
    return run


def one_trial(text: str) -> tuple[RunFolder, int]:
    run, trial = run_or_trial(text)
    if trial is None:
        raise ExpmanError(f"{text} is a run, and this needs one trial, such as {run.id}:0.")
    return run, trial
