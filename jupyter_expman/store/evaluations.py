"""Copies the scores that an evaluation's own run has found to the run whose trials they are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.names import parse_id
from ..model.state import RunState
from ..model.status import FAILED, Status
from . import changes
from .project import Project
from .run_folder import RunFolder

SCORED = "of_trial"  # the one parameter of such a run


def _sibling(run: RunFolder, id: str, uid: str) -> RunFolder | None:
    with suppress(ExpmanError):  # it was deleted, or this run came here without it
        other = Project(run.store.parent).run(parse_id(id))
        return other if other.submitted.uid == uid else None
    return None


def run_of(run: RunFolder, one: changes.Evaluation) -> RunFolder | None:
    return _sibling(run, one.run, one.uid)


def live(run: RunFolder, known: changes.Changes) -> list[RunFolder]:
    """Return the runs that were still evaluating this one at their last refresh."""
    return [
        found
        for one in known.evaluations
        if one.is_live and (found := _sibling(run, one.run, one.uid))
    ]


def hand_over(run: RunFolder, state: RunState) -> None:
    spec, about = run.submitted, run.submitted.evaluates
    if not about or not (scored := _sibling(run, about["run"], about["uid"])):
        return
    found = changes.Evaluation(
        run.id,
        spec.uid,
        spec.created,
        about["name"],
        about["fingerprint"],
        state.live,
        about["attempts"],
    )
    refusal = ""
    for number, trial in enumerate(state.trials):
        own = str(spec.params(number, trial.drawn).get(SCORED))
        if own not in found.attempts:
            continue
        if trial.current and state.conditions.set_of(trial.current.start):
            found.errors[own] = (
                f"It has no score from {run.id}, as that would be on other data or packages than the others'. Evaluate again."
            )
        elif trial.status is Status.COMPLETE and trial.result:
            found.values[own] = trial.result.returned
        elif trial.current and trial.current.end and trial.current.end.code == ev.NAME_TAKEN:
            refusal = trial.reason
        elif trial.status in FAILED:
            found.errors[own] = f"The evaluation {run.id} failed for this trial. {trial.reason}"
    found = replace(found, values={}, errors={}, refusal=refusal) if refusal else found
    # NaN equals nothing, and its text does.
    if repr(found) not in map(repr, scored.changes().evaluations):
        changes.write_evaluation(scored.path, found)
