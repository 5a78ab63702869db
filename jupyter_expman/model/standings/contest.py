"""How two settings compare, and the order and the front that follow from that."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from . import fronts
from .competitors import League, Setting
from .losses import Losses, mean_of


def _like_for_like(one: Setting, other: Setting) -> tuple[Losses, Losses]:
    """Return the means by which two settings compare."""
    if one.losses.keys() == other.losses.keys():
        return one.mean, other.mean
    if shared := one.losses.keys() & other.losses.keys():
        return mean_of([one.losses[s] for s in shared]), mean_of([other.losses[s] for s in shared])
    # The one with fewer seeds may have been lucky, so it meets the other's luckiest.
    count = min(len(one.losses), len(other.losses))
    return mean_of(sorted(one.losses.values())[:count]), mean_of(
        sorted(other.losses.values())[:count]
    )


def beats(one: Setting, other: Setting) -> bool:
    """Of two that tie, the one with more seeds wins."""
    if one.ending.tier != other.ending.tier:
        return one.ending.tier < other.ending.tier
    ours, theirs = _like_for_like(one, other)
    if ours == theirs:
        return len(one.losses) > len(other.losses)
    return all(a <= b for a, b in zip(ours, theirs, strict=True))


def in_order(settings: Sequence[Setting]) -> list[int]:
    """Return the places in `settings`, the best first and those with no score last.

    Comparisons on shared seeds can go in a circle. So the settings with the most seeds are placed
    first, and each further one goes behind the last that it does not beat. Of two objectives, the
    first decides.
    """
    tiers: dict[int, list[int]] = {}
    for n, setting in enumerate(settings):
        if setting.mean:
            tiers.setdefault(setting.ending.tier, []).append(n)
    found: list[int] = []
    for tier in sorted(tiers):
        leagues = _leagues(settings, tiers[tier])
        if len(leagues) > 1:
            from .shared_seeds import merged  # NumPy, which most runs need not wait for

            found += merged(settings, leagues)
        else:
            found += leagues[0].members
    return found + [n for n, setting in enumerate(settings) if not setting.mean]


def _leagues(settings: Sequence[Setting], rivals: list[int]) -> list[League]:
    """Those with the most seeds come first."""
    uses = Counter(itertools.chain.from_iterable(settings[n].losses for n in rivals))
    common = frozenset(seed for seed, count in uses.items() if count > 1)
    places = {seed: place for place, seed in enumerate(uses)}
    alike: dict[tuple[frozenset[Hashable], int], list[int]] = {}
    for n in sorted(rivals, key=lambda n: settings[n].mean):
        losses = settings[n].losses
        alike.setdefault((common.intersection(losses), len(losses)), []).append(n)
    found = []
    for (seeds, size), members in alike.items():
        if 0 < len(seeds) < size:
            means = {n: mean_of([settings[n].losses[seed] for seed in seeds]) for n in members}
            members.sort(key=means.__getitem__)
        found.append(League(sorted(seeds, key=places.__getitem__), size, members))
    return sorted(found, key=lambda league: -league.size)


def unbeaten(settings: Iterable[Setting]) -> list[Setting]:
    """Return the Pareto front, from the best in the first objective on."""
    scored = [setting for setting in settings if setting.mean]
    tier = min((setting.ending.tier for setting in scored), default=0)
    alike: dict[frozenset[Hashable], list[Setting]] = {}  # by their seeds
    for setting in scored:
        if setting.ending.tier == tier:
            alike.setdefault(frozenset(setting.losses), []).append(setting)
    # Most pairs are too far apart for any choice of seeds to matter.
    lows, highs = (
        {id(s): tuple(map(end, zip(*s.losses.values(), strict=True))) for s in scored}
        for end in (min, max)
    )

    def is_beaten(setting: Setting, rivals: list[Setting]) -> bool:
        first, second = highs[id(setting)]
        near = (r for r in rivals if (low := lows[id(r)])[0] <= first and low[1] <= second)
        return any(beats(rival, setting) for rival in near)

    found: list[Setting] = []
    for seeds in sorted(alike, key=len, reverse=True):
        depths = fronts.depths([setting.mean for setting in alike[seeds]])
        new = [
            setting
            for setting, depth in zip(alike[seeds], depths, strict=True)
            if not depth and not is_beaten(setting, found)
        ]
        found = [old for old in found if not is_beaten(old, new)] + new
    return sorted(found, key=lambda setting: (setting.mean, setting.trials))
