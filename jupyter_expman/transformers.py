"""Makes a Transformers `Trainer` part of the trial that it runs in."""

from __future__ import annotations

import functools
import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .integrations import library_checkpoints, library_loop
from .integrations.library_loop import LeftTrainingLoop, Loop, Next
from .trial import optimizers
from .trial.current import current_trial

try:
    from transformers import TrainerCallback
except ModuleNotFoundError as error:
    if error.name != "transformers":
        raise
    raise ModuleNotFoundError(
        f"ExpmanCallback needs Transformers, which {sys.executable} does not have. "
        "Install it with `pip install 'transformers[torch]'`.",
        name="transformers",
    ) from None

__all__ = ["ExpmanCallback"]

_TIMINGS = re.compile(r".*_(runtime|per_second|model_preparation_time|compilation_time)")


class ExpmanCallback(TrainerCallback):  # type: ignore[misc]
    """A callback that records what a Transformers `Trainer` logs as the trial's curves.

    In a run, `train` also shows its progress, stops on request, and continues after a walltime.
    Outside a run, the callback does nothing.

    >>> trainer = Trainer(model, args, train_dataset=data, callbacks=[ExpmanCallback()])
    >>> trainer.train()
    """

    def __init__(self) -> None:
        self._curves = library_loop.Logger()
        if current_trial():
            _extend_train()

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        """Add a point to the curve of each logged metric. The `Trainer` calls this.

        Args:
            args: The `TrainingArguments`. They are not used.
            state: The `TrainerState`, which gives the step.
            control: The `TrainerControl`. It is not used.
            kwargs: Its entry `logs` has the metrics.
        """
        logs = kwargs.get("logs") or {}
        # The closing summary averages over this attempt alone.
        if state.is_world_process_zero and "total_flos" not in logs:
            metrics = {name: value for name, value in logs.items() if not _TIMINGS.fullmatch(name)}
            self._curves.log(metrics, state.global_step)


