"""The trials that an extension names: each of its rows, with the run's values of the other parameters."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.spec import (
    MAX_TRIALS,
    Drawn,
    Objective,
    Param,
    RunSpec,
    original,
    parent_of,
    setting_key,
    with_notes,
)
from ..model.standings import Standings
from ..model.state import RunState
from ..parameters.only_if import OnlyIf
from ..parameters.where import Where
from . import children


def too_many(size: int) -> ExpmanError:
    return ExpmanError(
        f"The run would have {size:,} trials, and a run holds at most {MAX_TRIALS:,}. Add fewer values, or give `top`."
    )


def combined(rows: Sequence[Drawn], settings: Sequence[Drawn], spec: RunSpec) -> Iterator[Drawn]:
    others = {names: _without(settings, names, spec) for names in {frozenset(row) for row in rows}}
    if (size := sum(len(others[frozenset(row)]) for row in rows)) > 2 * MAX_TRIALS:
        raise too_many(size)
    for row in rows:
        yield from ({**rest, **row} for rest in others[frozenset(row)])


def _without(settings: Sequence[Drawn], names: frozenset[str], spec: RunSpec) -> list[Drawn]:
    found: dict[Hashable, Drawn] = {}
    for setting in settings:
        rest = {name: value for name, value in setting.items() if name not in names}
        found.setdefault(setting_key(rest, spec.defaults), rest)
    return list(found.values())


def allowed(
    trials: list[Drawn], where: str, spec: RunSpec, defaults: Mapping[str, Param]
) -> list[Drawn]:
    """Apply the run's `only_if`, and then this condition."""
    if spec.only_if:
        only_if = OnlyIf(spec.only_if, {name: spec.values(name) for name in spec.grid})
        completed = (whole for trial in trials for whole in only_if.completed(trial))
        trials = list({(setting_key(t, {}), repr(parent_of(t))): t for t in completed}.values())
    if not where:
        return trials
    known = {**defaults, **{name: spec.values(name)[0] for name in spec.grid}}
    test = Where(where, {name: [value] for name, value in known.items()})
    lacking = dict.fromkeys(spec.only_if)
    return [trial for trial in trials if test.passes({**known, **defaults, **lacking, **trial})]


def best_settings(submitted: RunSpec, standings: Standings, top: int) -> list[Drawn]:
    trials = standings.state.trials
    return [submitted.params(n, trials[n].drawn) for n in best_trials(standings, top)]


def best_trials(standings: Standings, top: int) -> list[int]:
    """Return the trials of the best settings, without the reruns of `confirm`."""
    if not (best := standings.top(top)):
        raise ExpmanError(
            f"No trial has a score for {standings.spec.objectives[0].label}, so `top` cannot choose the best trials."
        )
    trials = standings.state.trials
    return [n for setting in best for n in setting.trials if original(trials[n].drawn) is None]


def due(state: RunState) -> ev.Deferred | None:
    """Return the extension that has waited for all trials to end, once they have."""
    is_ending = state.asked or (state.search_end and state.search_end.is_fault)
    if state.deferred and state.live and not state.unfinished and not is_ending:
        return next(iter(state.deferred.values()))
    return None


def made(
    submitted: RunSpec, state: RunState, asked: ev.Deferred, check: Callable[[list[Drawn]], None]
) -> list[ev.Event]:
    """Return the records that settle a deferred extension."""
    spec = state.spec_now(submitted).ranked_by([Objective(**asked.objective)])
    event = ev.Extended(
        request=f"{asked.request}-made", key=asked.key, trials=[], defaults=asked.defaults
    )
    event.from_checkpoint, standings, remark = (
        asked.from_checkpoint,
        Standings.recorded(spec, state),
        "",
    )
    try:
        if asked.from_checkpoint:
            best = best_trials(standings, asked.top)
            found = children.family(
                submitted, state, asked.rows, best, asked.defaults, only_nearest=False
            )
            trials, remark = found.children, found.remark
        else:
            trials = list(
                combined(asked.rows, best_settings(submitted, standings, asked.top), spec)
            )
        trials = allowed(trials, asked.where, spec, asked.defaults)
        check([with_notes(trial, whole=True) for trial in trials])
        event.trials = trials
    except ExpmanError as error:
        return [event, ev.Warned(text=f"The best settings were not extended. {error}")]
    return [event, ev.Warned(text=remark)] if remark else [event]
