"""Functions for the sites' sweeps. They are nested, so that they are frozen without the tests' package."""

import os
import time

from ..support.waiting import gate, until


def _make():
    def where(trial, n):
        """Say which GPUs it has, and hold them until the gate opens."""
        trial.info(at=f"{os.environ['SLURMD_NODENAME']}:{os.environ.get('CUDA_VISIBLE_DEVICES')}")
        gate()

    def steps(trial, n, seconds):
        """Work for that long in all, over any number of attempts."""
        for done in range(trial.restore() or 0, seconds):
            time.sleep(1)
            trial.log(done=done)
            trial.checkpoint(done + 1)
            if trial.should_stop:
                break
        return n

    return where, steps


where, steps = _make()


def places(run, count):
    """Wait until that many trials of `where` are running, and return where."""

    def found():
        table = run.refresh().table()
        assert run.status in ("queued", "running"), run.reason
        return "at" in table and table["at"].count() >= count and sorted(table["at"].dropna())

    return until(found)
