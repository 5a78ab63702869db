"""Works on a batch as a whole: tensors, in any nest of tuples, lists and dicts."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch


def rebuilt(batch: Any, change: Callable[[Any], Any]) -> Any:
    """Return the same nest, with `change` applied to each thing in it."""
    if isinstance(batch, torch.Tensor):
        return change(batch)
    if isinstance(batch, Mapping):
        return {key: rebuilt(part, change) for key, part in batch.items()}
    if isinstance(batch, tuple | list) and not _is_plain(batch):
        parts = [rebuilt(part, change) for part in batch]
        return type(batch)(*parts) if hasattr(batch, "_fields") else type(batch)(parts)
    return change(batch)


def _is_plain(values: Any) -> bool:
    """Tell a list with one text or number for each sample from a list of a batch's parts."""
    return all(isinstance(value, str | bytes | int | float) for value in values)


def leaves(batch: Any) -> Iterator[Any]:
    found: list[Any] = []
    rebuilt(batch, found.append)
    return iter(found)


def tensors(batch: Any) -> Iterator[Any]:
    return (leaf for leaf in leaves(batch) if isinstance(leaf, torch.Tensor))


def from_numpy(array: Any, floats: Any) -> Any:
    """Give an array the types that layers and losses take: the model's floats, and int64."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if tensor.is_floating_point():
        return tensor.to(floats)
    return tensor.long() if array.dtype.kind in "iu" and array.dtype != np.uint8 else tensor


def floats_of(model: Any) -> Any:
    found = (p.dtype for p in model.parameters() if p.is_floating_point())
    return next(found, torch.get_default_dtype())


def to_device(batch: Any, device: Any, floats: Any) -> Any:
    is_cuda = device.type == "cuda"

    def move(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc":
            leaf = from_numpy(leaf, floats)
        if isinstance(leaf, torch.Tensor):
            return leaf.to(device, non_blocking=is_cuda)
        return leaf.to(device) if hasattr(leaf, "to") else leaf

    return rebuilt(batch, move)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor | np.ndarray) and leaf.ndim > 0


def size(batch: Any) -> int:
    """Count the samples. A batch of a kind that does not tell counts as one."""
    return next((len(leaf) for leaf in leaves(batch) if _is_array(leaf)), 1)


def rows(batch: Any, which: slice) -> Any:
    samples = size(batch)

    def cut(leaf: Any) -> Any:
        has_rows = isinstance(leaf, tuple | list) or _is_array(leaf)
        return leaf[which] if has_rows and len(leaf) == samples else leaf

    return rebuilt(batch, cut)


def joined(batches: list[Any]) -> Any:
    """Put batches of one form end to end."""
    first = batches[0]
    if isinstance(first, torch.Tensor):
        if any(batch.shape[1:] != first.shape[1:] for batch in batches):
            return [sample for batch in batches for sample in batch]  # padded batch by batch
        return torch.cat(batches) if first.ndim else torch.stack(batches)
    if isinstance(first, Mapping):
        return {key: joined([batch[key] for batch in batches]) for key in first}
    if isinstance(first, tuple | list):
        if _is_plain(first):
            return [value for batch in batches for value in batch]
        return tuple(joined(list(parts)) for parts in zip(*batches, strict=True))
    return None if first is None else batches


def checksum(batch: Any) -> int:
    total = 0
    for leaf in leaves(batch):
        if isinstance(leaf, torch.Tensor):
            leaf = leaf.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy()
        if isinstance(leaf, np.ndarray) and not leaf.dtype.hasobject:
            total = zlib.crc32(leaf.tobytes(), total)
        elif isinstance(leaf, tuple | list):
            total = zlib.crc32(repr(leaf).encode(), total)
    return total


def describe(batch: Any) -> str:
    """Word the types and shapes, as in "float32[32, 1, 8, 8]"."""
    if isinstance(batch, torch.Tensor):
        return f"{str(batch.dtype).removeprefix('torch.')}{list(batch.shape)}"
    if isinstance(batch, Mapping):
        return f"{{{', '.join(f'{key}: {describe(part)}' for key, part in batch.items())}}}"
    if isinstance(batch, tuple | list) and 0 < len(batch) <= 6:
        parts = ", ".join(describe(part) for part in batch)
        return parts if len(batch) == 1 else f"({parts})"
    return "None" if batch is None else f"a {type(batch).__name__}"
