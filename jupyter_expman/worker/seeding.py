"""Seeds Python, NumPy and torch."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from typing import Any

from ..freezing.after_import import after_import


def seed(value: int, *, only_imported: bool = False) -> None:
    """Seed each library now, or as soon as the trial imports it."""
    random.seed(value)
    seeders: dict[str, Callable[[Any], object]] = {
        "numpy.random": lambda module: module.seed(value % 2**32),
        "torch": lambda module: module.manual_seed(value % 2**64),
    }
    for name, seeder in seeders.items():
        if name in sys.modules or not only_imported:
            after_import(name, seeder)
