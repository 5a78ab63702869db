"""Dask's local cluster, whose trials share their workers' processes."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from distributed import Client, LocalCluster

from . import work


def empty_trials() -> float:
    with ExitStack() as stack:  # the time that it takes to close is not counted

        def results() -> Any:
            here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = LocalCluster(n_workers=work.POOL, threads_per_worker=1, **here)
            client = stack.enter_context(Client(stack.enter_context(cluster)))
            return client.gather(client.map(work.empty, range(work.EMPTY_TRIALS)))

        return work.wall_s(results, work.EMPTY_TRIALS)
