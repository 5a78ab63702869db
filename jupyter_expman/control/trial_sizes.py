"""Which size of job each trial needs: by its rule of `resources`, and by what it has outgrown."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.scored import ruled_by
from ..model.spec import Drawn, RunSpec
from ..model.state import RunState, TrialState


class Demand(NamedTuple):
    """The trials that have or need a worker, by size."""

    running: Counter[str]
    queued: Counter[str]
    unknown: int  # those to be drawn next
    first_sizes: Collection[str] = ("",)  # that such a trial can have

    def to_draw(self, size: str) -> int:
        return self.unknown * (size in self.first_sizes)


def _family(launch: ev.Launched, rule: int) -> list[ev.Launched]:
    """Return the sizes of one rule's trials, the smallest first."""
    names = [name for name, size in launch.sizes.items() if size["rule"] == rule]
    return [launch.sized(name) for name in [""] * (not rule) + names]


def outgrown(launch: ev.Launched, size: str, end: ev.AttemptEnded) -> dict[str, int]:
    """Of an attempt that ran out of memory: return what it had, if the launch has more to give."""
    own = launch.sized(size)
    largest = _family(launch, launch.sizes[size]["rule"] if size else 0)[-1]
    if end.code == ev.GPU_FULL:
        return {"gpu_sharers": own.gpu_sharers} if own.gpu_sharers > largest.gpu_sharers else {}
    had = own.memory_bytes or 0
    return {"memory_bytes": had} if had < (largest.memory_bytes or 0) else {}


class TrialSizes:
    def __init__(self, spec: RunSpec, launch: ev.Launched) -> None:
        self._spec, self._launch = spec, launch
        self._families = [_family(launch, rule) for rule in range(len(launch.rules) + 1)]
        self.first = [family[0].size for family in self._families]  # that a new trial can have
        if launch.rules:
            from ..parameters.rules import Rules  # which most runs never need

            self._rules = Rules(launch.rules)

    def of(self, number: int, trial: TrialState) -> str:
        family = self._families[self._rule(number, trial)]
        if len(family) == 1:
            return family[0].size
        # Other code may need less.
        version, largest = self._launch.version, family[-1]
        short = [end.outgrew for start, end in trial.attempts if end and start.version == version]
        more_bytes = 1 + max((had.get("memory_bytes", -1) for had in short), default=-1)
        fewer = min((had.get("gpu_sharers", math.inf) for had in short), default=math.inf) - 1
        return next(
            own.size
            for own in family
            if (own.memory_bytes or 0) >= min(more_bytes, largest.memory_bytes or 0)
            and own.gpu_sharers <= max(fewer, largest.gpu_sharers)
        )

    def _rule(self, number: int, trial: TrialState) -> int:
        if self._launch.rules:
            with suppress(ExpmanError):  # each was checked as it was added, but may be damaged
                return self._rules.met_by(ruled_by(self._spec, number, trial.drawn))
        return 0

    def check(self, drawn: list[Drawn]) -> None:
        """Raise if the rules do not say what one of these new trials gets."""
        for own in drawn if self._launch.rules else ():
            self._rules.met_by(self._spec.params(0, own))

    def demand(self, state: RunState, queued: Counter[str] | None = None) -> Demand:
        """Give `queued` if it is known."""
        if queued is None:
            queued = Counter(self.of(number, state.trials[number]) for number in state.queued)
        running = Counter(state.trials[number].attempts[-1].start.size for number in state.running)
        unknown = state.to_draw
        if self._launch.sizes:  # or a worker would draw on and on, until a trial had its size
            unknown = min(unknown, max(0, state.pool - len(state.running) - len(state.queued)))
        return Demand(running, queued, unknown, self.first)
