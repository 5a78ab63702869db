"""Freezes random generators so that each trial has its own numbers, unless the user seeded them."""

from __future__ import annotations

import random
import sys
from typing import Any

from ..restore import rebuild
from . import notebook_imports

# NumPy draws 128 bits for a generator that is given no seed. Only one in 2**32 has fewer than these.
_DRAWN_BITS = range(96, 129)
_PYTHONS = random.random.__self__  # type: ignore[attr-defined]


def reduced(obj: Any) -> Any:
    """Return None for anything that is to be copied as it is."""
    library = type(obj).__module__.partition(".")[0]
    if obj is _PYTHONS:
        return rebuild.shared_generator, ("random",)
    if library == "torch" and obj is sys.modules["torch"].default_generator:
        return rebuild.imported, ("torch", "default_generator")
    if library != "numpy" or not (numpy := sys.modules.get("numpy.random")):
        return None
    if obj is numpy.random.__self__:
        return rebuild.shared_generator, ("numpy.random",)
    if isinstance(obj, numpy.BitGenerator):
        return (rebuild.new_generator, (type(obj),)) if _is_unseeded(obj) else None
    if isinstance(obj, numpy.Generator | numpy.RandomState):
        # A RandomState has no public name for it.
        bits = getattr(obj, "bit_generator", None) or obj._bit_generator
        return (type(obj), (bits,)) if _is_unseeded(bits) else None
    return None


def _is_unseeded(bits: Any) -> bool:
    seeds = getattr(bits, "seed_seq", None) or getattr(bits, "_seed_seq", None)  # before NumPy 1.25
    entropy = getattr(seeds, "entropy", None)
    if not isinstance(entropy, int) or entropy.bit_length() not in _DRAWN_BITS:
        return False
    # NumPy's manual advises a seed of that size. The notebook then has the number.
    variables = list(vars(sys.modules["__main__"]).values())
    text = " ".join(notebook_imports.cells()).replace("_", "").lower()
    is_held = any(type(value) is int and value == entropy for value in variables)
    return not (is_held or str(entropy) in text or f"{entropy:x}" in text)
