"""Makes a Lightning `Trainer` part of the trial that it runs in."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import signal
import sys
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from .integrations import library_checkpoints, library_loop, lightning_ranks
from .integrations.library_loop import LeftTrainingLoop, Loop, Next
from .model.errors import ExpmanError
from .trial import optimizers, seat
from .trial.current import current_trial

__all__ = ["ExpmanLogger"]

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_CHECKPOINT = "lightning.ckpt"
_LOGGED_STEP = "_batches_that_stepped"
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)]


def _package() -> ModuleType:
    for name in sorted(_PACKAGES, key=lambda name: name not in sys.modules):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name not in (name, name.partition(".")[0]):
                raise
    raise ModuleNotFoundError(
        f"ExpmanLogger needs Lightning, which {sys.executable} does not have. "
        "Install it with `pip install lightning`.",
        name="lightning",
    )


_lightning = _package()
_Logger: Any = _lightning.loggers.Logger  # either package's Trainer takes the other's loggers


class ExpmanLogger(_Logger):  # type: ignore[misc]
    """A Lightning logger that records the logged metrics as the trial's curves.

    In a run, `fit` also shows its progress, stops on request, and continues after a walltime.
    Outside a run, the logger records nothing.

    >>> trainer = L.Trainer(max_epochs=20, logger=ExpmanLogger())
    >>> trainer.fit(model, train_loader, val_loader)
    """

    # Lightning keeps its own checkpoints in <save_dir>/<name>/<version>/checkpoints.
    name = version = ""

    def __init__(self) -> None:
        super().__init__()
        self._curves = library_loop.Logger()
        if current_trial():
            warnings.filterwarnings("ignore", "The `srun` command is available")
            for package in filter(None, map(sys.modules.get, _PACKAGES)):
                _extend_fit(package)

    @property
    def save_dir(self) -> str:
        """The folder in which Lightning saves its files: `trial.dir`."""
        return str(current_trial().dir)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """Add a point to the curve of each metric. Lightning calls this.

        Args:
            metrics: Metric names and numbers. Only calls on rank 0 are recorded.
            step: The point's step.
        """
        if _lightning.utilities.rank_zero_only.rank == 0:
            self._curves.log(metrics, step)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing, because the table already has the trial's parameters. Lightning calls this.

        Args:
            args, kwargs: Ignored.
        """


@functools.cache
def _extend_fit(package: ModuleType) -> None:
    """A logger is never shown its Trainer. So `fit` is wrapped, and is as it was for every other Trainer."""
    plain_fit = package.Trainer.fit
    signature = inspect.signature(plain_fit)

    # Lightning calls a Checkpoint last, when early stopping and the like have seen the epoch.
    class ExpmanHooks(_Hooks, package.callbacks.Checkpoint):  # type: ignore[misc, name-defined]
        pass

    @functools.wraps(plain_fit)
    def fit(trainer: Any, *args: Any, **kwargs: Any) -> None:
        if not (current_trial() and any(isinstance(one, ExpmanLogger) for one in trainer.loggers)):
            plain_fit(trainer, *args, **kwargs)
            return
        call = signature.bind(trainer, *args, **kwargs)
        _check_processes(trainer)
        loop = Loop(ranks=trainer.world_size, step=trainer.global_step)
        if loop.start:
            call.arguments["ckpt_path"] = loop.start / _CHECKPOINT
            if "weights_only" in signature.parameters:
                call.arguments["weights_only"] = False
        trainer.callbacks = [*trainer.callbacks, hooks := ExpmanHooks(loop)]
        try:
            plain_fit(*call.args, **call.kwargs)
        except Exception as error:
            # From a process that Lightning forked, an exception comes back as text.
            if LeftTrainingLoop.__name__ not in repr(error):
                raise
            loop.leave()
        finally:
            trainer.callbacks = [other for other in trainer.callbacks if other is not hooks]
        loop.end(trainer.global_step)

    package.Trainer.fit = fit


def _check_processes(trainer: Any) -> None:
    library_loop.check_ranks(trainer.world_size, "Leave out its `devices` and `num_nodes`.")
    if lightning_ranks.starts_copies(trainer.strategy) and not seat.seat():
        raise ExpmanError(
            f"To use {trainer.world_size} devices, Lightning would start this program again, which needs a worker. "
            "With debug=True, give the Trainer devices=1."
        )


