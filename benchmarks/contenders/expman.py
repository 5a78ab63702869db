"""This package."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jupyter_expman as expman

from . import work


def _import_all() -> None:
    """Imports are not timed, and this package makes its own as late as it can."""
    for name in ("api", "store", "manager"):
        package = importlib.import_module(f"jupyter_expman.{name}")
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")


def log() -> float:
    def train(trial: expman.Trial) -> float:
        ready = [tuple(values.values()) for _, values in work.points(200_000)]

        def act() -> None:
            for loss, accuracy, rate in ready:
                trial.log(loss=loss, accuracy=accuracy, rate=rate)

        return work.cpu_s(act) / len(ready)

    return float(expman.run(train).trials[0].output())


def fill() -> None:
    def short(trial: expman.Trial, lr: float, hidden: int, act: str) -> None:
        for _, values in work.points(work.TABLE_STEPS):
            trial.log(values)

    def long(trial: expman.Trial, n: int) -> None:
        for _, values in work.points(work.CURVE_STEPS):
            trial.log(loss=values["loss"])

    rows = [work.params(n) for n in range(work.TABLE_TRIALS)]
    expman.run(
        short, {name: list(dict.fromkeys(row[name] for row in rows)) for name in rows[0]}, pool=2
    )
    expman.run(long, {"n": range(work.CURVE_TRIALS)}, pool=2)


def table() -> float:
    _import_all()
    return work.cpu_s(lambda: expman.get("short").table(), work.TABLE_TRIALS)


def replayed_table() -> float:
    """As for a live run, which has no kept table."""
    aside = (kept := Path("expman_runs/short/1/table")).rename("table")
    try:
        return table()
    finally:
        aside.rename(kept)


def curves() -> float:
    _import_all()
    return work.cpu_s(
        lambda: expman.get("long").curves("loss"), work.CURVE_TRIALS * work.CURVE_STEPS
    )


def _sweep(function: Callable[[int], Any], count: int) -> float:
    _import_all()

    def results() -> list[Any]:
        run = expman.run(function, {"n": range(count)}, pool=work.POOL)
        return [trial.output() for trial in run.trials]

    return work.wall_s(results, count)


def empty_trials() -> float:
    return _sweep(work.empty, work.EMPTY_TRIALS)


def torch_trials() -> float:
    return _sweep(work.torch_step, work.TORCH_TRIALS)
