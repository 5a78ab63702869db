"""The reruns of `confirm`: the leading settings again, on seeds that had no part in choosing them."""

from __future__ import annotations

import itertools
from collections.abc import Hashable

from ..model import events as ev
from ..model.settings import SEED, seeds_of
from ..model.spec import (
    MAX_TRIALS,
    Drawn,
    Param,
    RunSpec,
    of_literal,
    original,
    parent_of,
    with_notes,
)
from ..model.standings import Ending, Standings
from ..model.standings.noise import FEWEST_SEEDS, LEADERS
from ..model.state import RunState
from ..model.status import Status

__all__ = ["FEWEST_SEEDS", "LEADERS", "made", "new_seeds", "original", "reruns", "seeds_had"]

_FIRST_SEED = 100_000  # clear of those that people choose


def seeds_had(spec: RunSpec) -> int:
    """Return how many seeds a setting has before any rerun."""
    return len(spec.grid.get(SEED, [0])) if spec.strategy == "grid" else 1


def new_seeds(spec: RunSpec, confirm: int) -> int:
    return max(FEWEST_SEEDS, confirm - seeds_had(spec))


def reruns(
    submitted: RunSpec, state: RunState, confirm: int, leaders: int = LEADERS
) -> list[Drawn]:
    """Return the trials that the leaders lack. All get one seed before any gets the next."""
    spec, trials = state.spec_now(submitted), state.trials
    if len(spec.objectives) != 1:
        return []
    seed_of = seeds_of(spec, state)
    taken = {seed_of(n) for n, trial in enumerate(trials) if original(trial.drawn) is None}
    found: list[tuple[int, Drawn]] = []
    for setting in Standings.recorded(spec, state).top(leaders):
        if setting.ending is Ending.TIMED_OUT:  # as its reruns would
            continue
        if parent_of(trials[setting.trials[0]].drawn):  # a new seed has no checkpoint to continue
            continue
        old = [n for n in setting.trials if original(trials[n].drawn) is None]
        whole = [n for n in old if trials[n].status is Status.COMPLETE]
        first, has = [*whole, *old, *setting.trials][0], {*map(seed_of, setting.trials)}
        params = submitted.params(first, trials[first].drawn)
        found += [
            (seed, with_notes({**params, SEED: seed}, confirms=first))
            for seed in _seeds(spec, taken, max(FEWEST_SEEDS, confirm - len(whole)))
            if seed not in has
        ]
    return [drawn for _, drawn in sorted(found, key=lambda pair: pair[0])]


def _seeds(spec: RunSpec, taken: set[Hashable], count: int) -> list[int]:
    every = itertools.count(_FIRST_SEED + spec.seed % _FIRST_SEED)
    return [*itertools.islice((seed for seed in every if seed not in taken), count)]


def made(submitted: RunSpec, state: RunState, confirm: int, leaders: int) -> ev.Extended:
    """Return the record that settles the reruns which a run owes."""
    trials = reruns(submitted, state, confirm, leaders)[: MAX_TRIALS - len(state.trials)]
    text = state.seen_defaults.get(SEED)
    # With a default such as None, the first trial had a seed of its own.
    usual: Param = of_literal(text) if text else None
    defaults: dict[str, Param] = {SEED: usual} if isinstance(usual, int) else {}
    key = state.reruns_key
    return ev.Extended(request=key, key=key, trials=trials, defaults=defaults)