class _Hooks:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._handlers: dict[int, Any] = {}
        self._best: list[str] = []
        self._has_trained = False
        self._schedules: list[tuple[Any, dict[str, Any]]] = []  # each with its state as it was made
        self._first_step: int | None = None
        self._number = max(library_checkpoints.numbered(loop.folder), default=0)
        self._is_leaving = loop.asked is Next.LEAVE

    def setup(self, *args: Any, **kwargs: Any) -> None:
        self._handlers = {number: signal.getsignal(number) for number in _SIGNALS}

    def on_fit_start(self, trainer: Any, _: Any) -> None:
        self._best = _best_paths(trainer)
        if start := self._loop.start:
            made = (config.scheduler for config in trainer.lr_scheduler_configs)
            self._schedules = [(one, copy.deepcopy(one.state_dict())) for one in made]
            library_checkpoints.restore_random(start, trainer.global_rank)
            self._first_step = (library_checkpoints.facts_of(start) or {}).get("next_step")
        if self._loop.had_finished:
            self._loop.progress(1, 1)
            _stop(trainer)

    def on_fit_end(self, trainer: Any, _: Any) -> None:
        if self._loop.had_finished:  # setting up the loaders drew numbers
            library_checkpoints.restore_random(self._loop.final, trainer.global_rank)

    def on_train_start(self, trainer: Any, _: Any) -> None:
        for optimizer in trainer.optimizers:
            own = [pair for pair in self._schedules if pair[0].optimizer is optimizer]
            optimizers.keep_own_settings(optimizer, own)
        self.on_sanity_check_start()

    def on_sanity_check_start(self, *_: Any) -> None:
        """At a TERM, Lightning's handler would end the loop with no checkpoint. The worker asks for one."""
        if threading.current_thread() is threading.main_thread():
            for number, handler in self._handlers.items():
                with suppress(TypeError):  # a handler that compiled code has set reads as None
                    signal.signal(number, handler)

    def on_train_epoch_start(self, *_: Any) -> None:
        """Leave only now, as Lightning logs a step or an epoch after the hook that saves it."""
        if self._is_leaving:
            raise LeftTrainingLoop

    def on_train_batch_start(self, trainer: Any, *_: Any) -> None:
        self.on_train_epoch_start()
        self._has_trained = True
        # With max_steps, Lightning skips one of the loggers' steps when it resumes between epochs.
        if self._first_step is not None:
            setattr(trainer.fit_loop.epoch_loop, _LOGGED_STEP, self._first_step)
            self._first_step = None

    def on_train_batch_end(self, trainer: Any, _: Any, __: Any, ___: Any, index: int) -> None:
        batches = trainer.num_training_batches
        by_epochs = trainer.current_epoch * batches + index + 1, trainer.max_epochs * batches
        by_steps = trainer.global_step, trainer.max_steps
        limits = [limit for limit in (by_epochs, by_steps) if 0 < limit[1] < float("inf")]
        if limits and trainer.is_global_zero:
            self._loop.progress(*max(limits, key=lambda limit: limit[0] / limit[1]))
        # A checkpoint holds no gradients, so none is made between two optimizer steps.
        if (index + 1) % trainer.accumulate_grad_batches == 0 and not _ends_epoch(trainer):
            self._act(trainer, ends_epoch=False)

    def on_validation_end(self, trainer: Any, _: Any) -> None:
        if not trainer.sanity_checking and not _ends_epoch(trainer):
            if _best_paths(trainer) != self._best or self._is_leaving:
                self._act(trainer, ends_epoch=False)

    def on_train_epoch_end(self, trainer: Any, _: Any) -> None:
        if trainer.current_epoch + 1 != trainer.max_epochs:
            self._act(trainer, ends_epoch=True)

    def on_train_end(self, trainer: Any, _: Any) -> None:
        if self._loop.asked is not Next.STOP and not self._loop.had_finished:
            self._save(trainer, self._loop.final)

    def _act(self, trainer: Any, *, ends_epoch: bool) -> None:
        # A resumed fit may first end the old epoch again. To leave there would get nowhere.
        if not self._has_trained or trainer.global_step == trainer.max_steps:
            return
        if trainer.should_stop and trainer.current_epoch + ends_epoch >= (trainer.min_epochs or 0):
            if trainer.global_step >= (trainer.min_steps or 0):
                return  # it ends by itself
        # ModelCheckpoint deletes the best file that our last checkpoint names, when it has a better one.
        answer = self._loop.decide(
            ends_epoch=ends_epoch, wants_save=_best_paths(trainer) != self._best
        )
        if answer is Next.STOP:
            _stop(trainer)
        elif answer is not Next.GO_ON:
            self._number += 1
            step = getattr(trainer.fit_loop.epoch_loop, _LOGGED_STEP, None) if ends_epoch else None
            self._save(trainer, self._loop.folder / f"checkpoint-{self._number}", step)
            self._is_leaving = answer is Next.LEAVE

    def _save(self, trainer: Any, checkpoint: Path, next_step: int | None = None) -> None:
        if self._loop.follows_a_stop:
            return
        library_checkpoints.save_random(checkpoint, trainer.global_rank)
        trainer.save_checkpoint(checkpoint / _CHECKPOINT, weights_only=False)
        self._loop.wait_for_all()
        if trainer.is_global_zero:
            library_checkpoints.seal(checkpoint, extra=True, next_step=next_step)
            library_checkpoints.delete_old(self._loop.folder)
        self._loop.wait_for_all()
        self._best = _best_paths(trainer)
        self._loop.saved()


def _ends_epoch(trainer: Any) -> bool:
    done = trainer.fit_loop.epoch_loop.batch_idx + 1
    return bool(trainer.is_last_batch or done >= trainer.num_training_batches)


def _best_paths(trainer: Any) -> list[str]:
    watching = (other for other in trainer.checkpoint_callbacks if getattr(other, "monitor", None))
    return [getattr(callback, "best_model_path", "") for callback in watching]


def _stop(trainer: Any) -> None:
    trainer.should_stop = True
    trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None
