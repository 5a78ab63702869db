"""How far a training has come, with its best epoch so far."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import torch

from .arguments import Monitor


@dataclass
class Record:
    """Plain values only: a checkpoint holds them as a dict, which a later release can read."""

    epoch: int = 0
    step: int = 0  # batches of this epoch that are done
    epoch_s: float = 0.0  # spent on them
    is_validating: bool = False
    scores: dict[str, float] = field(default_factory=dict)  # of the last whole epoch
    confusion: list[list[int]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)  # epoch, scores, confusion and weights
    since_best: int = 0

    def keep_if_best(self, monitor: Monitor, model: Any) -> None:
        value = self.scores[monitor.name]
        best = self.best.get("scores", {}).get(monitor.name)
        self.since_best += 1
        if not math.isnan(value) and (best is None or monitor.is_better(value, best)):
            weights = model.state_dict()
            for name, item in weights.items():
                is_tensor = isinstance(item, torch.Tensor)
                weights[name] = item.to("cpu", copy=True) if is_tensor else copy.deepcopy(item)
            self.since_best = 0
            self.best = {
                "epoch": self.epoch,
                "scores": self.scores,
                "confusion": self.confusion,
                "weights": weights,
            }
