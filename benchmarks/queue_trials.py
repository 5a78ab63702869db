"""The trials of `queues.py` and `file_server.py`. As a program, this is one task of the job array."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _as_in_a_notebook() -> tuple[Callable[..., Any], ...]:
    """Nested functions are frozen by value, and bring none of this package's libraries along."""

    def with_torch(n: int) -> float:
        """It sleeps where a real one would wait for its GPU, so that two cores can hold a whole pool."""
        import torch

        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(10):
            (loss := model(torch.ones(n + 1, 4)).sum()).backward()
            optimizer.step()
            time.sleep(1)
        return float(loss.item())

    def half_minute(n: int) -> dict[str, float]:
        began = time.time()
        time.sleep(30)
        return {"began": began, "ended": time.time()}

    def endless(trial: Any, n: int) -> float:
        Path(f"began-{n}").touch()
        while not trial.should_stop:
            time.sleep(0.2)
        return time.time()

    return with_torch, half_minute, endless


with_torch, half_minute, endless = _as_in_a_notebook()

if __name__ == "__main__":
    with_torch(int(sys.argv[1]))
