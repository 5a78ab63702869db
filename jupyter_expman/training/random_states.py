"""Saves the random states of Python, NumPy and torch, as far as those are in use, and puts them back."""

from __future__ import annotations

import importlib
import random
import sys
from typing import Any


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
