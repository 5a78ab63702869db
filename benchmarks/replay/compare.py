"""Measures the training that `bayes` with `auto` needs to reach Optuna's results.

docs/search.md has the method, and says where the curves are from. It exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import itertools
import math
import multiprocessing
import os
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean, median_low
from typing import NamedTuple

from . import marks
from .learners import LIVE
from .marks import BUDGETS
from .play import Ended, play
from .product import Expman
from .tasks import Task, recorded

TARGET = 1 / 3
WORKERS = (1, 4)
_MOST = 100  # whole trainings


class Row(NamedTuple):
    family: str
    workers: int
    shares: list[float]  # of each budget, to reach Optuna's result
    shares_of_random: list[float]


@cache
def _tasks(curves: Path, is_tuning: bool) -> list[Task]:
    """Each family has an even number of tasks, and every other one was tuned on."""
    return [*recorded(curves), *LIVE][not is_tuning :: 2]


def _row(options: argparse.Namespace, case: tuple[int, int]) -> Row:
    tasks, workers = _tasks(options.curves, options.tuning), case[1]
    task = tasks[case[0]]
    results = partial(marks.of_rival, workers=workers, seeds=options.seeds, cache=options.cache)
    family = [one for one in tasks if one.family == task.family]
    rival = min(
        ("median", "hyperband"),
        key=lambda name: geometric_mean(mark for one in family for mark in results(one, name)),
    )
    ends: list[Ended] = []

    def run(seed: int) -> Iterator[Ended]:
        for end in play(task, Expman(task, seed), workers, seed):
            ends.append(end)
            yield end

    wanted = [(mark, _MOST) for mark in results(task, rival)]
    wanted += zip(results(task, "random"), BUDGETS, strict=True)
    costs = marks.costs([run(seed) for seed in range(options.seeds)], wanted)
    shares = [cost / budget for cost, budget in zip(costs, BUDGETS * 2, strict=True)]
    pruned = sum(end.epochs for end in ends if end.is_pruned) / sum(end.epochs for end in ends)
    print(
        f"{task.name}, {workers} at a time: {shares[0]:.2f} and {shares[1]:.2f} of TPE with {rival}, "
        f"{shares[2]:.2f} and {shares[3]:.2f} of random search. Pruned trials took {pruned:.0%} of the epochs.",
        flush=True,
    )
    return Row(task.family, workers, shares[:2], shares[2:])


def _mean(rows: list[Row]) -> float:
    """A result that was never reached counts as the most that was spent on it."""
    pairs = (pair for row in rows for pair in zip(row.shares, BUDGETS, strict=True))
    return geometric_mean(min(share, _MOST / budget) for share, budget in pairs)


def _summarize(rows: list[Row]) -> bool:
    means, is_behind = [], False
    for family in dict.fromkeys(row.family for row in rows):
        own = [row for row in rows if row.family == family]
        means.append(_mean(own))
        each = [f"{_mean([r for r in own if r.workers == n]):.2f} with {n}" for n in WORKERS]
        behind = [
            sum(share > 1 for row in own for share in row.shares),
            sum(share > 1 for row in own for share in row.shares_of_random),
        ]
        cases = len(own) * len(BUDGETS)
        # At any one budget, against either rival, in most of the family's cases.
        columns = zip(*(row.shares + row.shares_of_random for row in own), strict=True)
        is_behind |= any(median_low(column) > 1 for column in columns)
        unreached = sum(share == math.inf for row in own for share in row.shares)
        print(
            f"{family}: {means[-1]:.2f} ({', '.join(each)}). Of {cases} cases, {behind[0]} are behind Optuna "
            f"({unreached} never reach it), and {behind[1]} behind random search."
        )
    mean = geometric_mean(means)
    verdict = "met" if mean <= TARGET else f"MISSED by {mean - TARGET:.2f}"
    print(f"Share of Optuna's epochs: {mean:.2f}, target {TARGET:.2f}, {verdict}")
    return mean <= TARGET and not is_behind


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument(
        "curves", type=Path, help="a folder with the recorded curves in or below it"
    )
    parser.add_argument("--seeds", type=int, default=31)
    parser.add_argument("--tuning", action="store_true", help="the tasks that were tuned on")
    parser.add_argument(
        "--cache", type=Path, help="for Optuna's results; by default beside the curves"
    )
    options = parser.parse_args()
    options.cache = options.cache or options.curves / "replayed"
    found = recorded(options.curves)
    if len(found) != 16:
        parser.error(f"{options.curves} has {len(found)} of the 16 files of curves.")
    count = len(_tasks(options.curves, options.tuning))
    os.environ["OMP_NUM_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool() as pool:
        cases = itertools.product(range(count), WORKERS)
        rows = pool.map(partial(_row, options), cases, chunksize=1)
    sys.exit(not _summarize(rows))