@functools.cache
def _extend_train() -> None:
    """A callback is never shown its Trainer. So `train` is wrapped, and is as it was for every other Trainer."""
    from transformers import Trainer

    plain_train = Trainer.train

    @functools.wraps(plain_train)
    def train(trainer: Any, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        callbacks = trainer.callback_handler.callbacks
        if not (current_trial() and any(isinstance(one, ExpmanCallback) for one in callbacks)):
            return plain_train(trainer, resume_from_checkpoint, *args, **kwargs)
        library_loop.check_ranks(
            trainer.args.world_size,
            "Make the TrainingArguments inside the function, with use_cpu=True if there is no GPU.",
        )
        _let_ranks_share_gradients(trainer)
        loop = Loop(ranks=trainer.args.world_size, step=0)
        if loop.start or resume_from_checkpoint is True:  # which alone would fail the first attempt
            resume_from_checkpoint = loop.start and str(loop.start)
        try:
            with _hooked(trainer, loop):
                output = plain_train(trainer, resume_from_checkpoint, *args, **kwargs)
        except LeftTrainingLoop:
            output = _wind_up(trainer, loop)
        else:
            if loop.asked is not Next.STOP and not loop.follows_a_stop:
                _save_final(trainer, loop, output)
        loop.end(trainer.state.global_step)
        return output

    Trainer.train = train


def _let_ranks_share_gradients(trainer: Any) -> None:
    """After an `evaluate`, Accelerate takes the model for prepared, and each rank would train its own."""
    is_sharded = trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled
    if trainer.args.world_size > 1 and trainer.model_wrapped is trainer.model and not is_sharded:
        vars(trainer.model).pop("_is_accelerate_prepared", None)


@contextmanager
def _hooked(trainer: Any, loop: Loop) -> Iterator[None]:
    args = trainer.args
    changes = {
        "output_dir": str(loop.folder),  # the trials of a sweep would share the user's
        "save_total_limit": None,  # it would delete the old checkpoint before the new is sealed
        "save_only_model": args.save_only_model,
    }
    if loop.start and not loop.had_finished:
        changes["restore_callback_states_from_checkpoint"] = True  # early stopping's patience
    before = {name: getattr(args, name, None) for name in changes}
    trainer.add_callback(hooks := _Hooks(loop, args))
    loop.folder.mkdir(exist_ok=True)
    vars(args).update(changes)
    try:
        yield
    finally:
        vars(args).update(before)
        trainer.remove_callback(hooks)


def _wind_up(trainer: Any, loop: Loop) -> Any:
    from transformers.trainer_utils import TrainOutput

    trainer.callback_handler.on_train_end(trainer.args, trainer.state, trainer.control)
    trainer.is_in_train = False
    if facts := library_checkpoints.facts_of(loop.final):
        library_checkpoints.restore_random(loop.final, trainer.args.process_index)
        return TrainOutput(*facts["output"])
    return TrainOutput(trainer.state.global_step, math.nan, {})


def _save_final(trainer: Any, loop: Loop, output: Any) -> None:
    """Keep the weights that `train` ended with, for an attempt that has only the rest of the function to do."""
    if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
        return  # these go on only from a whole checkpoint
    pushes, trainer.args.push_to_hub = trainer.args.push_to_hub, False
    try:
        trainer.save_model(str(loop.final))
    finally:
        trainer.args.push_to_hub = pushes
    library_checkpoints.save_random(loop.final, trainer.args.process_index)
    loop.wait_for_all()
    if trainer.is_world_process_zero():
        trainer.state.save_to_json(str(loop.final / "trainer_state.json"))
        library_checkpoints.seal(loop.final, output=output)
        library_checkpoints.delete_old(
            loop.folder, trainer.args.save_total_limit, _best(trainer.state)
        )


def _best(state: Any) -> Path | None:
    return Path(state.best_model_checkpoint) if state.best_model_checkpoint else None


class _Hooks(TrainerCallback):  # type: ignore[misc]
    def __init__(self, loop: Loop, args: Any) -> None:
        self._loop = loop
        self._limit, self._only_model = args.save_total_limit, args.save_only_model
        self._answer = Next.LEAVE if loop.asked is Next.LEAVE else Next.GO_ON
        self._is_extra = False
        self._written_step = -1
        self._saved_step = -1  # of the checkpoint that it could go on from

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if self._loop.had_finished:
            self._loop.progress(1, 1)
        # A trial that continues another may have been given no further step.
        is_done = self._loop.start and state.global_step >= state.max_steps
        if self._loop.had_finished or is_done or self._answer is Next.LEAVE:
            raise LeftTrainingLoop
        if best := _best(state):  # the state may name it in the folder of this trial's parent
            state.best_model_checkpoint = (
                str(self._loop.folder / best.name) if self._loop.start else str(best)
            )
        schedule = parts["lr_scheduler"]
        optimizers.keep_own_settings(
            parts["optimizer"], [(getattr(schedule, "scheduler", schedule), None)]
        )

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Leave only now, when the last step has been logged, evaluated and saved."""
        if self._answer is Next.LEAVE and self._saved_step == state.global_step:
            raise LeftTrainingLoop

    on_epoch_begin = on_step_begin

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._loop.progress(state.global_step, state.max_steps)
        self._is_extra = False
        if not float(state.epoch).is_integer():
            self._act(args, state, control, ends_epoch=False)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._act(args, state, control, ends_epoch=True)

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.save_strategy == "best":  # the evaluation decides anew whether to save
            self._is_extra = False

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._loop.wait_for_all()
        if state.is_world_process_zero and not self._loop.follows_a_stop:
            checkpoint = self._loop.folder / f"checkpoint-{state.global_step}"
            # From the checkpoint of its last step, a Trainer would take one more.
            resumable = not args.save_only_model and not control.should_training_stop
            is_last = not args.save_only_model and not resumable
            library_checkpoints.seal(
                checkpoint, extra=self._is_extra, resumable=resumable, is_last=is_last
            )
            library_checkpoints.delete_old(self._loop.folder, self._limit, _best(state))
        self._loop.wait_for_all()
        self._written_step = state.global_step
        if not args.save_only_model:
            self._saved_step = state.global_step
            self._loop.saved()
        args.save_only_model = self._only_model

    def _act(self, args: Any, state: Any, control: Any, *, ends_epoch: bool) -> None:
        if not control.should_training_stop:
            self._answer = self._loop.decide(ends_epoch=ends_epoch)
            if self._answer is Next.STOP:
                control.should_training_stop = control.should_log = True
        # The last step's checkpoint is the one that another trial may continue from.
        is_due = (
            not self._only_model if control.should_training_stop else self._answer is not Next.GO_ON
        )
        if is_due and self._saved_step != state.global_step:
            self._is_extra |= not control.should_save and self._written_step != state.global_step
            control.should_save, args.save_only_model = True, False
