"""The one rule for best. Every question of rank is answered here.

- With seeds, settings compete, and two settings are compared on the seeds that they share.
- A trial that timed out or was pruned never outranks a finished one.
- A setting's mean has only those of its trials that came furthest.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from . import fronts
from .events import AttemptEnded
from .settings import SEED, repeated
from .spec import Objective, RunSpec, value_key
from .state import RunState, TrialState
from .status import RESUMABLE, Cause, Status

Scores = Mapping[int, Sequence[float | None]]  # by trial, one for each objective
Losses = tuple[float, ...]  # one for each objective; lower is better
_Merit = tuple[
    bool, bool, int, Losses
]  # of a trial: it has no result, no score, its tier, its losses

# So many leading settings are compared with each other, seed by seed. The rest follow by their means.
_COMPARED = 100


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


def counted(group: Iterable[int], state: RunState) -> list[int]:
    """Return the trials of a group that are in its means."""
    endings = {number: ending(state.trials[number]) for number in group}
    furthest = min([Ending.PRUNED, *endings.values()])
    return [number for number, own in endings.items() if own is furthest]


def is_ranked(spec: RunSpec, end: AttemptEnded) -> bool:
    """What an Optuna objective reports as it trains need not be on the scale of what it returns."""
    return not (spec.suggests and end.cause == Cause.PRUNED and not end.returned)


class Setting(NamedTuple):
    """What competes. In a run without seeds, it is one trial."""

    trials: list[int]
    counted: list[int]
    ending: Ending  # of those
    losses: dict[Hashable, Losses]  # of those that have every score, by seed
    mean: Losses  # empty if there are none


def _mean(losses: Sequence[Losses]) -> Losses:
    return tuple(math.fsum(x / len(losses) for x in own) for own in zip(*losses, strict=True))


def _like_for_like(one: Setting, other: Setting) -> tuple[Losses, Losses]:
    """Return the means by which two settings compare."""
    if one.losses.keys() == other.losses.keys():
        return one.mean, other.mean
    if shared := one.losses.keys() & other.losses.keys():
        return _mean([one.losses[s] for s in shared]), _mean([other.losses[s] for s in shared])
    # The one with fewer seeds may have been lucky, so it meets the other's luckiest.
    count = min(len(one.losses), len(other.losses))
    return _mean(sorted(one.losses.values())[:count]), _mean(sorted(other.losses.values())[:count])


def _beats(one: Setting, other: Setting) -> bool:
    """Of two that tie, the one with more seeds wins."""
    if one.ending.tier != other.ending.tier:
        return one.ending.tier < other.ending.tier
    ours, theirs = _like_for_like(one, other)
    if ours == theirs:
        return len(one.losses) > len(other.losses)
    return all(a <= b for a, b in zip(ours, theirs, strict=True))


def in_order(settings: Sequence[Setting], compared: int = _COMPARED) -> list[int]:
    """Return the places in `settings`, the best first and those with no score last.

    Comparisons on shared seeds can go in a circle. So the settings with the most seeds are placed
    first, and each further one goes behind the last that it does not beat.
    """

    def by_mean(n: int) -> tuple[int, Losses]:
        return settings[n].ending.tier, settings[n].mean

    scored = sorted((n for n, setting in enumerate(settings) if setting.mean), key=by_mean)
    leading: list[int] = []
    for n in sorted(scored, key=lambda n: (settings[n].ending.tier, -len(settings[n].losses))):
        place = len(leading)
        while place and _beats(settings[n], settings[leading[place - 1]]):
            place -= 1
        leading.insert(place, n)
        del leading[compared:]
    unscored = (n for n, setting in enumerate(settings) if not setting.mean)
    return list(dict.fromkeys([*leading, *scored, *unscored]))


def _unbeaten(settings: Iterable[Setting]) -> list[Setting]:
    """Return the Pareto front, from the best in the first objective on."""
    scored = [setting for setting in settings if setting.mean]
    tier = min((setting.ending.tier for setting in scored), default=0)
    alike: dict[frozenset[Hashable], list[Setting]] = {}  # by their seeds
    for setting in scored:
        if setting.ending.tier == tier:
            alike.setdefault(frozenset(setting.losses), []).append(setting)
    # Most pairs are too far apart for any choice of seeds to matter.
    lows, highs = (
        {id(s): tuple(map(end, zip(*s.losses.values(), strict=True))) for s in scored}
        for end in (min, max)
    )

    def is_beaten(setting: Setting, rivals: list[Setting]) -> bool:
        first, second = highs[id(setting)]
        near = (r for r in rivals if (low := lows[id(r)])[0] <= first and low[1] <= second)
        return any(_beats(rival, setting) for rival in near)

    found: list[Setting] = []
    for seeds in sorted(alike, key=len, reverse=True):
        depths = fronts.depths([setting.mean for setting in alike[seeds]])
        new = [
            setting
            for setting, depth in zip(alike[seeds], depths, strict=True)
            if not depth and not is_beaten(setting, found)
        ]
        found = [old for old in found if not is_beaten(old, new)] + new
    return sorted(found, key=lambda setting: (setting.mean, setting.trials))


class Standings:
    """A run's trials and settings in the order of their merit."""

    def __init__(self, spec: RunSpec, state: RunState, scores: Scores) -> None:
        self.spec, self.state, self.scores = spec, state, scores
        self._objectives = spec.objectives
        self.groups = repeated(spec, state)  # none, unless a setting has several seeds

    @classmethod
    def recorded(cls, spec: RunSpec, state: RunState) -> Standings:
        """From the journal alone, as a driver knows them."""
        scores = {
            number: [objective.score(end.metrics, end.returned) for objective in spec.objectives]
            for number, trial in enumerate(state.trials)
            if (end := trial.result) and is_ranked(spec, end)
        }
        return cls(spec, state, scores)

    @cached_property
    def _merits(self) -> list[_Merit]:
        signs, found = [objective.loss(1) for objective in self._objectives], []
        for number, trial in enumerate(self.state.trials):
            own, scores = ending(trial), self.scores.get(number) or [None]
            losses = () if None in scores else tuple(map(operator.mul, signs, scores))
            found.append((own is Ending.NO_RESULT, not losses, own.tier if losses else 0, losses))
        return found

    def losses(self, number: int) -> Losses:
        """Return nothing for a trial that lacks a score."""
        return self._merits[number][3]

    def _setting(self, group: list[int]) -> Setting:
        trials, numbers = self.state.trials, counted(group, self.state)
        losses: dict[Hashable, Losses] = {}
        seen: Counter[Hashable] = Counter()
        for number in numbers:
            seed = value_key(self.spec.params(number, trials[number].drawn).get(SEED))
            seen[seed] += 1
            own = self.losses(number)
            if own and (not self.groups or all(map(math.isfinite, own))):  # as in the shown means
                losses[seed, seen[seed]] = own
        furthest = ending(trials[numbers[0]]) if numbers else Ending.NO_RESULT
        return Setting(group, numbers, furthest, losses, _mean(list(losses.values())))

    @cached_property
    def _singles(self) -> list[int]:
        return sorted(range(len(self.state.trials)), key=self._merits.__getitem__)

    @cached_property
    def _scored(self) -> list[int]:
        """The trials that have a result and every score, the best first."""
        return [n for n in self._singles if self._merits[n][:2] == (False, False)]

    @cached_property
    def _seeded(self) -> list[Setting]:
        return [self._setting(group) for group in self.groups]

    @cached_property
    def settings(self) -> list[Setting]:
        """The groups of seeds, the best first."""
        return [self._seeded[n] for n in in_order(self._seeded)]

    def top(self, count: int) -> list[Setting]:
        """Return so many of the best settings, or as many as have a score."""
        if not self.groups:
            return [self._setting([number]) for number in self._scored[:count]]
        order = in_order(self._seeded, max(count, _COMPARED))[:count]
        return [self._seeded[n] for n in order if self._seeded[n].mean]

    @cached_property
    def starred(self) -> list[Setting]:
        """The best setting, or with two objectives those that no other beats in both."""
        if len(self._objectives) < 2:
            return self.top(1)
        if self.groups:
            return _unbeaten(self._seeded)
        tiers = [self._merits[number][2] for number in self._scored]
        rivals = self._scored[: tiers.count(tiers[0])] if tiers else []
        depths = fronts.depths([self.losses(number) for number in rivals])
        return [self._setting([n]) for n, depth in zip(rivals, depths, strict=True) if not depth]

    @cached_property
    def best(self) -> int | None:
        """The best trial of the best setting. With two objectives, the first of them decides."""
        numbers = self.starred[0].counted if self.starred else []
        return min(numbers, key=self._merits.__getitem__, default=None)

    @cached_property
    def trials(self) -> list[int]:
        """All trials. The starred ones are first, and those without a result are last."""
        settings = [*self.starred, *self.settings]
        places = {n: place for place, one in reversed([*enumerate(settings)]) for n in one.counted}
        merits, last = self._merits, len(settings)
        return sorted(self._singles, key=lambda n: (merits[n][:3], places.get(n, last)))

    def records(self) -> list[int]:
        """Return the single trials that were the best so far, in the order of their numbers."""
        found: list[int] = []
        for number in self._scored:
            if not found or number < found[-1]:
                found.append(number)
        return found[::-1]


def for_search(
    objective: Objective, trials: Sequence[TrialState], scores: Sequence[float | None]
) -> list[float | None]:
    """Deal the trials' scores out again, so that a sampler sees the trials in their true order.

    Nothing changes unless a trial that was cut short has a better score than a finished one.
    """
    known = {n: s for n, s in enumerate(scores) if s is not None and not math.isnan(s)}
    order = sorted(known, key=lambda n: (ending(trials[n]).tier, objective.loss(known[n])))
    dealt = dict(zip(order, sorted(known.values(), key=objective.loss), strict=True))
    return [dealt.get(number, score) for number, score in enumerate(scores)]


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
