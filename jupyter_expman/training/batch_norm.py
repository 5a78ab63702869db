"""Makes batch normalisation see the whole batch when ranks split it.

torch's SyncBatchNorm works only on GPUs, and would replace the layers of the user's model.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode


class _SumOverRanks(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, values: Any) -> Any:
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return _SumOverRanks.apply(gradient)


class WholeBatchNorm(TorchFunctionMode):  # type: ignore[misc]
    counts = True  # false while this rank runs a filler, which must not reach the statistics

    @contextmanager
    def applied_to(self, model: Any) -> Iterator[None]:
        def enter(*_: Any) -> None:
            self.__enter__()

        def leave(*_: Any) -> None:
            self.__exit__(None, None, None)

        with ExitStack() as hooks:
            for layer in model.modules():
                if isinstance(layer, _BatchNorm) and not isinstance(layer, torch.nn.SyncBatchNorm):
                    hooks.enter_context(layer.register_forward_pre_hook(enter))
                    hooks.enter_context(layer.register_forward_hook(leave, always_call=True))
            yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.batch_norm and kwargs["training"]:
            return self._normalise(*args, **kwargs)
        return func(*args, **(kwargs or {}))

    def _normalise(
        self,
        given: Any,
        running_mean: Any,
        running_var: Any,
        *,
        weight: Any,
        bias: Any,
        training: bool,
        momentum: float,
        eps: float,
    ) -> Any:
        x = given.to(torch.promote_types(given.dtype, torch.float32))
        others = [0, *range(2, x.ndim)]
        per_channel = [1, -1] + [1] * (x.ndim - 2)
        own = torch.cat([x.sum(others), x.new_full([1], x.numel() // x.shape[1])])
        sums = _SumOverRanks.apply(own * self.counts)
        count = sums[-1].detach()
        if x.numel() == x.shape[1] and count < 2:  # as torch does: there is no variance to take
            raise ValueError("Expected more than 1 value per channel when training")
        mean = sums[:-1] / count
        centred = x - mean.view(per_channel)
        variance = _SumOverRanks.apply(centred.square().sum(others) * self.counts) / count
        if running_mean is not None:
            with torch.no_grad():
                unbiased = variance * count / (count - 1)
                running_mean.lerp_(mean.to(running_mean.dtype), momentum)
                running_var.lerp_(unbiased.to(running_var.dtype), momentum)
        result = centred * (variance + eps).rsqrt().view(per_channel)
        if weight is not None:
            result = result * weight.view(per_channel)
        if bias is not None:
            result = result + bias.view(per_channel)
        return result.to(given.dtype)
