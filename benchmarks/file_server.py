"""What a run costs the file server, and how soon it obeys, on four hosts that cache the disk as NFS does.

python -m benchmarks.file_server [worker | waiting | answers]
"""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import jupyter_expman as expman
from tests.support.hosts.site import run_on_site
from tests.support.waiting import until

from . import trials


def _calls_each_minute(site: Any, minutes: int) -> tuple[int, ...]:
    """Return those of c1 and of c2."""
    before = {host: site.calls(host) for host in ("c1", "c2")}
    time.sleep(60 * minutes)
    return tuple(round((site.calls(host) - before[host]) / minutes) for host in before)


def _seconds(act: Callable[[], object]) -> float:
    began = time.monotonic()
    act()
    return round(time.monotonic() - began, 1)


def _until_begun(count: int) -> None:
    until(lambda: sum(name.startswith("began-") for name in os.listdir()) >= count, 600)


def worker(site: Any) -> dict[str, int]:
    """The driver has c1 to itself, and the worker's job has c2."""
    Path("expman.toml").write_text("[clusters.slurm]\nqueue = 'c2'\ndriver.queue = 'c1'")
    with redirect_stdout(None):
        run = expman.run(trials.endless, {"n": 0}, cluster="slurm")
    _until_begun(1)
    until(lambda: (driver := run.refresh()._folder.recorded().driver) and driver.host == "c1")
    time.sleep(10)
    driver_calls, worker_calls = _calls_each_minute(site, 2)
    # With its job frozen too, the scheduler says that it runs, and nothing starts another driver.
    for name in ("driver-job", "driver"):
        pid = max(pid for pid, _, words in site.programs() if words[2] == name)
        site.signal(pid, signal.SIGKILL if name == "driver" else signal.SIGSTOP)
    alone = _calls_each_minute(site, 1)[1]
    return {"a worker": worker_calls, "the driver": driver_calls, "a worker with no driver": alone}


def waiting(site: Any) -> dict[str, int]:
    with redirect_stdout(None):
        run = expman.run(trials.endless, {"n": range(60)}, cluster="slurm", pool=60)
    _until_begun(60)
    before = site.calls("login")
    with suppress(TimeoutError):
        run.wait(60)
    return {"wait(), pool of 60": site.calls("login") - before}


def answers(site: Any) -> dict[str, float]:
    def start() -> expman.Run:
        for path in Path().glob("began-*"):
            path.unlink()
        run = expman.run(trials.endless, {"n": range(2)}, cluster="slurm", pool=2, again=True)
        _until_begun(2)
        time.sleep(60)  # by when the driver looks for requests least often
        return run.refresh()

    def hand_over() -> None:
        """The driver's job loses its trial, so the other job has to drive."""
        driver = run._folder.recorded().driver
        assert driver
        next(t for t in run.trials if t.attempts[0].job_id == driver.job_id).cancel()
        until(lambda: run.refresh()._folder.recorded().driver != driver)

    with redirect_stdout(None):
        run = start()
        figures = {
            "cancel a trial, and hand over": _seconds(hand_over),
            "cancel": _seconds(run.cancel),
        }
        run = start()
        stopping = time.time()
        run.stop()
        return {
            **figures,
            "a stop reaches the trials": round(
                max(t.output() for t in run.wait().trials) - stopping, 1
            ),
        }


def main(*parts: str) -> None:
    for part in parts or ("worker", "waiting", "answers"):
        for cache in ("nfs", "disk") if part == "answers" else ("nfs",):
            print(cache, run_on_site(f"benchmarks.file_server:{part}", cache), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
