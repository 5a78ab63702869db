"""Seeds Python, NumPy and torch, and saves and restores their random states."""

from __future__ import annotations

import importlib
import random
import sys
from collections.abc import Callable
from typing import Any

from ..freezing.patching import after_import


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


def take() -> dict[str, Any]:
    saved: dict[str, Any] = {"python": random.getstate()}
    if numpy_random := sys.modules.get("numpy.random"):
        saved["numpy"] = numpy_random.get_state()
    if torch := sys.modules.get("torch"):
        saved["torch"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            saved["cuda"] = torch.cuda.get_rng_state_all()
    return saved


def put_back(saved: dict[str, Any]) -> None:
    random.setstate(saved["python"])
    if "numpy" in saved:
        importlib.import_module("numpy.random").set_state(saved["numpy"])
    if "torch" in saved:
        torch = importlib.import_module("torch")
        torch.set_rng_state(saved["torch"])
        cuda = [] if saved.get("cuda") is None else saved["cuda"]
        states = cuda if isinstance(cuda, list) else [cuda]  # format 1 also has a lone one
        for device, state in enumerate(states[: torch.cuda.device_count()]):
            torch.cuda.set_rng_state(state, device)
