"""Copies the scores that an evaluation's own run has found to the run whose trials they are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.names import parse_id
from ..model.scored import SCORED, result_of
from ..model.spec import RunSpec
from ..model.state import RunState
from ..model.status import FAILED, Status
from . import changes
from .project import Project
from .run_folder import RunFolder


def _sibling(store: Path, id: str, uid: str) -> RunFolder | None:
    with suppress(ExpmanError):  # it was deleted, or this run came here without it
        other = Project(store.parent).run(parse_id(id))
        return other if other.submitted.uid == uid else None
    return None


def run_of(run: RunFolder, one: changes.Evaluation) -> RunFolder | None:
    return _sibling(run.store, one.run, one.uid)


def scored_run(store: Path, spec: RunSpec) -> RunFolder | None:
    """Of an evaluation, return the run that it scores."""
    about = spec.evaluates
    return _sibling(store, about["run"], about["uid"]) if about else None


def live(run: RunFolder, known: changes.Changes) -> list[RunFolder]:
    """Return the runs that were still evaluating this one at their last refresh."""
    return [found for one in known.evaluations if one.is_live and (found := run_of(run, one))]


def _clash(found: changes.Evaluation, known: list[changes.Evaluation]) -> str:
    """Two functions that are queued side by side cannot know each other's columns."""
    new = found.columns.difference(*(one.columns for one in known if one.uid == found.uid))
    for other in (one for one in known if one.name != found.name):
        if names := sorted(new & other.columns):
            return f"The table has {', '.join(names[:3])} already. Make {found.name} return another name."
    return ""


def hand_over(run: RunFolder, state: RunState) -> None:
    spec, about = run.submitted, run.submitted.evaluates
    if not (scored := scored_run(run.store, spec)):
        return
    found = changes.Evaluation(
        run.id,
        spec.uid,
        spec.created,
        about["name"],
        about["fingerprint"],
        state.live,
        dict(about.get("attempts", {})),
    )
    refusal = ""
    for number, trial in enumerate(state.trials):
        own = str(spec.params(number, trial.drawn).get(SCORED))
        found.attempts.update(result_of(trial.drawn))
        if own not in found.attempts:
            continue
        for cells in (found.values, found.errors):  # of its result before a restart
            cells.pop(own, None)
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
    known = scored.changes().evaluations
    refusal = refusal or _clash(found, known)
    found = replace(found, values={}, errors={}, refusal=refusal) if refusal else found
    # NaN equals nothing, and its text does.
    if repr(found) not in map(repr, (one for one in known if one.uid == found.uid)):
        changes.write_evaluation(scored.path, found)
