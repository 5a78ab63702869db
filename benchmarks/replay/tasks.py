"""What is searched: recorded learning curves, of which a suggested point takes the nearest."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Params = Mapping[str, Any]
_MNLI_EXAMPLES = 392_702


class Range(NamedTuple):
    low: float  # an int for a range of whole numbers
    high: float
    log: bool = False

    def share(self, value: float) -> float:
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


class Point(NamedTuple):
    epochs: float  # since the point before
    step: int
    loss: float  # NaN ends a training


class Task(NamedTuple):
    name: str
    family: str
    space: dict[str, Range]
    whole: float  # the epochs of a mean training
    most_points: int
    train: Callable[[Params, int], Iterable[Point]]  # also takes a seed


def _nearest(
    space: dict[str, Range], settings: list[Params], curves: list[list[Point]]
) -> Callable[[Params, int], list[Point]]:
    def place(params: Params) -> list[float]:
        return [within.share(params[name]) for name, within in space.items()]

    places = np.array([place(setting) for setting in settings])
    return lambda params, _: curves[int(((places - place(params)) ** 2).sum(1).argmin())]


def taskset(path: Path) -> Task:
    space = {
        "learning_rate": Range(1e-8, 10.0, log=True),
        "1-beta1": Range(1e-4, 1.0, log=True),
        "1-beta2": Range(1e-6, 1.0, log=True),
        "epsilon": Range(1e-10, 1e3, log=True),
        "l1": Range(1e-8, 10.0, log=True),
        "l2": Range(1e-8, 10.0, log=True),
        "linear_decay": Range(1e-7, 1e-4, log=True),
        "exponential_decay": Range(1e-6, 1e-3, log=True),
    }
    records = json.loads(path.read_bytes())
    settings: list[Params] = [
        r["hp"] | {f"1-{name}": 1 - r["hp"][name] for name in ("beta1", "beta2")} for r in records
    ]
    curves = [  # the first value is from before training
        [
            Point(1, step, loss if math.isfinite(loss) else math.nan)
            for step, loss in enumerate(r["valid"]["loss"][1:], 1)
        ]
        for r in records
    ]
    name = path.stem.removeprefix("FixedTextRNNClassification_imdb_")
    return Task(name, "Taskset", space, 50, 50, _nearest(space, settings, curves))


def imagenet(path: Path) -> Task:
    space = {
        "epochs": Range(20, 100),
        "log2_batch": Range(7, 10),
        "lr": Range(5e-3, 50.0, log=True),
        "warm_up": Range(0.0, 0.8),
        "momentum": Range(0.7, 1.0),
        "weight_decay": Range(1e-6, 1e-3, log=True),
        "label_smoothing": Range(0.0, 0.5),
    }
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    settings: list[Params] = [
        r | {"log2_batch": math.log2(r["batch_size"]), "warm_up": r["lr_peak_epoch"] / r["epochs"]}
        for r in records
    ]
    curves = [
        [Point(1, p["epoch"] + 1, 1 - p["top_1"]) for p in r["learning_curve"]]
        + [Point(1, len(r["learning_curve"]) + 1, math.nan)] * r["nan_train_loss"]
        for r in records
    ]
    return Task(path.parent.name, "ImageNet", space, 60, 100, _nearest(space, settings, curves))


def deberta(path: Path) -> Task:
    space = {
        "num_train_epochs": Range(1, 4),
        "train_batch_size": Range(16, 64),
        "learning_rate": Range(1e-6, 1e-3, log=True),
        "warm_up": Range(0.0, 0.6),
        "cls_drop_out": Range(0.0, 0.3),
    }
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    settings: list[Params] = []
    curves = []
    for record in records:
        per_step = record["train_batch_size"] / _MNLI_EXAMPLES
        settings.append(record | {"warm_up": record["warmup_steps"] * per_step})
        points = record["learning_curves"]["matched"]
        pairs = zip([[0], *points], points, strict=False)
        curves.append([Point((b[0] - a[0]) * per_step, b[0], 1 - b[1]) for a, b in pairs])
    name, longest = path.name.partition("_")[0], max(map(len, curves))
    return Task(name, "DeBERTa", space, 2.5, longest, _nearest(space, settings, curves))


def recorded(folder: Path) -> list[Task]:
    """Return the tasks in a folder and below it, family by family."""
    readers = {
        "FixedTextRNN*.json": taskset,
        "alexnet_tuning.results.jsonl": imagenet,
        "convnext-tiny_tuning.results.jsonl": imagenet,
        "deberta*_tuning.results.jsonl": deberta,
    }
    return [read(path) for name, read in readers.items() for path in sorted(folder.rglob(name))]
