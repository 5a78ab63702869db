"""Runs one search on some workers, in simulated time."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from .tasks import Params, Point, Task


class Player(Protocol):
    """A search. Its trials are numbered in the order in which it is asked for them."""

    def ask(self) -> Params: ...

    def prunes(self, trial: int, points: int, point: Point) -> bool: ...

    def tell(self, trial: int, points: int, last: Point, is_pruned: bool) -> None: ...


class Ended(NamedTuple):
    spent: float  # by all trials so far, also those that still run, in whole trainings
    best: float  # the last loss of the best trial that ran to its end
    epochs: float  # of this trial
    is_pruned: bool


def play(task: Task, player: Player, workers: int, seed: int) -> Iterator[Ended]:
    """Yield the end of each trial, for ever. Every epoch takes as long."""
    due: list[tuple[float, int, int, float, Point, Iterator[Point]]] = []
    count, spent, best = 0, 0.0, math.inf

    def start(now: float) -> None:
        nonlocal count
        curve = iter(task.train(player.ask(), seed * 100_000 + count))
        first = next(curve)
        heapq.heappush(due, (now + first.epochs, count, 1, now, first, curve))
        count += 1

    for _ in range(workers):
        start(0)
    while True:
        now, trial, points, began, point, curve = heapq.heappop(due)
        spent = now * workers / task.whole
        is_pruned = player.prunes(trial, points, point)
        if not (is_pruned or math.isnan(point.loss)) and (following := next(curve, None)):
            heapq.heappush(
                due, (now + following.epochs, trial, points + 1, began, following, curve)
            )
            continue
        player.tell(trial, points, point, is_pruned)
        if not is_pruned and point.loss < best:
            best = point.loss
        yield Ended(spent, best, now - began, is_pruned)
        start(now)
