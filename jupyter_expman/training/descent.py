"""Takes one step down the loss: gradients, clipping, the optimizer and its schedule."""

from __future__ import annotations

import copy
import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from ..trial import optimizers
from .arguments import is_plateau
from .plan import Training
from .task import Result, Task
from .team import Gradients, Team


def low_precision(asked: Any, device: Any) -> Any:
    """Return the type for autocast on this device, or None to leave it off."""
    if asked is not True:
        return asked or None
    if device.type == "cuda":
        # Older cards only emulate bfloat16.
        is_native = torch.version.hip or torch.cuda.get_device_capability(device)[0] >= 8
        return torch.bfloat16 if is_native and torch.cuda.is_bf16_supported() else torch.float16
    return None  # most CPUs are slower with it


class Descent:
    def __init__(self, plan: Training, task: Task, team: Team, device: Any) -> None:
        self._plan, self._task, self._device = plan, task, device
        self._optimizer, self._schedule = plan._optimizer, plan._schedule
        self.parameters = [p for group in self._optimizer.param_groups for p in group["params"]]
        self._gradients = Gradients(self.parameters) if team.size > 1 else None
        self.dtype = low_precision(plan._mixed_precision, device)
        self._scaler = None
        if self.dtype is torch.float16:  # whose small gradients would round to zero
            any_device = getattr(torch.amp, "GradScaler", None)  # since torch 2.3
            self._scaler = any_device(device.type) if any_device else torch.cuda.amp.GradScaler()
        if self._optimizer.state:  # Adagrad makes its state at once, where the parameters were
            self._optimizer.load_state_dict(self._optimizer.state_dict())
        self._as_made = self._schedule and copy.deepcopy(self._schedule.state_dict())

    def keep_own_settings(self) -> None:
        """Once a checkpoint is loaded, which may be that of the trial's parent."""
        schedules = [(self._schedule, self._as_made)] if self._schedule else []
        optimizers.keep_own_settings(self._optimizer, schedules)

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self._device.type, self.dtype) if self.dtype else nullcontext()

    @property
    def learning_rate(self) -> float:
        return float(self._optimizer.param_groups[0]["lr"])

    def step(self, batch: Any, samples: int) -> tuple[Result, float]:
        """Return this rank's result, and the whole batch's loss. If that is NaN, nothing changes."""
        result, loss = self._differentiate(batch, samples)
        if not math.isfinite(loss):
            return result, loss
        has_stepped = True
        if self._scaler:
            scale = self._scaler.get_scale()
            self._scaler.step(self._optimizer)
            self._scaler.update()
            has_stepped = self._scaler.get_scale() >= scale  # it skips a step that overflows
        elif isinstance(self._optimizer, torch.optim.LBFGS):
            known = [loss]
            self._optimizer.step(
                lambda: known.pop() if known else self._differentiate(batch, samples)[1]
            )
        else:
            self._optimizer.step()
        if self._schedule and self._plan._schedule_every == "step" and has_stepped:
            self._schedule.step()
        return result, loss

    def _differentiate(self, batch: Any, samples: int) -> tuple[Result, float]:
        self._optimizer.zero_grad()
        with self.autocast():
            result = self._task.run(batch, "train")
        weight = self._task.weight(result, samples) if self._gradients else 1
        objective = result.loss * weight if self._gradients else result.loss
        (self._scaler.scale(objective) if self._scaler else objective).backward()
        loss = objective.item() if weight else 0.0
        if self._gradients:
            loss = self._gradients.combine(loss, weight, average=not self._task.is_sum)
        if self._plan._max_grad_norm:
            if self._scaler:
                self._scaler.unscale_(self._optimizer)
            torch.nn.utils.clip_grad_norm_(self.parameters, self._plan._max_grad_norm)
        return result, loss

    def end_epoch(self, scores: dict[str, float]) -> None:
        if is_plateau(self._schedule):
            self._schedule.step(scores[self._plan._monitor.name])
        elif self._schedule and self._plan._schedule_every == "epoch":
            self._schedule.step()

    def with_state(self) -> dict[str, Any]:
        """Return, by name, everything here that a checkpoint must hold the `state_dict` of."""
        parts = {"optimizer": self._optimizer, "schedule": self._schedule, "scaler": self._scaler}
        return {name: part for name, part in parts.items() if part is not None}
