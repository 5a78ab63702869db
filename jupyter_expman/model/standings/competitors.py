"""What competes: settings, and the leagues of those that have the same seeds."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from .endings import Ending
from .losses import Losses


class Setting(NamedTuple):
    """What competes. In a run without seeds, it is one trial."""

    trials: list[int]
    counted: list[int]
    ending: Ending  # of those
    losses: dict[Hashable, Losses]  # of those that have every score, by seed
    mean: Losses  # empty if there are none


class League(NamedTuple):
    """Settings that meet every other on the same seeds, and so have one order among themselves."""

    seeds: list[Hashable]  # those that another setting has too
    size: int  # how many seeds each has in all
    members: list[int]  # the best first
