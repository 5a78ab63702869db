"""Finds the checkpoints that an extension continues from, in the job folder or among the downloads."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ...model.spec import Parent
from ...model.state import RunState
from ...store import inheritance
from ...store.layout import Layout
from ...store.run_folder import RunFolder
from .. import guards


def why_missing(run: RunFolder, state: RunState) -> Callable[[int], str]:
    """Return what says why a finished trial's checkpoint is no longer there, or nothing."""
    folder = guards.folder_of(run, guards.launch_of(run, state))

    def why(number: int) -> str:
        trial = state.trials[number]
        assert trial.result
        saved = [trial.restarts, trial.folder, trial.result.checkpoint]
        saved.append(trial.result.sizes.get("files", 0))
        if _has(run.kept.path, number, saved):
            return ""
        if state.was_cleaned(number):
            return "its checkpoint and files were not downloaded before a cleanup"
        # This host may see the job folder as it was a minute ago. The trial's worker waits for it.
        if folder.call(_has, folder.path, number, saved) or (folder.exists() and folder.may_lag()):
            return ""
        return "the job folder no longer has its checkpoint and files"

    return why


def _has(path: Path, number: int, saved: list[int]) -> bool:
    restarts, folder, checkpoint, files_bytes = saved
    parent = Parent(number, 0, restarts, folder, 0, [])
    return inheritance.is_whole(Layout(path).home_of(number), parent, checkpoint, files_bytes)
