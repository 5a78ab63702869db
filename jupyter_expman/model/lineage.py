"""Trials that continue from another's checkpoint: which can be a parent, and what a child still needs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .spec import Parent, parent_of
from .state import RunState, TrialState
from .status import Cause, Status


def ancestors(state: RunState, number: int) -> Iterator[Parent]:
    """Yield a trial's parent, then that one's, and so on. A parent always has the lower number."""
    while (parent := parent_of(state.trials[number].drawn)) and 0 <= parent.trial < number:
        yield parent
        number = parent.trial


def why_no_parent(state: RunState, number: int) -> str:
    """Say why the journal rules out that a trial is continued, or nothing."""
    if not (end := state.trials[number].result):
        return "it has no result"
    if state.was_thinned(number):
        return "keep_best has deleted its checkpoint"
    if not (end.checkpoint or end.sizes.get("files") or end.wrote):
        return "it saved no checkpoint"
    return ""


def must_inherit(trial: TrialState) -> bool:
    """Tell whether a trial's next attempt begins with a copy of what its parent saved.

    It does until an attempt has gone on from that and saved something, and again after one that
    started over and saved that.
    """
    if not parent_of(trial.drawn):
        return False
    ends = (end for _, end in reversed(trial.attempts[trial.since_restart :]) if end)
    return not next((end.went_on for end in ends if end.has_saved), False)


def awaited(state: RunState) -> set[int]:
    """Return the parents of the trials that are yet to finish, or that a resume would run again."""
    return {
        parent.trial
        for trial in state.trials
        if (parent := parent_of(trial.drawn)) and trial.status is not Status.DISCARDED
        if not (end := trial.latest.result) or end.cause == Cause.TIMEOUT
    }


def legacy(state: RunState, trial: TrialState) -> dict[str, Any] | None:
    """Return what a worker has to know to copy the parent's files for this attempt, if it must."""
    if not (parent := parent_of(trial.drawn)) or not must_inherit(trial):
        return None
    theirs = state.trials[parent.trial]
    end, thinned = theirs.end_of(parent.attempt), state.thinned.get(parent.trial)
    if thinned and thinned.attempt >= parent.attempt:
        return {"lost": "keep_best has deleted it"}
    if not end or (
        theirs.latest.restarts == parent.restarts and theirs.next_attempt > parent.attempt + 1
    ):
        return {"lost": "that trial has been resumed since, and has replaced it"}
    return {"checkpoint": end.checkpoint, "files": end.sizes.get("files", 0), "wrote": end.wrote}
