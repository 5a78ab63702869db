"""The standings of several runs as one."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from functools import cached_property, cmp_to_key

from .competitors import Setting
from .contest import beats, in_order
from .one_run import Standings

_Entry = tuple[int, Setting]  # with the place of its run


class Together:
    """The runs have the same one objective. Each keeps its own order, and their best settings compete."""

    def __init__(self, runs: Sequence[Standings]) -> None:
        self._runs = runs

    @cached_property
    def _settings(self) -> list[_Entry]:
        scored = [run.top(len(run.state.trials)) for run in self._runs]
        if not (leading := [place for place, own in enumerate(scored) if own]):
            return []
        winner = leading[in_order([scored[place][0] for place in leading])[0]]
        first = winner, scored[winner].pop(0)
        queues = [[(place, setting) for setting in own] for place, own in enumerate(scored)]
        return [first, *heapq.merge(*queues, key=cmp_to_key(_compare))]

    @cached_property
    def trials(self) -> list[tuple[int, int]]:
        """Every trial, as the place of its run and its number, the best first."""
        ranks = {
            (place, number): rank
            for rank, (place, setting) in enumerate(self._settings)
            for number in setting.counted
        }
        every = [(place, number) for place, run in enumerate(self._runs) for number in run.trials]
        return sorted(
            every, key=lambda t: (self._runs[t[0]].standing(t[1]), ranks.get(t, len(ranks)))
        )

    @cached_property
    def settings(self) -> list[tuple[int, int]]:
        """Likewise every setting, by its first trial."""
        scored = [(place, setting.trials[0]) for place, setting in self._settings]
        firsts = [{group[0] for group in run.groups} for run in self._runs]
        rest = ((p, number) for p, number in self.trials if not firsts[p] or number in firsts[p])
        return list(dict.fromkeys([*scored, *rest]))


def _compare(one: _Entry, other: _Entry) -> int:
    return -1 if beats(one[1], other[1]) else int(beats(other[1], one[1]))
