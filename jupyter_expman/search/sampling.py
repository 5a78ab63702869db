"""Chooses a search's next trials from those so far. It keeps no state, so any driver can go on."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Sequence

from ..model.spec import MAX_TRIALS, Drawn, Objective, RunSpec
from ..parameters.combinations import Space
from . import bayes, suggested, thrift
from .bayes import Tried

__all__ = ["Tried", "most_trials", "suggest"]

_QUICK_DRAWS = 100


def most_trials(spec: RunSpec) -> int:
    if spec.suggests or not (size := (space := Space(spec)).size()):
        return MAX_TRIALS
    return size - len(
        {space.key(t.drawn or {}) for t in _earlier(spec) if space.allows(t.drawn or {})}
    )


def _earlier(spec: RunSpec) -> list[Tried]:
    """Return the trials that the search starts from. Their scores hold only for its first objectives."""
    has_scores = [Objective(**o) for o in spec.earlier.get("objectives", ())] == spec.objectives
    found = []
    for drawn, *scores in spec.earlier.get("trials", ()):
        first, second, *_ = *(math.nan if s is None else s for s in scores), math.nan, math.nan
        found.append(Tried(drawn, first if has_scores and scores else None, False, second))
    return found


def suggest(spec: RunSpec, tried: Sequence[Tried], count: int) -> list[Drawn]:
    """Return the next `count` trials, or fewer if the search has no more to offer."""
    guesses, tried = spec.guesses[len(tried) :], [*_earlier(spec), *tried]
    if spec.suggests:
        return suggested.next_trials(spec, tried, count, guesses)
    space, known = Space(spec), list(tried)
    inside = (space.own(t.drawn) for t in tried if t.drawn is not None)
    taken = {space.key(drawn) for drawn in inside if drawn is not None}
    shuffled: Iterator[Drawn] | None = None

    def candidates(source: random.Random) -> Iterator[Drawn]:
        nonlocal shuffled
        guess = next(iter(guesses[len(known) - len(tried) :]), {})
        is_bayes = spec.strategy == "bayes" and spec.objective
        if is_bayes and len(known) < bayes.DRAWN_FIRST:
            yield from (
                thrift.central(space, len(known), guess, source) for _ in range(_QUICK_DRAWS)
            )
        if guess:
            yield from (space.draw(source, guess) for _ in range(_QUICK_DRAWS))
        if is_bayes:
            yield from bayes.proposals(spec, space, known, f"{spec.seed}:{len(known)}:")
        yield from (space.draw(source) for _ in range(_QUICK_DRAWS))
        # Little is left. One pass over it serves all the trials that are drawn together.
        shuffled = shuffled or space.candidates(random.Random(spec.seed))
        yield from itertools.chain(shuffled, space.candidates(source))

    for number in range(len(tried), len(tried) + count):
        for drawn in candidates(random.Random(f"{spec.seed}:{number}")):
            if (key := space.key(drawn)) not in taken and space.allows(drawn):
                taken.add(key)
                known.append(Tried(drawn, None, is_open=True))
                break
        else:
            break
    return [trial.drawn or {} for trial in known[len(tried) :]]
