"""Measures how good a search's best trial is, as medians over 10 seeds of real runs.

python -m benchmarks.search [branin] [digits] [delay]

It exits with 1 if a target is missed.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import jupyter_expman as expman
from jupyter_expman.search import bayes

from .replay.play import play
from .replay.product import Expman
from .replay.tasks import Params, Point, Range, Task

SEEDS = range(10)


def quietly(function: Callable[..., Any], params: dict[str, Any], **options: Any) -> expman.Run:
    with contextlib.redirect_stdout(io.StringIO()):
        run: expman.Run = expman.run(function, params, cluster="local", **options).wait()
    if run.status != "complete" or any(trial.error for trial in run.trials):
        sys.exit(f"{run!r} went wrong. {run.reason or ''}")
    return run


def judged(what: str, values: list[float], target: float) -> bool:
    median = statistics.median(values)
    verdict = "met" if median <= target else f"MISSED by {median - target:.3f}"
    each = " ".join(f"{value:.3f}" for value in values)
    print(f"{what}: median {median:.3f}, target {target}, {verdict}\n  {each}", flush=True)
    return median <= target


def branin() -> list[bool]:
    def function(x: float, y: float) -> float:
        valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
        return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10

    params = {"x": expman.uniform(-5, 10), "y": expman.uniform(0, 15)}
    met = []
    for pool, trials, target in ((1, 30, 0.42), (4, 40, 0.45)):
        options = {"strategy": "bayes", "minimize": "result", "pool": pool, "max_trials": trials}
        runs = (quietly(function, params, seed=seed, **options) for seed in SEEDS)
        best = [run.table()["result"].min() for run in runs]
        met.append(judged(f"Branin, {trials} trials, pool of {pool}", best, target))
    return met


def digits() -> list[bool]:
    images, labels = load_digits(return_X_y=True)
    x, y = images / 16, labels

    def train(trial: expman.Trial, lr: float, hidden: int, epochs: int) -> None:
        """One hidden layer, with Adam. It is in NumPy, as that makes 600 trials quick."""
        shapes = (64, hidden), (1, hidden), (hidden, 10), (1, 10)
        fan_ins = 64, 64, hidden, hidden
        weights = [
            np.random.uniform(-1, 1, s) / n**0.5 for s, n in zip(shapes, fan_ins, strict=True)
        ]
        (w1, b1, w2, b2), step = weights, 0
        moments = [(np.zeros(shape), np.zeros(shape)) for shape in shapes]
        for _ in range(epochs):
            for batch in np.array_split(np.random.permutation(1400), 22):
                inner = np.maximum(x[batch] @ w1 + b1, 0)
                logits = inner @ w2 + b2
                odds = np.exp(logits - logits.max(1, keepdims=True))
                error = (odds / odds.sum(1, keepdims=True) - np.eye(10)[y[batch]]) / len(batch)
                back = error @ w2.T * (inner > 0)
                gradients = x[batch].T @ back, back.sum(0), inner.T @ error, error.sum(0)
                step += 1
                rate = lr * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
                for weight, gradient, (mean, square) in zip(
                    weights, gradients, moments, strict=True
                ):
                    mean += 0.1 * (gradient - mean)
                    square += 0.001 * (gradient**2 - square)
                    weight -= rate * mean / (np.sqrt(square) + 1e-8)
            guesses = (np.maximum(x[1400:] @ w1 + b1, 0) @ w2 + b2).argmax(1)
            trial.log(accuracy=(guesses == y[1400:]).mean())

    params = {"lr": expman.loguniform(1e-4, 1e-1), "hidden": [16, 32, 64, 128, 256], "epochs": 30}
    lost, epochs = [], []
    for seed in SEEDS:  # which gives both runs the same trials, with the same first weights
        options = {"maximize": "accuracy", "max_trials": 30, "seed": seed, "cores": 1, "pool": 2}
        whole = quietly(train, params, **options)
        pruned = quietly(train, params, prune="halving", **options)
        lost.append(100 * (whole.table()["accuracy"].max() - pruned.table()["accuracy"].max()))
        epochs.append(len(pruned.curves("accuracy")) / len(whole.curves("accuracy")))
    return [
        judged("digits, points of accuracy lost to halving", lost, 0.5),
        judged("digits, share of the epochs", epochs, 0.3),
    ]


def delay() -> list[bool]:
    """The Gaussian process is at its slowest at 150 results, after which TPE takes over."""
    space = {name: Range(0.0, 1.0) for name in "abcdefgh"}

    def train(params: Params, _: int) -> list[Point]:
        end = sum(math.sin(5 * value) for value in params.values())
        return [Point(1, epoch, end + 1 / epoch) for epoch in range(1, 51)]

    seconds = []

    class Timed(Expman):
        def ask(self) -> Params:
            began = time.perf_counter()
            params = super().ask()
            seconds.append(time.perf_counter() - began)
            return params

    bayes.has_gaussian_process()  # which imports torch
    bayes.optuna_module()
    task = Task("waves", "", space, 50, 50, train)
    list(itertools.islice(play(task, Timed(task, 0), 4, 0), 310))
    print(f"Seconds for a suggestion at 300 results: {statistics.median(seconds[-10:]):.3f}")
    return [judged("Seconds for the slowest suggestion up to there", [max(seconds)], 1)]


def main() -> None:
    parts = {"branin": branin, "digits": digits, "delay": delay}
    if not set(chosen := sys.argv[1:] or list(parts)) <= set(parts):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder  # or `expman jobs` would list these runs
        met = [result for name in chosen for result in parts[name]()]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
