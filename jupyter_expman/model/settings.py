"""A setting: the trials that differ only in their seed, and the mean of their values."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from .secrets import safe
from .spec import SEED as SEED
from .spec import Drawn, RunSpec, Scalar, parent_of, shown, value_key
from .state import RunState
from .status import Status
from .units import format_value


class Spread(NamedTuple):
    mean: float
    deviation: float  # of the sample; NaN for one value
    n: int

    @classmethod
    def of(cls, values: Iterable[Scalar]) -> Spread:
        """Only finite numbers count."""
        finite = [v for v in values if isinstance(v, int | float) and abs(v) < 1e308]
        if not (n := len(finite)):
            return cls(math.nan, math.nan, 0)
        mean = finite[0] if len(set(finite)) == 1 else math.fsum(v / n for v in finite)
        deviation = math.hypot(*(v - mean for v in finite)) / math.sqrt(n - 1 or math.nan)
        return cls(float(mean), deviation, n)

    def text(self) -> str:
        """Return "mean ± standard deviation", rounded as in the view."""
        if self.n < 2:
            return format_value(self.mean)
        if (
            not self.deviation
        ):  # "± 0" would claim that the seeds were tried, and made no difference
            return f"{format_value(self.mean)} (all equal)"
        if self.deviation >= 1e-4 and abs(self.mean) + self.deviation < 1e7:
            decimals = max(0, 1 - math.floor(math.log10(self.deviation)))
            return f"{self.mean:.{decimals}f} ± {self.deviation:.{decimals}f}"
        return f"{format_value(self.mean)} ± {self.deviation:.2g}"


def groups(spec: RunSpec, state: RunState, over: Sequence[str] = (SEED,)) -> list[list[int]]:
    """Return the trials that are alike in all other parameters. A discarded one is in no group."""
    others = [name for name in spec.swept if name not in over]
    found: dict[tuple[Hashable, ...], list[int]] = {}
    for number, trial in enumerate(state.trials):
        if trial.status is not Status.DISCARDED:
            params = spec.params(number, trial.drawn)
            keys = [value_key(params[name]) if name in params else () for name in others]
            key = *keys, *map(type, keys)  # 1 and 1.0 can mean different things to a program
            if parent := parent_of(trial.drawn):
                key += tuple(
                    frozenset((n, value_key(v)) for n, v in was.items() if n not in over)
                    for was in parent.was
                )
            found.setdefault(key, []).append(number)
    return list(found.values())


def origin(drawn: Drawn | None, over: Sequence[str] = (SEED,)) -> str:
    """Word the values from which a trial was continued. One that had these from the start is another setting."""
    if not (parent := parent_of(drawn)):
        return ""
    steps = [
        " ".join(f"{n}={format_value(safe(n, shown(v)))}" for n, v in was.items() if n not in over)
        for was in parent.was
    ]
    return " and ".join(step or "an early end" for step in steps)


def seeds_of(spec: RunSpec, state: RunState) -> Callable[[int], Hashable]:
    """Return what gives a trial's seed."""
    trials = state.trials
    return lambda number: value_key(spec.params(number, trials[number].drawn).get(SEED))


def repeated(spec: RunSpec, state: RunState) -> list[list[int]]:
    """Return the groups over the seed, or none if no setting has several seeds."""
    found = groups(spec, state) if SEED in spec.swept else []
    return found if any(len(group) > 1 for group in found) else []


def label(spec: RunSpec, number: int, drawn: Drawn | None, over: Sequence[str] = (SEED,)) -> str:
    """Name a setting by the parameters that set it apart."""
    return ", ".join(filter(None, [*worded(spec, number, drawn, over), continuation(drawn, over)]))


def worded(spec: RunSpec, number: int, drawn: Drawn | None, over: Sequence[str]) -> tuple[str, ...]:
    """Return each swept parameter but those `over` which is averaged, as in "lr=0.1"."""
    params = spec.params(number, drawn)
    names = (name for name in spec.swept if name not in over and name in params)
    return tuple(f"{name}={format_value(safe(name, shown(params[name])))}" for name in names)


def continuation(drawn: Drawn | None, over: Sequence[str]) -> str:
    return (text := origin(drawn, over)) and f"continued from {text}"
