"""Times, in CPU time, what must grow no faster than its work: at one size, and at ten times that.

python -m benchmarks.growth
"""

from __future__ import annotations

import io
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import jupyter_expman as expman
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import replies

Figures = Iterator[tuple[str, float]]


def _cpu_s(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times)


def many_metrics(scale: int) -> Figures:
    with expman.track("wide") as trial:
        for _ in range(20):
            trial.log({f"m{n}": 0.5 for n in range(500 * scale)})
    run = expman.get("wide")
    yield "history() of 500 metrics", _cpu_s(run.trials[0].history)
    yield "curves() of 500 metrics", _cpu_s(run.curves)


def many_runs(scale: int) -> Figures:
    def train(x: int) -> int:
        return x

    first = expman.run(train, {"x": range(10)}, maximize="result")._folder.path
    for number in range(2, 100 * scale + 1):
        shutil.copytree(first, first.with_name(str(number)))
    yield "listing 100 runs, the first time", _cpu_s(lambda: replies.runs(Project.find()), 1)
    yield "listing 100 runs again", _cpu_s(lambda: replies.runs(Project.find()))


def many_files(scale: int) -> Figures:
    def save(trial: Any, count: int) -> None:
        for number in range(count):
            (trial.dir / f"{number}.txt").write_text("x")

    def both() -> tuple[float, float]:
        run = expman.run(save, {"count": 2000 * scale}, cluster="local", again=True).wait()
        run.download()
        os.sync()  # a file that has not reached the disk yet is quicker to delete
        ours = _cpu_s(run.cleanup, 1)
        return ours, _cpu_s(lambda: shutil.rmtree(run._folder.path), 1)

    ours, bare = zip(*(both() for _ in range(3)), strict=True)
    yield "cleaning up 2,000 files", statistics.median(ours)
    yield "shutil.rmtree of as many files", statistics.median(bare)


def main() -> None:
    for measure in (many_metrics, many_runs, many_files):
        found = []
        for scale in (1, 10):
            with (
                tempfile.TemporaryDirectory() as project,
                redirect_stdout(None),
                redirect_stderr(io.StringIO()),
            ):
                os.chdir(project)
                found.append(dict(measure(scale)))
        for name, small in found[0].items():
            print(
                f"{name}: {small:.4f} s; ten times that: {found[1][name]:.4f} s, {found[1][name] / small:.1f}x",
                flush=True,
            )
    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        subprocess.run([sys.executable, Path(__file__).with_name("first_track.py")], check=True)


if __name__ == "__main__":
    main()
