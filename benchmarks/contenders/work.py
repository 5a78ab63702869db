"""What the contenders are given to do, and how they are timed."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator
from typing import Any

TABLE_TRIALS, TABLE_STEPS = 1000, 10
CURVE_TRIALS, CURVE_STEPS = 100, 10_000
EMPTY_TRIALS, TORCH_TRIALS, POOL = 200, 20, 2


def params(trial: int) -> dict[str, Any]:
    return {
        "lr": (trial // 20 + 1) / 100,
        "hidden": trial // 2 % 10,
        "act": ("relu", "gelu")[trial % 2],
    }


def points(steps: int) -> Iterator[tuple[int, dict[str, float]]]:
    for step in range(steps):
        yield step, {"loss": 1 / (step + 1), "accuracy": step / steps, "rate": 0.1}


def _as_in_a_notebook() -> tuple[Callable[[int], Any], ...]:
    """Nested functions are pickled by value, as a notebook's are, and bring no module along."""

    def empty(n: int) -> int:
        return n

    def torch_step(n: int) -> float:
        import torch

        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.Adam(model.parameters())
        (loss := model(torch.ones(n + 1, 4)).sum()).backward()
        optimizer.step()
        return float(loss.item())

    return empty, torch_step


empty, torch_step = _as_in_a_notebook()


def cpu_s(act: Callable[[], Any], rows: int | None = None) -> float:
    """Time all threads of this process. The result must have this many rows."""
    gc.collect()
    started = time.process_time()
    result = act()
    seconds = time.process_time() - started
    if rows is not None and len(result) != rows:
        raise RuntimeError(f"It gave {len(result)} rows, and not {rows}.")
    return seconds


def wall_s(act: Callable[[], Any], rows: int) -> float:
    started = time.perf_counter()
    if len(act()) != rows:
        raise RuntimeError("Some trials gave no result.")
    return time.perf_counter() - started
