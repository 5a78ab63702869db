"""Times `expman.Training` against a plain loop on a small CNN, and compares their weights.

python -m benchmarks.training
"""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import jupyter_expman as expman

# Each takes the same steps. "loop" is the least that a loop can do: it keeps no accuracy, no
# curves and no checkpoints. "tensors" gives the trainer the tensors in place of a DataLoader.
_WAYS = ("loop", "trainer", "tensors")


def measure(trial: expman.Trial, way: str, repeat: int, epochs: int) -> dict[str, Any]:
    x, y = torch.randn(2560, 1, 28, 28), torch.randint(10, (2560,))
    train, val = (x[:2048], y[:2048]), (x[2048:], y[2048:])
    loaders = DataLoader(TensorDataset(*train), 64, True), DataLoader(TensorDataset(*val), 64)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.1), nn.Linear(400, 10)),
    )
    loss, optimizer = nn.CrossEntropyLoss(), torch.optim.Adam(model.parameters())
    cpu_s, wall_s = time.process_time(), time.perf_counter()
    if way == "loop":
        _plain_loop(model, loaders[0], loaders[1], loss, optimizer, epochs)
    else:
        data: dict[str, Any] = {"train": loaders[0], "val": loaders[1]}
        if way == "tensors":
            data = {"train": train, "val": val, "batch_size": 64}
        # As the attempt would, once this had returned it. Here the clocks can see all of it.
        expman.Training(model, loss=loss, optimizer=optimizer, epochs=epochs, **data)._fit(trial)
    cpu_s, wall_s = time.process_time() - cpu_s, time.perf_counter() - wall_s
    return {"cpu_s": cpu_s, "wall_s": wall_s, "model": model}


def _plain_loop(model: Any, train: Any, val: Any, loss: Any, optimizer: Any, epochs: int) -> None:
    for _ in range(epochs):
        model.train()
        for x, y in train:
            optimizer.zero_grad()
            loss(model(x), y).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            print(statistics.mean(loss(model(x), y).item() for x, y in val))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=12)
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    # The ways take turns, in an order that rotates, so that a changing load falls on all alike.
    rows = [
        {"way": _WAYS[(repeat + turn) % 3], "repeat": repeat, "epochs": options.epochs, "seed": 0}
        for repeat in range(options.repeats)
        for turn in range(3)
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run = expman.run(measure, rows, cores=1)
        first, *others = (trial.model().state_dict() for trial in run.trials)
        for other in others:
            torch.testing.assert_close(other, first, rtol=0, atol=0)
        table = run.table()
    print(f"All {len(rows)} trials ended with the same weights, bit for bit.")
    for clock in ("cpu_s", "wall_s"):
        times = table.pivot(index="repeat", columns="way", values=clock)
        print(f"{clock}: the plain loop takes {times['loop'].median():.2f} s")
        for way in _WAYS[1:]:
            low, middle, high = (times[way] / times["loop"] - 1).quantile([0.25, 0.5, 0.75])
            print(f"  {way}: {middle:+.1%} (quartiles {low:+.1%} and {high:+.1%})")


if __name__ == "__main__":
    main()
