"""Which settings can no longer be among the best, whatever the trials that are still to come give.

The order of settings with different seeds can change as others arrive. So while any result is to
come, a setting is out only once enough others are ahead of it in a way that nothing can undo.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence

from ..settings import groups
from ..spec import SEED, Param, is_distribution, value_key
from ..status import Status
from .competitors import Setting
from .endings import Ending, ending, is_ranked
from .losses import Losses, mean_of
from .noise import LEADERS
from .one_run import Standings

_TIE = 1e-9  # means that are this close may swap places when they are summed in another order


def out_of_reach(standings: Standings, count: int) -> list[Setting]:
    """Return the settings that `count` others are sure to stay ahead of.

    With two objectives, those are ahead in both. A setting whose files are gone holds no place.
    """
    return _Outlook(standings).behind(count) if standings.spec.objectives else []


class _Outlook:
    def __init__(self, standings: Standings) -> None:
        self._standings, self._spec, self._state = standings, standings.spec, standings.state
        spec, state, launch = self._spec, self._state, self._state.launch
        self._has_two = len(spec.objectives) > 1
        # A resume would run these again, or let them go on.
        self._unsettled = {
            number
            for number, trial in enumerate(state.trials)
            if trial.status is not Status.DISCARDED
            and (ending(trial) in (Ending.NO_RESULT, Ending.TIMED_OUT) or trial.given_up)
        }
        draws = bool(launch and launch.max_trials > state.sampled_count and not state.search_end)
        self._draws_seeds = SEED in spec.swept and (
            draws or (spec.suggests and bool(self._unsettled))
        )
        is_over = not (self._unsettled or draws or state.deferred)
        is_confirmed = is_over and state.reruns_key in state.requests
        self._confirms = bool(launch and launch.confirm) and not is_confirmed and not self._has_two
        self._adds_seeds = self._confirms or self._draws_seeds or bool(state.deferred)
        self._is_over = is_over and not self._confirms

    def behind(self, count: int) -> list[Setting]:
        standings, deferred = self._standings, self._state.deferred.values()
        if any([asked.objective] != [*map(vars, self._spec.objectives)] for asked in deferred):
            return []
        count = max([count, LEADERS * self._confirms, *(asked.top for asked in deferred)])
        settings = self._settings()
        is_final = self._is_over and not any(map(self._awaits_a_score, settings))
        if is_final and not self._has_two:
            ranked = standings.top(len(self._state.trials))
            held = [place for place, one in enumerate(ranked) if self._has_files(one)]
            if len(held) < count:
                return []
            return [*ranked[held[count - 1] + 1 :], *(one for one in settings if not one.mean)]
        closed = [one for one in settings if self._is_closed(one)]
        firsts = {one.trials[0] for one in closed}
        rivals = [one for one in settings if self._is_reliable(one, one.trials[0] in firsts)]
        starred = {number for one in standings.starred for number in one.trials}
        found = self._outranked(closed, rivals, count, is_final=is_final)
        return [one for one in found if starred.isdisjoint(one.trials)]

    def _settings(self) -> list[Setting]:
        standings, trials = self._standings, self._state.trials
        if standings.groups or self._adds_seeds:
            return standings.settings_of(standings.groups or groups(self._spec, self._state))
        kept = [[n] for n, trial in enumerate(trials) if trial.status is not Status.DISCARDED]
        # Single trials compete with each other, whatever their seeds are.
        return [
            one._replace(losses=dict.fromkeys([None] if one.mean else [], one.mean))
            for one in standings.settings_of(kept)
        ]

    def _has_files(self, setting: Setting) -> bool:
        return not any(map(self._state.was_thinned, setting.counted))

    def _awaits_a_score(self, setting: Setting) -> bool:
        """An evaluation may yet give a trial a metric that it lacks. NaN is final."""
        for number in setting.counted:
            end = self._state.trials[number].result
            scores = self._standings.scores.get(number) or [None] * len(self._spec.objectives)
            for objective, score in zip(self._spec.objectives, scores, strict=True):
                if score is None and end and is_ranked(self._spec, end):
                    if objective.metric not in end.metrics and objective.metric not in end.returned:
                        return True
        return False

    def _is_closed(self, setting: Setting) -> bool:
        """Tell whether it has all its results, unless it comes to be among the best."""
        if not self._unsettled.isdisjoint(setting.trials):
            return False
        if not self._adds_seeds:
            return True
        if len(setting.trials) > 1 and not self._standings.groups:  # until then, no mean counts
            return False
        first = setting.trials[0]
        params = self._spec.params(first, self._state.trials[first].drawn)
        return not (self._may_be_drawn(setting, params) or self._may_be_extended(params))

    def _may_be_drawn(self, setting: Setting, params: Mapping[str, Param]) -> bool:
        grid = self._spec.grid
        if not self._draws_seeds:
            return False
        for name, values in grid.items():
            if isinstance(first := values[0], dict) and is_distribution(first):
                if not first.get("step") and isinstance(params.get(name), float):
                    return False  # that value is not drawn twice
        seeds = grid.get(SEED, [])
        is_listed = seeds and not is_distribution(seeds[0])
        return not (is_listed and {*map(value_key, seeds)} <= setting.losses.keys())

    def _may_be_extended(self, params: Mapping[str, Param]) -> bool:
        """The best settings' seeds, with a row's values, can be new seeds of any that has those."""
        for asked in self._state.deferred.values():
            had = {**asked.defaults, **params}
            for row in () if asked.from_checkpoint else asked.rows:
                others = {name: value for name, value in row.items() if name != SEED}
                if others and (SEED in row or SEED in self._spec.swept):
                    if all(value_key(had.get(n, v)) == value_key(v) for n, v in others.items()):
                        return True
        return False

    def _is_reliable(self, setting: Setting, is_closed: bool) -> bool:
        """Tell whether the scores that it has will go on counting."""
        trials = self._state.trials
        if not setting.mean or not self._has_files(setting):
            return False
        if is_closed and not self._adds_seeds and not self._awaits_a_score(setting):
            return True
        # With further seeds it may leave a front, and a finished seed replaces those cut short.
        return (
            not self._has_two
            and setting.ending is Ending.FINISHED
            and math.isfinite(setting.mean[0])
            and not any(trials[number].given_up for number in setting.counted)
            and (is_closed or not self._has_twins(setting))
            and (bool(self._standings.groups) or len(setting.trials) == 1)
        )

    def _has_twins(self, setting: Setting) -> bool:
        """Of two trials with one seed, the one that ends later may take the other's place."""
        params = (self._spec.params(n, self._state.trials[n].drawn) for n in setting.trials)
        return len({value_key(own.get(SEED)) for own in params}) < len(setting.trials)

    def _outranked(
        self, closed: list[Setting], rivals: list[Setting], count: int, *, is_final: bool
    ) -> Iterator[Setting]:
        tiers = Counter(rival.ending.tier for rival in rivals)
        by_seed: dict[tuple[int, Hashable], list[Setting]] = {}
        for rival in rivals:
            for seed in rival.losses:
                by_seed.setdefault((rival.ending.tier, seed), []).append(rival)
        leagues: dict[tuple[int, frozenset[Hashable]], list[Setting]] = {}
        for one in closed:
            is_waiting, tier = self._awaits_a_score(one), one.ending.tier
            if (
                sum(n for own, n in tiers.items() if own < tier or not (one.mean or is_waiting))
                >= count
            ):
                yield one
            elif one.mean and not is_waiting:
                leagues.setdefault((tier, frozenset(one.losses)), []).append(one)
        for (tier, seeds), members in leagues.items():
            having = min((by_seed.get((tier, seed), []) for seed in seeds), key=len)
            # One with more seeds may itself be put off a front, and then beats nobody.
            fits = seeds.__eq__ if self._has_two and not is_final else seeds.issubset
            ahead = [rival for rival in having if fits(frozenset(rival.losses))]
            lacking = count - sum(n for own, n in tiers.items() if own < tier)
            yield from _beaten(members, ahead, seeds, lacking)


def _beaten(
    members: Sequence[Setting], rivals: Sequence[Setting], seeds: frozenset[Hashable], count: int
) -> Iterator[Setting]:
    """Yield the members that so many rivals beat on these seeds, which all of them have."""
    entries: list[tuple[Losses, int, bool, Setting]] = []
    for rival in rivals:
        mean = mean_of([rival.losses[seed] for seed in seeds])
        if len(mean) == 1 and len(seeds) > 1:
            mean = (mean[0] + _TIE * max(abs(rival.losses[seed][0]) for seed in seeds),)
        entries.append((mean, rival.trials[0], True, rival))
    # Of single scores that tie, the lower number leads. On a front, both stay.
    entries += [
        (one.mean, one.trials[0] if not one.mean[1:] else -1, False, one) for one in members
    ]
    lowest: list[float] = []  # of the rivals so far, negated: the `count` lowest second losses
    for mean, _, is_rival, setting in sorted(entries, key=lambda entry: entry[:3]):
        second = mean[1] if mean[1:] else 0
        if is_rival:
            (heapq.heappush if len(lowest) < count else heapq.heappushpop)(lowest, -second)
        elif len(lowest) == count and -lowest[0] <= second:
            yield setting
