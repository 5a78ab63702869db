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
    """A model with its data. Return one from your function, and the trial trains the model.

    The trial logs each epoch, stops on request, saves checkpoints and resumes from them. If
    several workers share the trial, they split each batch.

    Args:
        model: A `torch.nn.Module`.
        train: The training data: a Dataset, a DataLoader, or a tuple or dict of tensors or arrays.
        val: The validation data, in any of the same forms.
        loss: Called as `loss(predictions, targets)`. Without it, the model must return its loss.
        optimizer: An optimizer, or a class or function that makes one from the model's parameters.
            The default is Adam.
        epochs: The maximum number of passes over `train`.
        batch_size: The batch size for data that is not yet in batches. The default is 32, or the
            batch size of `train` if it has one.
        metrics: A dict or a list of functions. Each is called with the predictions and the targets
            for all of `val`.
        schedule: A learning-rate scheduler, or a function that makes one from the optimizer.
        schedule_every: When to step the scheduler: each "epoch" or each "step". The default is
            "step" for OneCycleLR and CyclicLR, and otherwise "epoch".
        patience: Stop early if `monitor` has not improved for this many epochs. The best weights
            are kept.
        monitor: The metric for `patience` and ReduceLROnPlateau, such as "val_loss" or
            "val_f1:max".
        mixed_precision: `torch.bfloat16`, `torch.float16`, or True to choose one for the device.
        max_grad_norm: Clip the gradients to this total norm.

    >>> def train(lr):
    ...     model = Net()
    ...     return expman.Training(
    ...         model, train=(x, y), val=(x_val, y_val), loss=nn.CrossEntropyLoss(),
    ...         optimizer=torch.optim.Adam(model.parameters(), lr), epochs=20,
    ...     )
    >>> expman.run(train, {"lr": [1e-3, 1e-2]}, maximize="val_accuracy").best.model()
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
