"""The results that a search has to reach, and what it spends to reach them."""

from __future__ import annotations

import itertools
import json
import math
import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import optuna

from .play import Ended, play
from .rivals import Optuna
from .tasks import Task

BUDGETS = (20, 50)  # whole trainings


def of_rival(task: Task, rival: str, workers: int, seeds: int, cache: Path) -> list[float]:
    """Return a rival's median result at each budget. Each seed is played once, and kept."""
    path = cache / f"optuna-{optuna.__version__}" / f"{task.name}-{rival}-{workers}.json"
    results = json.loads(path.read_bytes()) if path.exists() else []
    for seed in range(len(results), seeds):
        run = play(task, Optuna(task, seed, rival), workers, seed)
        ends = list(itertools.takewhile(lambda end: end.spent <= max(BUDGETS), run))
        results.append([min(end.best for end in ends if end.spent <= b) for b in BUDGETS])
        path.parent.mkdir(parents=True, exist_ok=True)
        (new := path.with_suffix(f".{os.getpid()}")).write_text(json.dumps(results))
        new.replace(path)  # as the tasks of a family read each other's
    return [statistics.median(own) for own in zip(*results[:seeds], strict=True)]


def costs(runs: Sequence[Iterator[Ended]], marks: Sequence[tuple[float, float]]) -> list[float]:
    """Return what the runs have spent when their median result reaches each mark.

    A mark is a result, and the most to spend on it. One that is not reached costs infinity.
    The runs go on side by side, and no further than the answer needs.
    """
    latest = [Ended(0, math.inf, 0, False)] * len(runs)
    reached = [[math.inf] * len(runs) for _ in marks]
    while True:
        found = [statistics.median_high(own) for own in reached]
        limits = [(mark, min(most, cost)) for (mark, most), cost in zip(marks, found, strict=True)]
        short = [
            (end.spent, number)
            for number, end in enumerate(latest)
            if any(end.best > mark and end.spent < limit for mark, limit in limits)
        ]
        if not short:
            return [c if c <= most else math.inf for c, (_, most) in zip(found, marks, strict=True)]
        number = min(short)[1]
        latest[number] = end = next(runs[number])
        for (mark, _), own in zip(marks, reached, strict=True):
            if end.best <= mark:
                own[number] = min(own[number], end.spent)
