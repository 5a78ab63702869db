"""One call of a library's training loop, as a trial sees it: what Lightning and Transformers share."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..model.errors import ExpmanError, NoCheckpointError
from ..trial import scalars
from ..trial.checkpoints import Pace
from ..trial.current import current_trial
from ..trial.trial import Trial
from . import library_checkpoints

# Kept among the trial's step counters. So a function that restores a checkpoint of its own, and skips
# the folds that it has done, also skips their numbers.
_LOOPS, _STEPS = "\0loops", "\0steps"
_PROGRESS_EVERY_S = 0.5


class Next(IntEnum):
    """Where the ranks differ, the later one here wins."""

    GO_ON = 0
    SAVE = 1
    LEAVE = 2  # save, then end at once: the job is ending
    STOP = 3  # end as the library ends any training early


class LeftTrainingLoop(Exception):
    """Unwinds a loop past the validation and saving with which it would end."""


@dataclass
class _Attempt:
    asked: Next = Next.GO_ON  # LEAVE or STOP, once a loop has been told to
    first_step: int = 0
    is_muted: bool = False


_attempts: WeakKeyDictionary[Trial, _Attempt] = WeakKeyDictionary()  # a kernel can debug many


def _attempt_of(trial: Trial) -> _Attempt:
    if trial not in _attempts:
        _attempts[trial] = _Attempt(is_muted=_is_catching_up(trial))
    return _attempts[trial]


def _next_folder(trial: Trial) -> Path:
    # Not by `checkpoint_dir`, which would tell the worker that the trial keeps checkpoints.
    folder = trial._home.checkpoint_dir(trial.number, trial._order.restarts)
    return folder / f"training-{trial._writer.steps.get(_LOOPS, 0)}"


def _is_catching_up(trial: Trial) -> bool:
    """Tell whether an earlier attempt got further. A baseline, logged again, would cut its curve."""
    return library_checkpoints.latest(_next_folder(trial)) is not None


class Logger:
    """Logs those of a library's values that are numbers."""

    def __init__(self) -> None:
        self._last_step: int | None = None

    def log(self, metrics: Mapping[str, Any], step: int | None) -> None:
        is_repeat, self._last_step = step == self._last_step, step
        if not (trial := current_trial()) or (attempt := _attempt_of(trial)).is_muted:
            return
        numbers = {}
        for name, value in metrics.items():
            with suppress(TypeError):
                if not (is_repeat and name == "epoch"):  # which the libraries add to every call
                    numbers[name] = scalars.number(name, value)
        trial.log(numbers, None if step is None else attempt.first_step + step)


def check_ranks(of_trainer: int, remedy: str) -> None:
    if (ranks := current_trial().world_size) > 1 and of_trainer % ranks:
        raise ExpmanError(
            f"{ranks} workers share this trial, but its Trainer is set up for {of_trainer}. {remedy}"
        )


class Loop:
    """Loops are numbered in the order of their calls, by which the next attempt finds each one's checkpoints."""

    def __init__(self, *, ranks: int, step: int) -> None:
        """`ranks` is how many processes the library uses, and `step` the one that it counts on from."""
        self.trial, self._ranks = current_trial(), ranks
        self._attempt, counters = _attempt_of(self.trial), self.trial._writer.steps
        self.folder = self.trial.checkpoint_dir / _next_folder(self.trial).name
        counters[_LOOPS] = counters.get(_LOOPS, 0) + 1
        self._attempt.first_step = max(0, counters.get(_STEPS, 0) - step)
        self._attempt.is_muted = self.asked is Next.LEAVE
        self.final = self.folder / library_checkpoints.FINISHED
        self.start = library_checkpoints.latest(self.folder)
        if self.trial._order.legacy and not self.start and self.folder.exists():
            raise NoCheckpointError(
                "Its parent has left no checkpoint with the optimizer's state, so the training cannot continue. "
                "That takes a whole checkpoint, which save_only_model turns off."
            )
        self.had_finished = self.start == self.final
        # A loop that follows a stopped one may start from its half-trained model: it saves nothing.
        self.follows_a_stop = self._attempt.asked is not Next.GO_ON
        self._decided_at, self._progress_at = time.monotonic(), 0.0
        self._pace = Pace(self._decided_at, share=0.02, within_epoch_s=600)

    @property
    def asked(self) -> Next:
        return self._attempt.asked

    def decide(self, *, ends_epoch: bool, wants_save: bool = False) -> Next:
        """Say what follows this step. Every rank calls it equally often, and gets the same answer."""
        reason, self._decided_at = self.trial.stop_reason, time.monotonic()
        if reason:
            answer = Next.LEAVE if reason in ("walltime", "preempted") else Next.STOP
        else:
            is_due = wants_save or self._pace.is_due(self._decided_at, within_epoch=not ends_epoch)
            answer = Next.SAVE if is_due else Next.GO_ON
        answer = Next(self._highest(answer))
        if answer >= Next.LEAVE:
            self._attempt.asked = answer
        return answer

    def leave(self) -> None:
        """Note that the loop was left, which a process that the library started may have decided."""
        self._attempt.asked = Next.LEAVE

    def saved(self) -> None:
        self._pace.took(self._decided_at, time.monotonic())

    def wait_for_all(self) -> None:
        self._highest(0)

    def progress(self, done: float, total: float) -> None:
        now = time.monotonic()
        if 0 < total < math.inf and (done >= total or now > self._progress_at + _PROGRESS_EVERY_S):
            self._progress_at = now
            self.trial.progress(min(done, total), total)

    def end(self, step: int) -> None:
        """Let a later loop's curves go on from this one's."""
        self.trial._writer.steps[_STEPS] = self._attempt.first_step + step
        # After leaving, what the function goes on to measure is of a half-trained model.
        self._attempt.is_muted = self.asked is Next.LEAVE or _is_catching_up(self.trial)

    def _highest(self, number: int) -> int:
        if self._ranks == 1:
            return number
        import torch
        import torch.distributed as dist

        if not dist.is_initialized():
            return number
        tensor = torch.tensor([number], device="cuda" if dist.get_backend() == "nccl" else "cpu")
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return int(tensor.item())
