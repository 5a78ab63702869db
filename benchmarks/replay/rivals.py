"""Optuna's searches, with their default settings."""

from __future__ import annotations

import math
from typing import Any

import optuna
from optuna import distributions, pruners, samplers

from .tasks import Params, Point, Task

RIVALS = ("median", "hyperband", "random")


class Optuna:
    def __init__(self, task: Task, seed: int, rival: str) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruner = {
            "median": pruners.MedianPruner(),
            "hyperband": pruners.HyperbandPruner(max_resource=task.most_points),
            "random": pruners.NopPruner(),
        }[rival]
        sampler = (samplers.RandomSampler if rival == "random" else samplers.TPESampler)(seed=seed)
        # Hyperband takes its brackets from the study's name.
        self._study = optuna.create_study(sampler=sampler, pruner=pruner, study_name=str(seed))
        self._prunes = rival != "random"
        self._space: dict[str, Any] = {
            name: distributions.IntDistribution(low, int(high), log=log)
            if isinstance(low, int)
            else distributions.FloatDistribution(low, high, log=log)
            for name, (low, high, log) in task.space.items()
        }
        self._trials: list[optuna.Trial] = []

    def ask(self) -> Params:
        self._trials.append(self._study.ask(self._space))
        return self._trials[-1].params

    def prunes(self, trial: int, points: int, point: Point) -> bool:
        """A diverged trial is told as pruned, which TPE learns from. It ignores a failed one."""
        if self._prunes:
            self._trials[trial].report(point.loss, points)
        return math.isnan(point.loss) or (self._prunes and self._trials[trial].should_prune())

    def tell(self, trial: int, points: int, last: Point, is_pruned: bool) -> None:
        if is_pruned:
            self._study.tell(self._trials[trial], state=optuna.trial.TrialState.PRUNED)
        else:
            self._study.tell(self._trials[trial], last.loss)
