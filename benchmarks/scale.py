"""Measures how time and memory grow with a run, and how busy Slurm's workers are kept.

python -m tests.support.slurm python -m benchmarks.scale
"""

from __future__ import annotations

import json
import os
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import psutil

import jupyter_expman as expman
from tests.support.jupyter import Server

from . import trials

Figures = dict[str, float]


def _seconds(act: Callable[[], object]) -> float:
    started = time.perf_counter()
    act()
    return round(time.perf_counter() - started, 5)


def _peak_mb(pid: int) -> float:
    """Return the most memory that a living process has held."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    return 0


@contextmanager
def _watching_drivers(figures: Figures) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.3):
            for process in psutil.process_iter(["cmdline"]):
                words = process.info["cmdline"] or []
                if "driver" in words and any(word.startswith(os.getcwd()) for word in words):
                    figures["driver MB"] = max(figures.get("driver MB", 0), _peak_mb(process.pid))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _sweep(function: Callable[..., Any], params: dict[str, Any]) -> Figures:
    """Run a sweep, and then do in a fresh server what the sidebar would."""
    figures: Figures = {}
    with _watching_drivers(figures):
        started = time.perf_counter()
        run = expman.run(function, params, cluster="local", pool=2).wait()
        figures["run s"] = round(time.perf_counter() - started, 2)
    if run.table()["status"].ne("complete").any():
        raise RuntimeError(f"{run!r} {run.trials[0].reason}")
    figures["idle refresh s"] = statistics.median(_seconds(run.refresh) for _ in range(200))
    with Server(Path.cwd(), Path("jupyter").absolute()) as server:
        for verb, route, more in (
            ("GET", "run", {}),
            ("GET", "curves", {"trials": 0}),
            ("POST", "download", {}),
            ("POST", "cleanup", {}),
        ):
            started = time.perf_counter()
            given = {"run": run.id, **more}
            query, body = urlencode(given), given if verb == "POST" else None
            status, reply = server.request(f"expman/v1/{route}{'' if body else f'?{query}'}", body)
            figures[f"{verb} {route} s"] = round(time.perf_counter() - started, 3)
            if status != 200:
                raise RuntimeError(reply)
        figures["server MB"] = _peak_mb(server._process.pid)
    run.delete()
    return figures


def growth() -> dict[str, Figures]:
    return {
        **{f"{n:,} trials": _sweep(trials.short, {"n": range(n)}) for n in (100, 1000, 10_000)},
        **{f"{n:,} points": _sweep(trials.long, {"points": n}) for n in (10**6, 10**7)},
        **{f"{n:,} MB output": _sweep(trials.large, {"megabytes": n}) for n in (512, 5120)},
    }


def busy_on_slurm() -> Figures:
    """The share of each worker's time, from its first trial to its last, that the function had."""
    figures: Figures = {}
    with _watching_drivers(figures):
        run = expman.run(
            trials.sleeping, {"n": range(60), "seconds": 2}, cluster="slurm", pool=2
        ).wait()
    by_job = defaultdict(list)
    for trial in run.trials:
        by_job[trial.attempts[-1].job_id].append(trial.output())
    used = sum(span["ended"] - span["began"] for spans in by_job.values() for span in spans)
    held = sum(spans[-1]["ended"] - spans[0]["began"] for spans in by_job.values())
    return {**figures, "busy %": round(100 * used / held, 1)}


def bayes_on_slurm() -> Figures:
    """Its driver holds torch, for the Gaussian process."""
    figures: Figures = {}
    search: dict[str, Any] = {
        "strategy": "bayes",
        "max_trials": 30,
        "minimize": "result",
        "cluster": "slurm",
    }
    with _watching_drivers(figures):
        expman.run(lambda x: x * x, {"x": expman.uniform(-1, 1)}, **search).wait()
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory() as name, open(os.devnull, "w") as nowhere:
        os.environ["XDG_STATE_HOME"] = name
        os.chdir(name)
        with redirect_stdout(nowhere):
            figures = {
                **growth(),
                "2 s trials on Slurm": busy_on_slurm(),
                "bayes on Slurm": bayes_on_slurm(),
            }
    for title, measured in figures.items():
        print(title, json.dumps(measured))


if __name__ == "__main__":
    main()
