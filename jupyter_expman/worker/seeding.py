"""The random states of Python, NumPy and torch: seeding them, saving them, putting them back."""

from __future__ import annotations

import importlib.util
import random
import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def seed(value: int) -> None:
    """Seed each library now, or as soon as the trial imports it."""
    random.seed(value)
    seeders: dict[str, Callable[[Any], object]] = {
        "numpy.random": lambda module: module.seed(value % 2**32),
        "torch": lambda module: module.manual_seed(value % 2**64),
    }
    for name in [name for name in seeders if name in sys.modules]:
        seeders.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(seeders))


class _AfterImport(MetaPathFinder):
    def __init__(self, hooks: dict[str, Callable[[Any], object]]) -> None:
        self._hooks = hooks
        self._looking = False

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self._hooks or self._looking:
            return None
        self._looking = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._looking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == fullname:
                    self._hooks[fullname](module)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


def states() -> dict[str, Any]:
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
        for device, state in enumerate(saved.get("cuda", [])[: torch.cuda.device_count()]):
            torch.cuda.set_rng_state(state, device)
