"""How far each trial came, which counts before its score does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum

from ..events import AttemptEnded
from ..spec import RunSpec
from ..state import RunState, TrialState
from ..status import RESUMABLE, Cause, Status


class Ending(IntEnum):
    """How far a trial came."""

    FINISHED = 0
    STOPPED = 1  # on request
    TIMED_OUT = 2
    PRUNED = 3
    NO_RESULT = 4

    def __init__(self, value: int) -> None:
        # A lower tier always wins. Whoever stops a trial takes its result as it is.
        self.tier = max(value, 1)


_ENDINGS: dict[str, Ending] = {
    Cause.REQUESTED.value: Ending.STOPPED,
    Cause.TIMEOUT.value: Ending.TIMED_OUT,
    Cause.PRUNED.value: Ending.PRUNED,
}


def ending(trial: TrialState) -> Ending:
    return _ENDINGS.get(end.cause, Ending.FINISHED) if (end := trial.result) else Ending.NO_RESULT


def furthest(group: Sequence[int], endings: Mapping[int, Ending] | Sequence[Ending]) -> list[int]:
    """Return the trials of a group that are in its means."""
    first = min([Ending.PRUNED, *map(endings.__getitem__, group)])
    return [number for number in group if endings[number] is first]


def counted(group: Sequence[int], state: RunState) -> list[int]:
    return furthest(group, {number: ending(state.trials[number]) for number in group})


def is_ranked(spec: RunSpec, end: AttemptEnded) -> bool:
    """What an Optuna objective reports as it trains need not be on the scale of what it returns."""
    return not (spec.suggests and end.cause == Cause.PRUNED and not end.returned)


def shortfall(state: RunState) -> str:
    """Of a run whose status is complete: word the trials that have no result, if there are any."""
    lacking = (
        sum(trial.status in RESUMABLE for trial in state.trials)
        if state.status is Status.COMPLETE
        else 0
    )
    if not lacking:
        return ""
    return "no result" if lacking == len(state.trials) else f"{lacking:,} without a result"
