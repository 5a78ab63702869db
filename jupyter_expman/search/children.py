"""The trials that an extension with `from_checkpoint` names: each row, as a child of the trials that it suits."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..model import lineage
from ..model.errors import ExpmanError
from ..model.spec import (
    MAX_TRIALS,
    SEED,
    Drawn,
    Param,
    Parent,
    RunSpec,
    parent_of,
    shown,
    value_key,
    with_notes,
)
from ..model.state import RunState
from ..model.status import Status
from ..model.units import first_few

_MOST_PAIRS = 20 * MAX_TRIALS
_UNKNOWN = "default"  # in place of a value that the parent was not given, and has not told


class Family(NamedTuple):
    children: list[Drawn]
    left_out: dict[int, str]  # the chosen trials that cannot be continued, each with why

    @property
    def remark(self) -> str:
        by_cause: dict[str, list[str]] = {}
        for number, why in sorted(self.left_out.items()):
            by_cause.setdefault(why, []).append(str(number))
        return " ".join(
            f"Trial {numbers[0]} cannot be continued, as {why}."
            if len(numbers) == 1
            else f"Trials {first_few(numbers, 5)} cannot be continued. For each, {why}."
            for why, numbers in by_cause.items()
        )


def family(
    submitted: RunSpec,
    state: RunState,
    rows: Sequence[Drawn],
    chosen: Sequence[int],
    defaults: Mapping[str, Param],
    *,
    only_nearest: bool,
    why_not: Callable[[int], str] = lambda number: "",
) -> Family:
    """With `only_nearest`, a row goes to the chosen trials that it changes in the fewest parameters."""
    if len(rows) * len(chosen) > _MOST_PAIRS:
        raise ExpmanError(
            f"That would match {len(rows):,} rows with {len(chosen):,} trials. Give fewer values, or give `top`."
        )
    spec, trials = state.spec_now(submitted), state.trials
    had = {n: {**defaults, **spec.params(n, trials[n].drawn)} for n in chosen}
    found, causes = Family([], {}), dict[int, str]()
    for row in rows:
        changes = {n: _changes(had[n], row) for n in chosen}
        if chosen and all(SEED in was for was in changes.values()):
            raise ExpmanError(
                f"A continued trial keeps its parent's seed, so it cannot get seed={shown(row[SEED])!r}. "
                "To add seeds, extend the run without from_checkpoint."
            )
        # One that was cut short can go on with the values that it had.
        changes = {
            n: was
            for n, was in changes.items()
            if SEED not in was and (was or trials[n].status is not Status.COMPLETE)
        }
        furthest = _furthest(state, row, {number: had[number] for number in changes})
        fewest = min((len(changes[number]) for number in furthest), default=0)
        for number in furthest:
            if only_nearest and len(changes[number]) > fewest:
                continue
            if number not in causes:
                causes[number] = lineage.why_no_parent(state, number) or why_not(number)
            if causes[number]:
                found.left_out[number] = causes[number]
            else:
                found.children.append(_child(submitted, state, number, row, changes[number]))
    if found.left_out and not found.children:
        raise ExpmanError(
            f"{found.remark} To train from the start, extend the run without from_checkpoint."
        )
    return found


def _changes(had: Mapping[str, Param], row: Drawn) -> dict[str, Param]:
    """Return the values that a row replaces."""
    return {
        name: shown(had.get(name, _UNKNOWN))
        for name, value in row.items()
        if name not in had or value_key(had[name]) != value_key(value)
    }


def _furthest(state: RunState, row: Drawn, had: Mapping[int, Mapping[str, Param]]) -> list[int]:
    """Leave out a trial whose child has come part of the way to the row's values already."""
    behind = set()
    for number in (n for n in had if not lineage.why_no_parent(state, n)):
        for parent in lineage.ancestors(state, number):
            steps = parent.was[-1].items()
            if not all(n in row and _is_between(v, had[number].get(n), row[n]) for n, v in steps):
                break
            behind.add(parent.trial)
    return [number for number in had if number not in behind]


def _is_between(start: Param, now: Param, goal: Param) -> bool:
    start = -math.inf if start == _UNKNOWN else start
    if (
        isinstance(start, int | float)
        and isinstance(now, int | float)
        and isinstance(goal, int | float)
    ):
        return min(start, goal) <= now <= max(start, goal)
    return value_key(now) == value_key(goal)


def _child(
    submitted: RunSpec, state: RunState, number: int, row: Drawn, was: dict[str, Param]
) -> Drawn:
    trial = state.trials[number]
    assert trial.result
    earlier = grandparent.was if (grandparent := parent_of(trial.drawn)) else []
    seed = submitted.trial_seed(number, trial.drawn)
    parent = Parent(
        number, trial.result.attempt, trial.restarts, trial.folder, seed, [*earlier, was]
    )
    return with_notes({**submitted.params(number, trial.drawn), **row}, continues=parent._asdict())
