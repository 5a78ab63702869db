"""Times, in CPU time, what must grow no faster than its work: at one size, and at ten times that.

python -m benchmarks.growth [many_trials ...]
"""

from __future__ import annotations

import gc
import io
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import jupyter_expman as expman
from jupyter_expman.model import events as ev
from jupyter_expman.store import records
from jupyter_expman.store.project import Project
from jupyter_expman.store.run_folder import RunFolder
from jupyter_expman.tensorboard import event_files
from jupyter_expman.views.protocol import replies

Figures = Iterator[tuple[str, float]]


def _cpu_s(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        gc.collect()  # or one would pay for the objects of the work before it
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


def many_points(scale: int) -> Figures:
    with expman.track("long") as trial:
        for step in range(50_000 * scale):
            trial.log(loss=step, acc=0.5)
    yield "history() of 100,000 points", _cpu_s(expman.get("long").trials[0].history)


def _run_of(count: int) -> expman.Run:
    """Copy one real trial's records and curves, with other scores."""

    def train(trial: Any, x: int, seed: int) -> None:
        for _ in range(2):
            trial.log(loss=0.5, size=1)

    folder = expman.run(train, {"x": [0], "seed": [0]}, minimize="loss")._folder
    state, rng = folder.snapshot().state, random.Random(0)
    start, end = state.trials[0].attempts[0]
    assert end
    events: list[ev.Event] = []
    for number in range(1, count):
        metrics = {name: [rng.random()] * 3 for name in end.metrics}
        events += [replace(start, trial=number), replace(end, trial=number, metrics=metrics)]
        shutil.copytree(folder.trial_dir(0), folder.trial_dir(number))
    grid: dict[str, list[Any]] = {"x": [*range(count // 5)], "seed": [*range(5)]}
    folder.write_spec(replace(folder.submitted, grid=grid))
    first = folder.segment(1, 0)
    first.write_bytes(first.read_bytes() + records.encode(events))
    return expman.get(folder.id)


def many_trials(scale: int) -> Figures:
    ids = [_run_of(500 * scale).id for _ in range(2)]
    run, project = expman.get(ids[0]), Project.find()

    def afresh(id: str = ids[0]) -> expman.Run:
        return expman.Run(RunFolder(project.store / id))

    def export() -> None:
        event_files.delete(project, "train")
        event_files.export(project, "train")

    yield "opening a run of 500 trials", _cpu_s(lambda: afresh().status)
    yield "summary() of 500 trials", _cpu_s(run.summary)
    yield "compare() of two such runs", _cpu_s(lambda: expman.compare(*map(afresh, ids)).summary())
    yield "rank() by two objectives", _cpu_s(lambda: run.rank(minimize=["loss", "size"]))
    expman.get(ids[1]).delete()
    yield "TensorBoard's files for 500 trials", _cpu_s(export, 3)
    yield (
        "the same, when they are up to date",
        _cpu_s(lambda: event_files.export(project, "train"), 3),
    )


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
    every = many_metrics, many_points, many_trials, many_runs, many_files
    for measure in (one for one in every if one.__name__ in sys.argv or not sys.argv[1:]):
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
