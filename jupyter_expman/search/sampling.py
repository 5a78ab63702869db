"""Chooses a search's next trials from those so far. It keeps no state, so any driver can go on."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence

from ..model.spec import MAX_TRIALS, Drawn, RunSpec
from ..parameters.combinations import Space
from . import bayes, suggested
from .bayes import Tried

__all__ = ["Tried", "most_trials", "suggest"]

_QUICK_DRAWS = 100


def most_trials(spec: RunSpec) -> int:
    return (None if spec.suggests else Space(spec).size()) or MAX_TRIALS


def suggest(spec: RunSpec, tried: Sequence[Tried], count: int) -> list[Drawn]:
    """Return the next `count` trials, or fewer if the search has no more to offer."""
    if spec.suggests:
        return suggested.next_trials(spec, tried, count)
    space, known = Space(spec), list(tried)
    taken = {space.key(t.drawn) for t in tried if t.drawn is not None and space.holds(t.drawn)}
    shuffled: Iterator[Drawn] | None = None

    def candidates(source: random.Random) -> Iterator[Drawn]:
        nonlocal shuffled
        if spec.strategy == "bayes" and spec.objective:
            yield from bayes.proposals(space, spec.objectives, known, f"{spec.seed}:{len(known)}:")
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
