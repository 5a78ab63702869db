"""Seeds Python, NumPy and torch, and saves and restores their random states."""

from __future__ import annotations

import functools
import importlib
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from ..freezing.restore.patching import after_import
from ..model import clock
from . import seat

_SEEDERS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}
_chosen: list[bool] = []  # the trial's own code has seeded a generator, or restored a state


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


def moving_on(home: str, value: int, attempt: int) -> Callable[[str], bool]:
    """Keep a trial that loads a checkpoint by itself from drawing its first epochs' numbers again.

    Up to that moment it has the first attempt's, so a split of its data that it makes before is the same.
    Return what is to be called with each file that it reads, until the answer is True.
    """
    began = clock.now()

    def on_read(path: str) -> bool:
        is_its_own = path.startswith((f"{home}files", f"{home}checkpoint-")) and os.path.isfile(
            path
        )
        if (is_earlier := is_its_own and os.path.getmtime(path) < began) and not _chosen:
            seed(random.Random(f"{value}:{attempt}").getrandbits(31))
        return is_earlier

    def watch(name: str, module: Any) -> None:
        @functools.wraps(real := getattr(module, name))
        def own_seed(*args: Any, **kwargs: Any) -> Any:
            _chosen.append(True)
            return real(*args, **kwargs)

        setattr(module, name, own_seed)

    for module, name in _SEEDERS.items():
        after_import(module, functools.partial(watch, name))
    return on_read


def take() -> dict[str, Any]:
    saved: dict[str, Any] = {"python": random.getstate()}
    if numpy_random := sys.modules.get("numpy.random"):
        saved["numpy"] = numpy_random.get_state()
    if torch := sys.modules.get("torch"):
        saved["torch"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            # The rank's own comes first, as it may have another number in the next attempt.
            states, own = torch.cuda.get_rng_state_all(), seat.local_rank()
            saved["cuda"] = states[own:] + states[:own]
    return saved


def put_back(saved: dict[str, Any]) -> None:
    _chosen.append(True)
    random.setstate(saved["python"])
    if "numpy" in saved:
        importlib.import_module("numpy.random").set_state(saved["numpy"])
    if "torch" in saved:
        torch = importlib.import_module("torch")
        torch.set_rng_state(saved["torch"])
        cuda = [] if saved.get("cuda") is None else saved["cuda"]
        states = cuda if isinstance(cuda, list) else [cuda]  # format 1 also has a lone one
        for place, state in enumerate(states[: (count := torch.cuda.device_count())]):
            torch.cuda.set_rng_state(state, (seat.local_rank() + place) % count)
