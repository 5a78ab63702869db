"""The functions that the benchmarks sweep. As a program, this is one task of the job array.

They stand apart because a trial repeats the imports of the program that defines its function. They
are nested because they are then frozen by value, and none brings another's libraries along.
"""

from __future__ import annotations

import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _for_queues() -> tuple[Callable[..., Any], ...]:
    def with_torch(n: int, ranks: int = 1) -> float:
        """It sleeps where a real one would wait for its GPU, so that two cores can hold a whole pool."""
        import torch

        if ranks > 1 and not torch.distributed.is_initialized():
            torch.distributed.init_process_group("gloo")
        model: torch.nn.Module = torch.nn.Linear(4, 1)
        model = torch.nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(10):
            (loss := model(torch.ones(n + 1, 4)).sum()).backward()
            optimizer.step()
            time.sleep(1)
        return float(loss.item())

    def sleeping(n: int, seconds: float) -> dict[str, float]:
        began = time.time()
        time.sleep(seconds)
        return {"began": began, "ended": time.time()}

    def endless(trial: Any, n: int) -> float:
        Path(f"began-{n}").touch()
        while not trial.should_stop:
            time.sleep(0.2)
        return time.time()

    return with_torch, sleeping, endless


def _for_sizes() -> tuple[Callable[..., Any], ...]:
    def short(trial: Any, n: int) -> None:
        for step in range(10):
            trial.log(loss=1 / (step + 1), accuracy=step / 10)

    def long(trial: Any, points: int) -> None:
        for step in range(points):
            trial.log(loss=1 / (step + 1))

    def large(megabytes: int) -> bytearray:
        return bytearray(megabytes << 20)

    return short, long, large


def _for_the_view() -> tuple[Callable[..., Any], ...]:
    def train(trial: Any, lr: float, hidden: int, act: str) -> None:
        for step in range(50):
            trial.log(loss=1 / (1 + lr * step), accuracy=random.random())

    def noisy(trial: Any, n: int) -> None:
        for _ in range(10_000):
            trial.log(a=random.random(), b=random.random(), c=random.random())

    return train, noisy


with_torch, sleeping, endless = _for_queues()
short, long, large = _for_sizes()
train, noisy = _for_the_view()

if __name__ == "__main__":
    with_torch(*map(int, sys.argv[1:]))
