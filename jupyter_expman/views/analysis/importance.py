"""How much of the differences between trials each parameter accounts for.

It is an analysis of variance on the ranks of the scores, so that one diverged loss cannot decide it.
"""

from __future__ import annotations

import itertools
import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.spec import Scalar

Matrix = NDArray[np.float64]

_FALSE_ALARMS = 0.05  # how often noise alone may give any clear effect
_FEWEST_TRIALS = 8
_FEWEST_SPARE = 4  # trials beyond the model's unknowns, by which to judge the noise
_MAX_TRIALS = 10_000
_MAX_UNKNOWNS = 300
_MAX_BENDS = 8
_MAX_NAMES = 16
_MAX_PAIRED = 6
_MAX_PAIRS = 3
_SMALLEST_PAIR = 0.02


class Effect(NamedTuple):
    names: tuple[str, ...]  # one parameter, or two that act together
    share: float  # of the variance: what only it explains, less what chance would give it
    is_clear: bool


class Importance(NamedTuple):
    effects: list[Effect]  # the largest first; none if there are too few trials
    explained: float  # by all together
    needs: int  # trials, at least


def importance(params: Mapping[str, Sequence[Scalar]], scores: Sequence[float]) -> Importance:
    """Each parameter has a value for each score. The scores must not all be equal."""
    if len(scores) > _MAX_TRIALS:  # at random, as every nth trial of a grid can share a value
        kept = random.Random(0).sample(range(len(scores)), _MAX_TRIALS)
        params = {name: [values[n] for n in kept] for name, values in params.items()}
        scores = [scores[n] for n in kept]
    count = len(scores)
    bends = max(2, min(_MAX_BENDS, min(count // 3, _MAX_UNKNOWNS) // max(1, len(params))))
    terms: dict[tuple[str, ...], Matrix] = {
        (name,): _basis(values, bends, _MAX_NAMES) for name, values in params.items()
    }
    needs = max(_FEWEST_TRIALS, 1 + sum(t.shape[1] for t in terms.values()) + _FEWEST_SPARE)
    if count < needs:
        return Importance([], 0, needs)
    ranks = _ranks(np.array(scores, float))
    singles, ranks = list(terms), (ranks - ranks.mean()) / (ranks.std() or 1)
    fit = _Fit(terms, ranks)
    strongest = sorted(singles, key=lambda term: -fit.effect(term, singles, 1).share)[:_MAX_PAIRED]
    coarse = {name: _basis(params[name], 2, 4) for name in params if (name,) in strongest}
    pairs: dict[tuple[str, ...], Matrix] = {
        (a, b): (coarse[a][:, :, None] * coarse[b][:, None, :]).reshape(count, -1)
        for a, b in itertools.combinations(coarse, 2)
    }
    fit, model = _Fit({**terms, **pairs}, ranks), list(singles)
    tests = len(singles) + len(pairs)
    for _ in range(_MAX_PAIRS):
        tried = (fit.effect(pair, [*model, pair], tests) for pair in pairs if pair not in model)
        clear = [effect for effect in tried if effect.is_clear and effect.share >= _SMALLEST_PAIR]
        if not clear:
            break
        model.append(max(clear, key=lambda effect: effect.share).names)
    effects = [fit.effect(term, model, tests) for term in model]
    left, spare = fit.left_by(model)
    explained = round(max(0.0, 1 - left * (count - 1) / spare), 3)
    return Importance(sorted(effects, key=lambda effect: -effect.share), explained, needs)


def _ranks(values: Matrix) -> Matrix:
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Matrix = (np.cumsum(ties) - ties / 2)[places]
    return ranks


def _basis(values: Sequence[Scalar], bends: int, max_names: int) -> Matrix:
    """Return centred columns: a broken line over the order of its numbers, and a step for each name."""
    numbers = np.array(
        [v if isinstance(v, int | float) and abs(v) < 1e308 else math.nan for v in values], float
    )
    is_number = ~np.isnan(numbers)
    distinct, places = np.unique(numbers[is_number], return_inverse=True)
    columns: list[NDArray[np.generic]] = []
    if (knots := min(bends, len(distinct) - 1)) > 0:
        along = np.zeros(len(values))
        along[is_number] = places * knots / (len(distinct) - 1)
        columns += [np.clip(along - knot, 0, 1) for knot in range(knots)]
    if not is_number.all():
        names = np.array(["" if n else repr(v) for v, n in zip(values, is_number, strict=True)])
        usual = Counter(names.tolist()).most_common(max_names)
        # The commonest is what the others are measured against. One trial alone tells nothing.
        rest_count = len(values) - sum(times for _, times in usual if times > 1)
        columns += [names == name for name, times in usual[not rest_count :] if times > 1]
    matrix = np.array(columns, float).reshape(-1, len(values)).T
    centred: Matrix = matrix - matrix.mean(axis=0)
    return centred


class _Fit:
    """Least squares on any choice of the terms, with one pass over the trials."""

    def __init__(self, terms: Mapping[tuple[str, ...], Matrix], target: Matrix) -> None:
        columns = np.hstack(list(terms.values()))
        columns -= columns.mean(axis=0)
        self._count = len(target)
        self._gram = columns.T @ columns / self._count
        self._moments = columns.T @ target / self._count
        self._owners = [term for term, own in terms.items() for _ in range(own.shape[1])]
        self._known: dict[tuple[int, ...], tuple[float, int]] = {}

    def left_by(self, model: Sequence[tuple[str, ...]]) -> tuple[float, int]:
        """Return the share of the variance that a model leaves, and its degrees of freedom."""
        chosen = tuple(n for n, term in enumerate(self._owners) if term in model)
        if chosen not in self._known:
            sizes, directions = np.linalg.eigh(self._gram[np.ix_(chosen, chosen)])
            real = sizes > 1e-10  # parameters that vary together repeat each other's columns
            along = directions[:, real].T @ self._moments[list(chosen)]
            left = 1 - float((along**2 / sizes[real]).sum())
            self._known[chosen] = max(left, 1e-9), self._count - 1 - int(real.sum())
        return self._known[chosen]

    def effect(self, term: tuple[str, ...], model: list[tuple[str, ...]], tests: int) -> Effect:
        left, spare = self.left_by(model)
        without, more = self.left_by([other for other in model if other != term])
        if spare < _FEWEST_SPARE or more == spare:
            return Effect(term, 0, False)
        gain, noise = max(0.0, without - left), left / spare
        share = round(max(0.0, gain - (more - spare) * noise), 3)
        chance = _f_tail(gain / (more - spare) / noise, more - spare, spare)
        return Effect(term, share, share > 0 and chance < _FALSE_ALARMS / tests)


def _f_tail(ratio: float, above: int, below: int) -> float:
    """The chance of a larger F, by Paulson's approximation."""
    a, b, root = 2 / (9 * above), 2 / (9 * below), ratio ** (1 / 3)
    return NormalDist().cdf((1 - a - (1 - b) * root) / math.sqrt(a + b * root**2))
