"""The standings of one run."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

from ..settings import repeated, seeds_of
from ..spec import RunSpec
from ..state import RunState
from . import fronts
from .competitors import Setting
from .contest import in_order, unbeaten
from .endings import Ending, ending, furthest, is_ranked
from .losses import Losses, loss, mean_of

Scores = Mapping[int, Sequence[float | None]]  # by trial, one for each objective

# What ranks a trial before its score does. Between these two is the tier of its ending.
_NO_SCORE, _NO_RESULT = 10, 20


class Standings:
    """A run's trials and settings in the order of their merit."""

    def __init__(self, spec: RunSpec, state: RunState, scores: Scores) -> None:
        self.spec, self.state, self.scores = spec, state, scores
        self._objectives = spec.objectives
        self.groups = repeated(spec, state)  # none, unless a setting has several seeds

    @classmethod
    def recorded(cls, spec: RunSpec, state: RunState) -> Standings:
        """From the journal alone, as a driver knows them."""
        objectives = spec.objectives
        scores = {
            number: [objective.score(end.metrics, end.returned) for objective in objectives]
            for number, trial in enumerate(state.trials)
            if (end := trial.result) and is_ranked(spec, end)
        }
        return cls(spec, state, scores)

    @cached_property
    def _endings(self) -> list[Ending]:
        return [*map(ending, self.state.trials)]

    @cached_property
    def _merits(self) -> list[tuple[int, Losses]]:
        """Of each trial, its standing and its losses. It has none if it lacks a score."""
        signs, found = [loss(objective, 1) for objective in self._objectives], []
        for number, own in enumerate(self._endings):
            scores = self.scores.get(number) or [None]
            losses = () if None in scores else tuple(map(operator.mul, signs, scores))
            standing = _NO_RESULT if own is Ending.NO_RESULT else own.tier if losses else 0
            found.append((standing + (0 if losses else _NO_SCORE), losses))
        return found

    def standing(self, number: int) -> int:
        """A trial with a lower one ranks ahead, whatever the scores are."""
        return self._merits[number][0]

    def settings_of(self, groups: Sequence[list[int]]) -> list[Setting]:
        endings, merits, found = self._endings, self._merits, []
        seed_of, is_mean = seeds_of(self.spec, self.state), bool(self.groups)
        for group in groups:
            numbers = furthest(group, endings)
            losses: dict[Hashable, Losses] = {}
            seen: set[Hashable] = set()
            for number in numbers:
                seed = seed_of(number)
                while seed in seen:  # it ran twice
                    seed = seed, "again"
                seen.add(seed)
                own = merits[number][1]
                if own and (not is_mean or all(map(math.isfinite, own))):  # as in the shown means
                    losses[seed] = own
            how = endings[numbers[0]] if numbers else Ending.NO_RESULT
            found.append(Setting(group, numbers, how, losses, mean_of(losses.values())))
        return found

    @cached_property
    def _singles(self) -> list[int]:
        return sorted(range(len(self.state.trials)), key=self._merits.__getitem__)

    @cached_property
    def _scored(self) -> list[int]:
        """The trials that have a result and every score, the best first."""
        return [number for number in self._singles if self._merits[number][0] < _NO_SCORE]

    @cached_property
    def settings(self) -> list[Setting]:
        """The groups of seeds, the best first."""
        found = self.settings_of(self.groups)
        return [found[n] for n in in_order(found)]

    def top(self, count: int) -> list[Setting]:
        """Return so many of the best settings, or as many as have a score."""
        if not self.groups:
            return self.settings_of([[number] for number in self._scored[:count]])
        return [setting for setting in self.settings[:count] if setting.mean]

    @cached_property
    def starred(self) -> list[Setting]:
        """The best setting, or with two objectives those that no other beats in both."""
        if len(self._objectives) < 2:
            return self.top(1)
        if self.groups:
            return unbeaten(self.settings)
        rivals = [n for n in self._scored if self.standing(n) == self.standing(self._scored[0])]
        depths = fronts.depths([self._merits[number][1] for number in rivals])
        return self.settings_of([[n] for n, depth in zip(rivals, depths, strict=True) if not depth])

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
        return sorted(self._singles, key=lambda n: (merits[n][0], places.get(n, last)))

    @cached_property
    def _competing(self) -> dict[int, tuple[Ending, Losses]]:
        """What has every score, the best first: the settings by their first trials, or else the trials."""
        if self.groups:
            return {s.trials[0]: (s.ending, s.mean) for s in self.settings if s.mean}
        return {n: (self._endings[n], self._merits[n][1]) for n in self._scored}

    def points(self) -> dict[int, tuple[Ending, list[float]]]:
        """Return how each competitor ended, and its scores, which with seeds are means. They go by number."""
        return {
            number: (how, [*map(loss, self._objectives, losses)])
            for number, (how, losses) in sorted(self._competing.items())
        }

    def records(self) -> list[int]:
        """Return the competitors that rank ahead of all with lower numbers. The last is the best."""
        found: list[int] = []
        for number in self._competing:
            if not found or number < found[-1]:
                found.append(number)
        return found[::-1]

    def passed_over(self) -> set[Ending]:
        """Return the endings of the competitors that rank behind the best one, though they scored better."""
        first = self.starred[0].mean
        return {how for how, losses in self._competing.values() if losses < first}
