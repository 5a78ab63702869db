"""Turns each form of data that `Training` takes into a loader: something that yields batches."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from . import batches
from .arguments import wrong

_BATCH_SIZE = 32


class Columns:
    """Tensors with a row for each sample. A batch is one look-up, where TensorDataset needs many."""

    def __init__(self, columns: Any) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return batches.size(self._columns)

    def __getitems__(self, indices: list[int]) -> Any:
        rows = torch.tensor(indices, device="cpu")
        return batches.rebuilt(self._columns, lambda column: column[rows])


def _as_it_is(batch: Any) -> Any:
    return batch


def both(train: Any, val: Any, batch_size: int | None, model: Any) -> tuple[Any, Any]:
    if batch_size and _has_batches(train) and (val is None or _has_batches(val)):
        raise ValueError(
            "Training's batch_size would do nothing, as its data comes in batches already. "
            "Give the size to the DataLoader."
        )
    size = batch_size or getattr(train, "batch_size", None) or _BATCH_SIZE
    floats = batches.floats_of(model)
    return (
        _loader("train", train, size, floats),
        None if val is None else _loader("val", val, size, floats),
    )


def _is_array(data: Any) -> bool:
    return isinstance(data, torch.Tensor | np.ndarray) or hasattr(data, "to_numpy")


def _is_columns(data: Any) -> bool:
    if isinstance(data, list):  # or else a list of samples
        return bool(data) and all(_is_array(part) for part in data)
    return isinstance(data, tuple | Mapping) or _is_array(data)


def _has_samples(data: Any) -> bool:
    return isinstance(data, IterableDataset) or hasattr(data, "__getitem__")


def _has_batches(data: Any) -> bool:
    return isinstance(data, Iterable) and not _is_columns(data) and not _has_samples(data)


def _loader(name: str, data: Any, batch_size: int, floats: Any) -> Any:
    if isinstance(data, Iterator) and not isinstance(data, IterableDataset):
        raise wrong(name, data, "something that can be read again each epoch, such as a DataLoader")
    if isinstance(data, type | str | bytes | os.PathLike) or not (
        _is_columns(data) or _has_samples(data) or _has_batches(data)
    ):
        raise wrong(name, data, "a Dataset, a DataLoader, or a tuple of tensors such as (x, y)")
    collate = None
    if _is_columns(data):
        data, collate = Columns(_columns(name, data, floats)), _as_it_is
    elif _has_batches(data):
        return _checked(name, data)
    shuffle = name == "train" and not isinstance(data, IterableDataset)
    if not isinstance(data, IterableDataset):
        if not hasattr(data, "__len__"):
            raise wrong(name, data, "a Dataset with a __len__, or an IterableDataset")
        if not len(data):
            raise empty(name)
    # Not pinned, as samples that are on the GPU already cannot be.
    return DataLoader(data, batch_size, shuffle, collate_fn=collate)


def _checked(name: str, loader: Any) -> Any:
    if is_indexed(loader) and hasattr(loader.dataset, "__len__"):
        if not len(loader.dataset):
            raise empty(name)
        if loader.drop_last and length(loader) == 0:
            raise ValueError(
                f"Training's {name} is empty: its DataLoader has drop_last=True, and fewer samples "
                f"than one batch of {loader.batch_size}. Use a smaller batch, or drop_last=False."
            )
    return loader


def empty(name: str) -> ValueError:
    return ValueError(f"Training's {name} is empty. Check the path, split or filter that made it.")


def _columns(name: str, data: Any, floats: Any) -> Any:
    def convert(column: Any) -> Any:
        if isinstance(column, tuple | list) and not column:
            raise empty(name)
        if not isinstance(column, torch.Tensor):
            try:
                array = np.asarray(column)
            except ValueError:  # its rows differ in shape
                array = np.empty(0, object)
            if array.dtype.kind not in "biufc" or not array.ndim:
                kind = f"{type(column).__name__} of {array.dtype}"
                raise TypeError(
                    f"Training's {name} holds a {kind}. Each of its parts must be a tensor or an "
                    "array of numbers, with one row for each sample. Encode text and categories first."
                )
            column = batches.from_numpy(array, floats)
        if not column.ndim:
            raise wrong(name, data, "made of tensors with a row for each sample, not of scalars")
        return column.detach()

    def tables(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {key: tables(inner) for key, inner in part.items()}
        return convert(part)

    columns = tuple(map(tables, data)) if isinstance(data, tuple | list) else tables(data)
    lengths = {len(column) for column in batches.tensors(columns)}
    if len(lengths) > 1:
        raise ValueError(
            f"The parts of Training's {name} differ in length: {batches.describe(columns)}. "
            "Each needs one row for each sample."
        )
    if lengths <= {0}:
        raise empty(name)
    return columns


def is_indexed(loader: Any) -> bool:
    """Tell whether a loader fetches batches by their samples' indices, which we can then choose."""
    return (
        isinstance(loader, DataLoader)
        and type(loader).__iter__ is DataLoader.__iter__
        and loader.batch_sampler is not None
        and not isinstance(loader.dataset, IterableDataset)
    )


def length(loader: Any) -> int | None:
    try:
        return len(loader)
    except TypeError:
        return None


def with_order(loader: Any, order: Iterable[list[int]]) -> Any:
    """Return a loader like an indexed one, which fetches the batches that `order` names."""
    settings = (
        "num_workers collate_fn pin_memory timeout worker_init_fn multiprocessing_context "
        "generator prefetch_factor persistent_workers"
    )
    same = {name: getattr(loader, name) for name in settings.split()}
    return DataLoader(loader.dataset, batch_sampler=order, **same)
