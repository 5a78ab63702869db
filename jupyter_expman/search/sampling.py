"""Chooses a search's next trials from those so far. It keeps no state, so any driver can go on."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.spec import Drawn, RunSpec
from ..parameters.combinations import Space
from . import bayes

_QUICK_DRAWS = 100


class Tried(NamedTuple):
    drawn: Drawn | None  # None if its record is damaged
    score: float | None  # NaN if it failed; None if it says nothing, as a canceled one does
    is_open: bool  # it is queued or running


def suggest(spec: RunSpec, tried: Sequence[Tried], count: int) -> list[Drawn]:
    """Return the next `count` trials, or fewer if the search has no more to offer."""
    space, known = Space(spec), list(tried)
    taken = {space.key(trial.drawn) for trial in tried if trial.drawn is not None}
    shuffled: Iterator[Drawn] | None = None

    def candidates(source: random.Random) -> Iterator[Drawn]:
        nonlocal shuffled
        if spec.strategy == "bayes" and spec.objective:
            yield from bayes.proposals(space, spec.objective, known, f"{spec.seed}:{len(known)}:")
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
