"""Whether the best setting's lead exceeds the noise between seeds.

Only the reruns of `confirm` count, as the trials that chose the leaders were also the lucky ones.
The best has to beat each other leader in a paired t-test. Any of the leaders might have come out
best, so they divide the risk of a false lead among them.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Hashable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from ..settings import seeds_of
from ..spec import original
from ..status import LIVE, Status
from .competitors import Setting
from .endings import Ending, ending
from .one_run import Standings

LEADERS = 3
FEWEST_SEEDS = 2  # new ones, to see any noise
_RISK = 0.05


class Finding(Enum):
    CLEAR = auto()
    WITHIN_NOISE = auto()
    NO_NOISE = auto()  # the seeds changed no score
    UNSTABLE = auto()  # the best failed on a new seed
    TOO_FEW_SEEDS = auto()
    NO_RIVAL = auto()


class Confirmation(NamedTuple):
    finding: Finding
    rival: Setting | None = None  # the one that is hardest to tell from the best
    lead: float = 0  # over that one, in the mean; below 0 if the best was behind
    seeds: int = 0


def confirmation(standings: Standings) -> Confirmation | None:
    """Return what the reruns show, once a run has some and all have ended."""
    trials = standings.state.trials
    reruns = {n for n, trial in enumerate(trials) if original(trial.drawn) is not None}
    if not standings.groups or not standings.starred or not reruns:
        return None
    if any(trials[n].status in LIVE for n in reruns):
        return None
    best, seed_of = standings.starred[0], seeds_of(standings.spec, standings.state)

    def new(setting: Setting) -> dict[Hashable, float]:
        whole = (n for n in setting.counted if n in reruns and ending(trials[n]) is Ending.FINISHED)
        return {s: setting.losses[s][0] for s in map(seed_of, whole) if s in setting.losses}

    def has_failed(setting: Setting) -> bool:
        ended = (Status.COMPLETE, Status.ERROR)
        return sum(n in reruns and trials[n].status in ended for n in setting.trials) > len(
            new(setting)
        )

    if has_failed(best):
        return Confirmation(Finding.UNSTABLE)
    rivals = [s for s in standings.settings if s is not best and not reruns.isdisjoint(s.trials)]
    if not rivals:
        return Confirmation(Finding.NO_RIVAL)
    if any(len(new(best).keys() & new(rival).keys()) < FEWEST_SEEDS for rival in rivals):
        return Confirmation(Finding.TOO_FEW_SEEDS)
    tests = [(*_compared(new(best), new(rival)), rival) for rival in rivals]
    chance, lead, seeds, rival = max(
        tests, key=lambda test: (math.isnan(test[0]), test[0], -test[1])
    )
    if math.isnan(chance):
        return Confirmation(Finding.NO_NOISE, rival, lead, seeds)
    is_clear = chance <= _RISK / max(LEADERS, 1 + len(rivals))
    return Confirmation(Finding.CLEAR if is_clear else Finding.WITHIN_NOISE, rival, lead, seeds)


def _compared(
    ours: Mapping[Hashable, float], theirs: Mapping[Hashable, float]
) -> tuple[float, float, int]:
    """Return the chance of such a lead between equals, the lead, and the number of shared seeds."""
    seeds = [seed for seed in ours if seed in theirs]
    leads = [theirs[seed] - ours[seed] for seed in seeds]
    lead, deviation = statistics.fmean(leads), statistics.stdev(leads)
    if deviation <= 1e-9 * abs(lead):  # as coarse scores can be by chance
        deviation = math.hypot(*(statistics.stdev(own[s] for s in seeds) for own in (ours, theirs)))
    if not deviation:
        return math.nan, lead, len(seeds)
    return upper_tail(lead / deviation * math.sqrt(len(seeds)), len(seeds) - 1), lead, len(seeds)


def upper_tail(t: float, freedom: int) -> float:
    """Of Student's distribution, by the finite series for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(freedom))
    is_odd, series = freedom % 2, 0.0
    term = math.cos(angle) if is_odd else 1.0
    for power in range(is_odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return (1 - (2 / math.pi * (angle + inside) if is_odd else inside)) / 2
