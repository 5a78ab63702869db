"""Puts settings that have different seeds into one order, a league at a time.

It gives what comparing them pair by pair would give. A league takes one pass over the settings
that are placed, however many members it has.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from .competitors import League, Setting

Floats = NDArray[np.float64]
Places = NDArray[np.intp]

_PAIRS_AT_ONCE = 1 << 20  # of a member and a league


def merged(settings: Sequence[Setting], leagues: Sequence[League]) -> list[int]:
    """Each league has no more seeds than the one before it."""
    numbers = [n for league in leagues for n in league.members]
    table = _Table([settings[n] for n in numbers], leagues)
    order = np.arange(len(leagues[0].members))  # of the table's rows
    with np.errstate(over="ignore", invalid="ignore"):
        for index, league in enumerate(leagues[1:], 1):
            rows = np.arange(len(order), len(order) + len(league.members))
            # None passes a member of its own league that is better.
            places = np.maximum.accumulate(_behind(table, index, league, order, rows))
            order = np.insert(order, places, rows)
    return [numbers[row] for row in order.tolist()]


class _Table:
    """A row for each setting, league after league, with the losses of the first objective."""

    def __init__(self, settings: Sequence[Setting], leagues: Sequence[League]) -> None:
        self.leagues = np.repeat(np.arange(len(leagues)), [len(one.members) for one in leagues])
        cells: dict[Hashable, dict[int, float]] = {}
        for row, (setting, index) in enumerate(zip(settings, self.leagues.tolist(), strict=True)):
            for seed in leagues[index].seeds:
                cells.setdefault(seed, {})[row] = setting.losses[seed][0]
        self._columns: dict[Hashable, tuple[Places, Floats]] = {
            seed: (np.array([*own]), np.array([*own.values()], float))
            for seed, own in cells.items()
        }
        sums = [
            [*itertools.accumulate(sorted(loss[0] for loss in setting.losses.values()))]
            for setting in settings
        ]
        self._sums = np.array([*itertools.chain.from_iterable(sums)], float)
        self._starts = np.cumsum([0, *map(len, sums)])

    def column(self, seed: Hashable, start: int, end: int) -> tuple[Places, Floats]:
        """Return those of these rows that have a seed, and their losses."""
        rows, losses = self._columns[seed]
        first, last = rows.searchsorted((start, end))
        return rows[first:last], losses[first:last]

    def luckiest(self, rows: Places, count: int) -> Floats:
        """Return the sum of so many of each row's lowest losses."""
        sums: Floats = self._sums[self._starts[rows] + count - 1]
        return sums


def _behind(table: _Table, index: int, league: League, order: Places, rows: Places) -> Places:
    """Return for each row of a league the place behind the last in `order` that it does not beat.

    Two sides are summed over as many seeds and in the same order, so sums compare as means do.
    """
    placed, theirs = len(order), np.zeros(len(order))
    has_seed = np.zeros((len(league.seeds), index), bool)  # by league
    for seed, having in zip(league.seeds, has_seed, strict=True):
        own, losses = table.column(seed, 0, placed)
        theirs[own] += losses
        having[table.leagues[own]] = True
    shares = has_seed.sum(axis=0) > 0
    strangers = np.flatnonzero(~shares[table.leagues[:placed]])
    theirs[strangers] = table.luckiest(strangers, league.size)

    # By league, and in a league by loss: the last place of those that are at least so good.
    keys = _pairs(table.leagues[order], theirs[order])
    by_key = np.argsort(keys, kind="stable")
    last = np.maximum.accumulate(table.leagues[order][by_key] * placed + by_key)
    keys, others = keys[by_key], np.arange(index)[:, None]

    found = []
    for some in np.array_split(rows, min(len(rows), 1 + len(rows) * index // _PAIRS_AT_ONCE)):
        ours = np.zeros((index, len(some)))
        for seed, having in zip(league.seeds, has_seed, strict=True):
            ours += np.where(having[:, None], table.column(seed, some[0], some[-1] + 1)[1], 0)
        ours[~shares] = table.luckiest(some, league.size)
        at = keys.searchsorted(_pairs(others, ours), side="right") - 1
        # Where it beats a whole league, that finds an earlier one, whose places are below 0 here.
        unbeaten = np.where(at < 0, -1, last[at] - others * placed)
        found.append(unbeaten.max(axis=0, initial=-1) + 1)
    return np.concatenate(found)


def _pairs(first: Places, second: Floats) -> NDArray[np.complex128]:
    """NumPy sorts and searches complex numbers as Python does pairs."""
    pairs = np.empty(second.shape, np.complex128)
    pairs.real, pairs.imag = first, second
    return pairs
