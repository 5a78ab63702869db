"""Deletes a whole run."""

from __future__ import annotations

from ...files import DamagedError
from ...log import logged
from ...model.errors import ExpmanError, explaining
from ...store import changes, evaluations
from ...store.job_folder import JobFolder
from ...store.run_folder import RunFolder
from .. import guards, kinds
from ..sync.cleanup import cleanup, last_refresh
from . import stop_restart


def delete(run: RunFolder) -> None:
    """Delete a run from the project, with its job folder. Its evaluations are canceled."""
    with explaining(f"delete {run.id}"):
        try:
            state = run.snapshot().state
        except DamagedError:
            return _remove(run)  # its job folder cannot be told from another run's, and stays
        if not kinds.of(run, state).owns_jobs(state):
            return _remove(run)
        if not run.owns(folder := guards.folder_of(run, guards.launch_of(run, state))):
            if not run.original(folder):  # then its jobs may have no one else to end them
                guards.check_ended(run, last_refresh(run, force=True), "deleted")
            return _remove(run)
        guards.check_ended(run, last_refresh(run, force=True), "deleted")
        _cancel_evaluations(run)
        cleanup(run, force=True, keeps_figures=False)
        _remove(run)


def _cancel_evaluations(run: RunFolder) -> None:
    for scoring in evaluations.live(run, run.changes()):
        launch = guards.launch_of(scoring, scoring.snapshot().state)
        if not scoring.original(guards.folder_of(scoring, launch)):
            stop_restart.ask(scoring, "cancel")


def _remove(run: RunFolder) -> None:
    from ...tensorboard import event_files  # which imports NumPy

    with logged(
        f"find the event files of {run.id}", DamagedError
    ):  # the run's record says where they are
        folder = event_files.path(run.store, run.experiment, run.submitted.output_path)
        if not isinstance(run.kept, JobFolder) or run.owns(run.kept):
            event_files.remove(folder, run.number)
    run.delete()


def drop_if_refused(run: RunFolder, scoring: RunFolder) -> None:
    """If an evaluation has ended on a name that was taken, leave no trace of it, and raise."""
    uid = scoring.submitted.uid
    if refusal := next((one.refusal for one in run.changes().evaluations if one.uid == uid), ""):
        delete(scoring)
        changes.forget_evaluation(run.path, uid)
        raise ExpmanError(f"{run.id} was not evaluated. {refusal}")
