"""Runs the model and the loss on one batch."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import torch
from torch import nn
from torch.nn import functional

from ..model.signatures import Signature
from .batches import describe

_TARGET_KEYS = ("labels", "label", "targets", "target", "y")
_MISFITS = (RuntimeError, ValueError, IndexError, TypeError)


class Result(NamedTuple):
    loss: Any
    predictions: Any
    targets: Any


def is_class_loss(loss: Any) -> bool:
    by_class = (functional.cross_entropy, functional.nll_loss)
    return isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss) or any(loss is f for f in by_class)


def ignored_label(loss: Any) -> Any:
    return getattr(loss, "ignore_index", -100)


class Task:
    def __init__(self, model: Any, loss: Any) -> None:
        self._model, self._loss = model, loss
        self.is_sum = getattr(loss, "reduction", None) == "sum"
        self._by_class = is_class_loss(loss)
        self._checked: set[str] = set()
        self._keywords: dict[tuple[str, ...], list[str] | None] = {}

    def run(self, batch: Any, split: str) -> Result:
        """`split` is "train" or "val". The first batch of each is checked closely."""
        inputs, targets = self._parts(batch, split)
        try:
            output = self._call(inputs)
        except _MISFITS as error:
            if self._loss is None:
                problem = f"loss is not given, so the model got the whole {split} batch"
                _explain(
                    error, f"{problem} {describe(inputs)} to compute the loss itself, and failed"
                )
            _explain(error, f"model failed on the {split} inputs {describe(inputs)}")
        if self._loss is None:
            result = Result(*_own_loss(output), targets)
        else:
            predictions = output if isinstance(output, torch.Tensor) else _logits(output)
            result = Result(self._measure(predictions, targets, split), predictions, targets)
        if split not in self._checked:
            self._check_loss(result.loss, split)
            self._checked.add(split)
        return result

    def weight(self, result: Result, samples: int) -> float:
        """Return what the loss has divided its sum by, which is how much it counts among others."""
        if self.is_sum or not samples:
            return float(samples > 0)
        if not self._by_class or result.targets.is_floating_point():
            return samples
        counted = result.targets != ignored_label(self._loss)
        by_class = getattr(self._loss, "weight", None)
        return float((counted if by_class is None else by_class[result.targets[counted]]).sum())

    def _parts(self, batch: Any, split: str) -> tuple[Any, Any]:
        """Return the model's inputs, as a tuple or a dict, and the targets."""
        if isinstance(batch, Mapping):
            key = next((key for key in _TARGET_KEYS if key in batch), None)
            inputs: Any = {name: part for name, part in batch.items() if name != key}
            targets = batch.get(key)
        else:
            batch = tuple(batch) if isinstance(batch, tuple | list) else (batch,)
            inputs, targets = batch[:-1], batch[-1] if len(batch) > 1 else None
        if self._loss is None:
            return batch, targets
        if targets is None:
            raise ValueError(
                f"Training's {split} has no targets for the loss: a batch is {describe(batch)}. Give "
                f"(inputs, targets), or a dict with one of the keys {', '.join(_TARGET_KEYS)}."
            )
        return inputs, targets

    def _call(self, inputs: Any) -> Any:
        if isinstance(inputs, tuple):
            if len(inputs) != 1 or not isinstance(inputs[0], Mapping):
                return self._model(*inputs)
            inputs = inputs[0]
        keys = tuple(inputs)
        if keys not in self._keywords:
            self._keywords[keys] = _keywords(self._model, keys)
        if names := self._keywords[keys]:
            return self._model(**{name: inputs[name] for name in names})
        return self._model(inputs[keys[0]] if len(keys) == 1 else inputs)

    def _measure(self, predictions: Any, targets: Any, split: str) -> Any:
        try:
            if split in self._checked:
                return self._loss(predictions, targets)
            self._check_labels(predictions, targets)
            with warnings.catch_warnings():
                # torch only warns, and then compares every prediction with every target.
                warnings.filterwarnings("error", "Using a target size")
                return self._loss(predictions, targets)
        except (UserWarning, *_MISFITS) as error:
            problem = (
                f"loss cannot compare the model's output {describe(predictions)} "
                f"with the {split} targets {describe(targets)}"
            )
            if "Using a target size" in str(error):
                raise ValueError(
                    f"Training's {problem}. Give them the same shape, as with squeeze(1)."
                ) from error
            _explain(error, problem)

    def _check_labels(self, predictions: Any, targets: Any) -> None:
        """On a GPU, a label out of range is an assertion that names nothing."""
        are_tensors = isinstance(predictions, torch.Tensor) and isinstance(targets, torch.Tensor)
        if self._by_class and are_tensors and predictions.ndim == targets.ndim + 1 > 1:
            labels = targets[targets != ignored_label(self._loss)]
            classes = predictions.shape[1]
            if len(outside := labels[(labels < 0) | (labels >= classes)]):
                raise ValueError(
                    f"there is a label {outside[0].item()}, but the output has only the classes 0 to {classes - 1}. "
                    "Number the labels from 0, or widen the last layer."
                )

    def _check_loss(self, loss: Any, split: str) -> None:
        is_number = isinstance(loss, torch.Tensor) and loss.numel() == 1
        if not is_number and self._loss is None:
            raise TypeError(
                f"Training has no loss, so the model must return its own loss, but it gave {describe(loss)}. "
                "Add a loss, such as loss=nn.CrossEntropyLoss()."
            )
        if not is_number:
            raise TypeError(
                f"Training's loss gave {describe(loss)}. It must give a tensor of one number, "
                "as .mean() does."
            )
        if split == "train" and not loss.requires_grad:
            raise ValueError(
                "Training's loss does not depend on the model's parameters. Look for a detach(), "
                "argmax(), item() or NumPy call in the model or the loss."
            )


def _explain(error: Exception, problem: str) -> NoReturn:
    if "memory" in str(error).lower():  # the worker knows these by their own words
        raise error
    raise ValueError(f"Training's {problem}: {error}") from error


def _keywords(model: Any, keys: tuple[str, ...]) -> list[str] | None:
    """Return the keys that the model takes by name, or None if they are not all that it needs."""
    named, takes_any = Signature.of(getattr(model, "_orig_mod", model).forward)
    if any(p.default is p.empty and p.name not in keys for p in named.values()):
        return None
    if takes_any:
        return list(keys)
    return [name for name in named if name in keys]


def _logits(output: Any) -> Any:
    return output["logits"] if isinstance(output, Mapping) and "logits" in output else output


def _own_loss(output: Any) -> tuple[Any, Any]:
    """Return the loss and the predictions of a model that works out its own loss."""
    if isinstance(output, Mapping) and "loss" in output:
        return output["loss"], output.get("logits")
    if isinstance(output, tuple) and len(output) > 1:
        return output[0], output[1]
    return output, None
