"""Runs a `Training` from its first epoch, or its checkpoint, to its outcome."""

from __future__ import annotations

import math
import time
from contextlib import nullcontext
from typing import Any

import torch

from ..model.units import plural
from ..trial.checkpoints import Pace
from ..trial.trial import Trial
from . import batches, classes, confusion, randomness
from .batch_norm import WholeBatchNorm
from .descent import Descent
from .feeds import Feed, Resume, StoppedError
from .plan import Outcome, Training
from .record import Record
from .scores import Tally
from .task import Result, Task
from .team import Team
from .validation import Validation

_LOOK_EVERY = 10  # steps between looks at the clock, on which the ranks must agree
_PROGRESS_EVERY_S = 2.0
_MAX_REREAD_S = 120.0  # of an epoch, beyond which a resume skips batches without loading them


class _DivergedError(Exception):
    pass


class Loop:
    def __init__(self, plan: Training, trial: Trial) -> None:
        self._plan, self._trial = plan, trial
        self._team = team = Team(trial.rank, trial.world_size)
        self._device, self._floats = trial.device, batches.floats_of(plan._model)
        self._model = plan._model.to(self._device)
        self._with_state = {"model": self._model}
        if isinstance(plan._loss, torch.nn.Module):
            self._with_state["loss"] = plan._loss.to(self._device)
        if team.size > 1:
            self._start_alike()
        self._task = Task(self._model, plan._loss)
        self._descent = Descent(plan, self._task, team, self._device)
        self._with_state |= self._descent.with_state()
        self._batch_norm = WholeBatchNorm()
        self._train = Feed("train", plan._train, trial, team)
        self._generators = list(self._train.generators)
        self._val = None
        if plan._val is not None:
            self._val = Validation(plan, trial, team, self._task, self._descent, self._batch_norm)
            self._generators += self._val.feed.generators
        self._record, self._tally = Record(), Tally()
        self._classifier: classes.Classifier | None = None
        self._is_first_step = True
        self._epoch_start: randomness.Snapshot = {}
        self._shown_at = time.monotonic()
        self._pace = Pace(self._shown_at)

    def _start_alike(self) -> None:
        tensors = [t for m in self._with_state.values() for t in (*m.parameters(), *m.buffers())]
        if any(torch.nn.parameter.is_lazy(tensor) for tensor in tensors):
            raise ValueError(
                "Training's model has lazy layers, which each rank would fill differently. "
                "Call it on one batch before you return the Training."
            )
        self._team.copy_first(tensors)
        if self._team.rank:
            randomness.seed_apart(self._trial.seed, self._team.rank)

    def run(self) -> Outcome:
        if self._plan._mixed_precision:
            dtype = self._descent.dtype or self._floats
            self._trial.info(precision_used=str(dtype).removeprefix("torch."))
        self._restore()
        is_shared = self._team.size > 1
        try:
            with (
                torch.enable_grad(),
                self._batch_norm.applied_to(self._model) if is_shared else nullcontext(),
            ):
                reason = self._run_epochs()
        except StoppedError:
            reason = ""
        except _DivergedError as error:
            self._record.scores = dict.fromkeys(["train_loss", *self._record.scores], math.nan)
            self._record.confusion = []
            return self._outcome(str(error))._replace(gave_up=True)
        return self._outcome(reason)

    def _run_epochs(self) -> str:
        """Return why it ended early, if it did."""
        plan, record = self._plan, self._record
        while record.epoch < plan._epochs and not self._is_out_of_patience:
            if not record.is_validating:
                self._train_epoch()
            self._close_epoch()
            self._trial.progress(record.epoch, plan._epochs)
            if record.epoch == plan._epochs or self._is_out_of_patience:
                self._checkpoint()  # for a trial that continues this one
                break
            self._stop_if_asked()
            if self._team.first(self._pace.is_due(time.monotonic(), within_epoch=False)):
                self._checkpoint()
        if record.epoch >= plan._epochs:
            return ""
        epochs = plural(plan._patience or 0, "epoch")
        return f"Ended after epoch {record.epoch - 1}, as {plan._monitor.name} had not improved for {epochs}."

    @property
    def _is_out_of_patience(self) -> bool:
        return bool(self._plan._patience and self._record.since_best >= self._plan._patience)

    def _train_epoch(self) -> None:
        record, resume = self._record, None
        if record.step:
            now = randomness.snapshot(self._generators)
            randomness.put_back(self._epoch_start, self._generators)
            resume = Resume(
                skip=record.step,
                reread=record.epoch_s < _MAX_REREAD_S,
                arrived=lambda: randomness.put_back(now, self._generators),
            )
        else:
            self._epoch_start = randomness.snapshot(self._generators)
        self._model.train()
        began = time.monotonic() - record.epoch_s
        for batch, samples in self._train.epoch(record.epoch, resume):
            self._step(batches.to_device(batch, self._device, self._floats), samples)
            now_s = time.monotonic()
            record.step, record.epoch_s = record.step + 1, now_s - began
            if self._is_first_step:
                self._is_first_step = False
                if self._val and not record.epoch and not resume:
                    self._on_val(self._val.rehearse, leave_no_trace=True)
            self._stop_if_asked()
            if self._train.length and now_s > self._shown_at + _PROGRESS_EVERY_S:
                self._shown_at, part = now_s, min(1, record.step / self._train.length)
                self._trial.progress(round(record.epoch + part, 2), self._plan._epochs)
            if record.step % _LOOK_EVERY == 0:
                if self._team.first(self._pace.is_due(now_s, within_epoch=True)):
                    self._checkpoint()

    def _step(self, batch: Any, samples: int) -> None:
        self._batch_norm.counts = samples > 0
        result, loss = self._descent.step(batch, samples)
        if not math.isfinite(loss):
            self._give_up_on(batch, loss)
        if self._is_first_step and not self._record.epoch and not self._record.step:
            self._recognise(result)
        # Each rank adds the whole batch's loss: as a mean for its own samples, or as a sum once.
        is_sum = self._task.is_sum
        self._tally.add_loss(loss * (not self._team.rank if is_sum else samples), samples)
        if self._classifier and samples:
            self._tally.add_classes(self._classifier, result, confusion=self._val is None)

    def _recognise(self, result: Result) -> None:
        self._classifier = self._team.first(classes.recognise(self._plan._loss, result))
        name = self._plan._monitor.name
        is_custom = name == "val_accuracy" and "accuracy" in self._plan._metrics
        if name in ("train_accuracy", "val_accuracy") and not self._classifier and not is_custom:
            raise ValueError(
                f"Training's monitor is {name!r}, but the model is not a classifier: its output is {batches.describe(result.predictions)} and the targets are {batches.describe(result.targets)}. "
                "Monitor a loss or a metric."
            )

    def _give_up_on(self, batch: Any, loss: float) -> None:
        record = self._record
        self._trial.log({"train_loss": loss}, record.epoch)
        is_bad = any(not tensor.to_dense().isfinite().all() for tensor in batches.tensors(batch))
        advice = (
            "That batch of train holds NaN or inf: clean the data."
            if any(self._team.everyones(is_bad))
            else "Try a lower learning rate, or max_grad_norm."
        )
        value = "NaN" if math.isnan(loss) else "infinite"
        raise _DivergedError(
            f"The loss became {value} in epoch {record.epoch}, batch {record.step}. {advice}"
        )

    def _close_epoch(self) -> None:
        plan, record, val = self._plan, self._record, self._val
        record.is_validating = True
        self._team.copy_first(self._model.buffers())
        tally = Tally.of(self._team.everyones(self._tally.totals()))
        scores, matrix = tally.scores("train"), tally.matrix()
        if val:
            validated = self._on_val(lambda: val.run(record.epoch, self._classifier))
            scores, matrix = scores | validated.scores, validated.confusion
        record.scores, record.confusion = scores, matrix
        rate = {"learning_rate": self._descent.learning_rate} if plan._schedule else {}
        self._trial.log(scores | rate, record.epoch)
        self._check_it_is_sound(scores)
        self._descent.end_epoch(scores)
        if plan._patience:
            record.keep_if_best(plan._monitor, self._model)
        record.epoch, record.step, record.epoch_s = record.epoch + 1, 0, 0.0
        record.is_validating, self._tally = False, Tally()

    def _check_it_is_sound(self, scores: dict[str, float]) -> None:
        """The last step's damage shows in no training loss."""
        epoch = self._record.epoch
        if math.isnan(scores.get("val_loss", 0)):
            raise _DivergedError(
                f"The validation loss became NaN in epoch {epoch}. "
                "Look for NaN in val, or try a lower learning rate."
            )
        is_last = epoch + 1 == self._plan._epochs
        if is_last and any(p.isnan().any() for p in self._descent.parameters):
            raise _DivergedError(
                f"The weights became NaN in the last step of epoch {epoch}. Try a lower learning rate."
            )

    def _on_val(self, work: Any, *, leave_no_trace: bool = False) -> Any:
        """If the trial stops in the middle, the next attempt does all of `work` again."""
        before = randomness.snapshot(self._generators)
        try:
            result = work()
        except StoppedError:
            randomness.put_back(before, self._generators)
            self._checkpoint()
            raise
        if leave_no_trace:
            randomness.put_back(before, self._generators)
        return result

    def _stop_if_asked(self) -> None:
        if self._trial.should_stop:
            self._checkpoint()
            raise StoppedError

    def _checkpoint(self) -> None:
        start = time.monotonic()
        own = self._tally.totals(), self._epoch_start, [g.get_state() for g in self._generators]
        state = {
            "training": vars(self._record),
            "classifier": self._classifier and tuple(self._classifier),
            "ranks": self._team.collect(own),
            "parts": {name: part.state_dict() for name, part in self._with_state.items()},
        }
        self._trial.checkpoint(None if self._team.rank else state)
        self._pace.took(start, time.monotonic())

    def _restore(self) -> None:
        if (state := self._trial.restore()) is None:
            return
        try:
            self._record = Record(**state["training"])
            for name, part in self._with_state.items():
                if name in state["parts"]:  # a float16 scaler comes and goes with the kind of GPU
                    part.load_state_dict(state["parts"][name])
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(
                "The trial's checkpoint does not match this Training's model and optimizer. "
                f"Use restart() to begin again. {type(error).__name__}: {error}"
            ) from error
        self._descent.keep_own_settings()
        self._classifier = state["classifier"] and classes.Classifier(*state["classifier"])
        ranks, rank = state["ranks"], self._team.rank
        _, self._epoch_start, generators = ranks[rank % len(ranks)]  # the pool may have changed
        for generator, saved in zip(self._generators, generators, strict=False):
            generator.set_state(saved)
        if not rank:
            self._tally = Tally.of([totals for totals, _, _ in ranks])
        if self._record.epoch or self._record.is_validating:
            self._train.start_lasting_workers()
        if self._record.epoch and self._val:
            self._val.feed.start_lasting_workers()

    def _outcome(self, reason: str) -> Outcome:
        record, model = self._record, self._model
        scores, matrix, more = record.scores, record.confusion, {"epochs_trained": record.epoch}
        if record.best:
            model.load_state_dict(record.best["weights"])
            scores, matrix = record.best["scores"], record.best["confusion"]
            more["best_epoch"] = record.best["epoch"]
            reason = reason and f"{reason} The model has the weights of epoch {more['best_epoch']}."
        if matrix:
            names = confusion.class_names(self._plan._train, len(matrix))
            self._trial.figure("confusion", confusion.ConfusionMatrix(matrix, names))
        model.zero_grad()
        plain = getattr(model, "_orig_mod", model)  # what torch.compile wrapped
        return Outcome({"model": plain.cpu().eval(), **scores, **more}, reason)
