"""What the ranks of a shared trial tell each other. A team of one says nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")


class Team:
    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size

    def share_of(self, samples: int) -> slice:
        """Return this rank's rows of a batch. They may be none, though never on rank 0."""
        start, stop = (-(-samples * rank // self.size) for rank in (self.rank, self.rank + 1))
        return slice(start, stop)

    def first(self, value: T) -> T:
        """Return rank 0's value."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def everyones(self, value: T) -> list[T]:
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def collect(self, value: T) -> list[T]:
        """Return every rank's value on rank 0, and only its own on the others."""
        values = [value] * (1 if self.rank else self.size)
        if self.size > 1:
            dist.gather_object(value, None if self.rank else values)
        return values

    def copy_first(self, tensors: Iterable[Any]) -> None:
        """Overwrite each tensor with rank 0's."""
        for tensor in tensors if self.size > 1 else ():
            packed = tensor.detach().contiguous()
            dist.broadcast(packed, 0)
            tensor.detach().copy_(packed)


class Gradients:
    """Adds up the ranks' gradients, in one message for each step.

    DistributedDataParallel would weigh every rank the same, whatever its share of the batch,
    and must be told of parameters that a step leaves unused.
    """

    def __init__(self, parameters: Sequence[Any]) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        dtype = reduce(torch.promote_types, (p.dtype for p in self._parameters), torch.float32)
        sizes = [parameter.numel() for parameter in self._parameters]
        # After the gradients: the loss, the weight, and which gradients are there, and are sparse.
        sizes.append(2 + 2 * len(sizes))
        self._message = torch.zeros(sum(sizes), dtype=dtype, device=self._parameters[0].device)
        *self._slots, self._notes = self._message.split(sizes)

    def combine(self, loss: float, weight: float, *, average: bool) -> float:
        """Take a loss and gradients that were multiplied by `weight`. Return the batch's loss."""
        own = [parameter.grad for parameter in self._parameters]
        for slot, grad in zip(self._slots, own, strict=True):
            if grad is None:
                slot.zero_()
            else:
                slot.view(grad.shape).copy_(grad.to_dense())
        notes = [loss, weight, *(grad is not None for grad in own)]
        notes += [grad is not None and grad.is_sparse for grad in own]
        self._notes.copy_(torch.tensor(notes, dtype=torch.float64, device="cpu"))
        dist.all_reduce(self._message)
        loss, weight, *flags = self._notes.real.tolist()
        if average:
            self._message /= weight
            loss = loss / weight if weight else float("nan")
        for parameter, slot, is_there, is_sparse in zip(
            self._parameters, self._slots, flags[: len(own)], flags[len(own) :], strict=True
        ):
            if is_there:  # an optimizer treats a missing gradient differently from zeros
                grad = torch.empty_like(parameter).copy_(
                    (slot if parameter.is_complex() else slot.real).view(parameter.shape)
                )
                parameter.grad = grad.to_sparse(1) if is_sparse else grad
        return loss
