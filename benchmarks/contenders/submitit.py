"""submitit's local executor. It has no queue, so threads keep the pool's number of jobs going."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import submitit

from . import work


def _sweep(function: Callable[[int], Any], count: int) -> float:
    executor = submitit.LocalExecutor("jobs")
    executor.update_parameters(timeout_min=10)
    with ThreadPoolExecutor(work.POOL) as pool:
        return work.wall_s(
            lambda: list(pool.map(lambda n: executor.submit(function, n).result(), range(count))),
            count,
        )


def empty_trials() -> float:
    return _sweep(work.empty, work.EMPTY_TRIALS)


def torch_trials() -> float:
    return _sweep(work.torch_step, work.TORCH_TRIALS)
