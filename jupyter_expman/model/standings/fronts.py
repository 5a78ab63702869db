"""Which results no other beats in every objective."""

from __future__ import annotations

import bisect
from collections.abc import Sequence


def depths(losses: Sequence[tuple[float, ...]]) -> list[int]:
    """Return 0 for each point on the front, 1 for those on the front of the rest, and so on.

    A point has one loss or two, and no NaN.
    """
    found = [0] * len(losses)
    ends: list[tuple[float, float]] = []  # of each front so far, reversed; they ascend
    for number in sorted(range(len(losses)), key=losses.__getitem__):
        end = losses[number][-1], losses[number][0]
        found[number] = depth = bisect.bisect_left(ends, end)
        ends[depth : depth + 1] = [end]
    return found
