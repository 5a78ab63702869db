"""The trials of an evaluation. Each has a note of the one result that it scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import events as ev
from .spec import Drawn, Param, RunSpec, Scalar, note_in, with_notes
from .status import WITH_RESULT, Cause
from .trial_state import TrialState

SCORED = "of_trial"  # their one parameter
_OF_OUTPUT = (
    "attempt",
    "status",
    "output",
    "output_has_code",
    "python_version",
    "returned",
    "sizes",
    "warnings",
)


def can_be_scored(end: ev.AttemptEnded | None) -> bool:
    """A trial that was ended by pruning has no output."""
    if end is None or end.status not in WITH_RESULT:
        return False
    return not (end.cause == Cause.PRUNED and end.output == "none")


def trial_for(
    id: str,
    spec: RunSpec,
    trial: TrialState,
    places: tuple[str, str, str],
    later: Mapping[str, Scalar] | None = None,
) -> Drawn:
    """Return the trial that scores this one. `later` is what other evaluations have added to it.

    The note has the fields of `trial.finished.Source`.
    """
    end = trial.result
    assert end
    logged = {name: values[0] for name, values in end.metrics.items()}
    params, metrics = spec.params(end.trial, trial.drawn), {**logged, **end.returned}
    source = {
        "id": f"{id}:{end.trial}",
        "params": params,
        "nested": spec.nested,
        "metrics": {**metrics, **(later or {})},
        "seed": spec.trial_seed(end.trial, trial.drawn),
        "end": {field: getattr(end, field) for field in _OF_OUTPUT},
        "manifest": trial.counted[-1].start.version,
        **dict(zip(("objects_in", "output_in", "files_in"), places, strict=True)),
        "folder": trial.folder,
        "restarts": trial.restarts,
        "files_bytes": end.sizes.get("files", 0),
        "columns": [*params, *metrics, *end.info],
    }
    return with_notes({SCORED: end.trial}, source=source)


def added(first: int, trials: list[Drawn]) -> ev.Extended:
    name = f"results-{first}-to-{first + len(trials)}"
    return ev.Extended(request=name, key=name, trials=trials, first=first)


def source_in(drawn: Drawn | None) -> dict[str, Any]:
    """It is empty for a trial of any other run."""
    return note_in(drawn, "source") or {}


def without_source(drawn: Drawn | None) -> Drawn | None:
    return with_notes(drawn, source=None) if source_in(drawn) else drawn


def result_of(drawn: Drawn | None) -> dict[str, int]:
    """Return the attempt that it scores, by that trial's number."""
    source = source_in(drawn)
    return {str(drawn[SCORED]): source["end"]["attempt"]} if drawn and source else {}


def ruled_by(spec: RunSpec, number: int, drawn: Drawn | None) -> dict[str, Param]:
    """Return the values that choose a trial's `resources`. A score gets those of the trial that it is of."""
    return {**source_in(drawn).get("params", {}), **spec.params(number, drawn)}
