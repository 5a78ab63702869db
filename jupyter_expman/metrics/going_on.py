"""Tells from its metrics file whether an attempt of a continued trial went on from what was saved."""

from __future__ import annotations

from typing import NamedTuple

from .reader import Folder, History, read_attempt, read_history, takes_up

_POINTS_OF_A_TRAINING = 3  # fewer may be a baseline, measured before the checkpoint is loaded


class Beginning(NamedTuple):
    went_on: bool
    has_started_over: bool  # beyond doubt, while it still runs
    own: History  # of this attempt alone


def of_attempt(folder: Folder, trial: int, attempt: int) -> Beginning:
    """It went on if it restored a checkpoint. Or if it read a saved file, and its curves follow on."""
    own = read_attempt(folder.attempt_file(trial, attempt, "metrics"), attempt, None)
    if own.kept or not own.parent:
        return Beginning(bool(own.kept), False, own)
    before = read_history(folder, *(own.parent if own.inherits else (trial, attempt - 1)))
    shared = [own.series[name] for name in own.series.keys() & before.series.keys()]
    own.continues = False  # that the files were there is no evidence
    follows_on = not shared or takes_up(before, own)
    went_on = bool(own.reads) and follows_on and not own.ignored_checkpoint
    is_training = any(len(series.step) >= _POINTS_OF_A_TRAINING for series in shared)
    return Beginning(went_on, not went_on and is_training, own)
