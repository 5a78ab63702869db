"""Snapshots of the random generators, by which an epoch can be drawn again."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy.random
import torch

from ..trial import random_states

Snapshot = dict[str, Any]


def snapshot(generators: Sequence[Any] = ()) -> Snapshot:
    """Take the global states, and those of the loaders' own `torch.Generator`s."""
    return {**random_states.take(), "own": [generator.get_state() for generator in generators]}


def put_back(saved: Snapshot, generators: Sequence[Any] = ()) -> None:
    random_states.put_back(saved)
    for generator, state in zip(generators, saved["own"], strict=False):
        generator.set_state(state)


@contextmanager
def untouched(generators: Sequence[Any] = ()) -> Iterator[None]:
    """Let nothing that is drawn in here change what is drawn later."""
    before = snapshot(generators)
    try:
        yield
    finally:
        put_back(before, generators)


def seed_apart(seed: int, rank: int) -> None:
    """Give a rank numbers of its own, so that its dropout and augmentation are not rank 0's."""
    own = random.Random(f"{seed}/{rank}").getrandbits(32)
    random.seed(own)
    numpy.random.seed(own)
    torch.manual_seed(own)
