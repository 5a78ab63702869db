"""What a function returns in place of writing a loop."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

from ..model.errors import suggest

if TYPE_CHECKING:
    from .arguments import Metric


class Outcome(NamedTuple):
    output: dict[str, Any]
    reason: str = ""  # why it ended before its last epoch, unless the trial was asked to stop
    gave_up: bool = False  # then the trial reads as stopped, and not as complete


class Training:
    """A model with its data. Return one from a function, and the trial trains it.

    It logs each epoch, stops on request, and checkpoints and resumes by itself. Workers that
    share the trial split each batch.

    >>> def train(lr):
    ...     model = Net()
    ...     return expman.Training(
    ...         model, train=(x, y), val=(x_val, y_val), loss=nn.CrossEntropyLoss(),
    ...         optimizer=torch.optim.Adam(model.parameters(), lr), epochs=20,
    ...     )
    >>> expman.run(train, {"lr": [1e-3, 1e-2]}, maximize="val_accuracy").best.model()

    Args:
        model: A `torch.nn.Module`.
        train, val: A Dataset, a DataLoader, or a tuple or dict of tensors or arrays.
        loss: Called as `loss(predictions, targets)`. Without it, the model returns its own loss.
        optimizer: An optimizer, or a class or function that makes one from the parameters.
            The default is Adam.
        epochs: The most passes over `train`.
        batch_size: For data that is not in batches yet. The default is `train`'s own, or 32.
        metrics: Functions of all of `val`'s predictions and targets, in a dict or a list.
        schedule: A learning-rate scheduler, or a function that makes one from the optimizer.
        schedule_every: "epoch", or "step", which is the default for OneCycleLR and CyclicLR.
        patience: End after this many epochs with no better `monitor`, and keep the best weights.
        monitor: What `patience` and ReduceLROnPlateau watch: "val_loss", or say "val_f1:max".
        mixed_precision: True for what suits the device, or `torch.bfloat16` or `torch.float16`.
        max_grad_norm: Clip the gradients to this total norm.
    """

    def __init__(
        self,
        model: Any,
        *,
        train: Any,
        val: Any = None,
        loss: Metric | None = None,
        optimizer: Any = None,
        epochs: int,
        batch_size: int | None = None,
        metrics: Mapping[str, Metric] | Sequence[Metric] | None = None,
        schedule: Any = None,
        schedule_every: Literal["epoch", "step"] | None = None,
        patience: int | None = None,
        monitor: str | None = None,
        mixed_precision: Any = False,
        max_grad_norm: float | None = None,
        **unknown: NoReturn,
    ) -> None:
        from . import arguments, loaders

        for name in unknown:
            raise TypeError(_no_such_argument(name))
        self._model = arguments.model(model)
        self._loss = arguments.loss(loss)
        self._epochs = arguments.count("epochs", epochs)
        if batch_size is not None:
            batch_size = arguments.count("batch_size", batch_size)
        self._train, self._val = loaders.both(train, val, batch_size, model)
        self._optimizer = arguments.optimizer(optimizer, model)
        self._metrics = arguments.metrics(metrics, has_val=val is not None)
        self._schedule = arguments.schedule(schedule, self._optimizer)
        self._schedule_every = arguments.schedule_every(schedule_every, self._schedule)
        self._patience = None if patience is None else arguments.count("patience", patience)
        self._monitor = arguments.monitor(
            monitor, self._metrics, self._schedule, self._patience, has_val=val is not None
        )
        self._mixed_precision = arguments.mixed_precision(mixed_precision, self._optimizer)
        self._max_grad_norm = arguments.max_grad_norm(max_grad_norm)

    def __repr__(self) -> str:
        name = type(self._model).__name__
        return f"<Training of a {name} for {self._epochs} epochs; it starts when a trial's function returns it>"


def _no_such_argument(name: str) -> str:
    known = list(inspect.signature(Training).parameters)[:-1]
    advice = suggest(name, known) or f" It takes: {', '.join(known)}."
    if name in ("lr", "learning_rate", "weight_decay", "momentum"):
        advice = " Give it to the optimizer: optimizer=torch.optim.Adam(model.parameters(), lr)."
    elif name == "device":
        advice = " It trains on the trial's GPU if there is one: run with gpus=1."
    return f"Training has no argument {name!r}.{advice}"
