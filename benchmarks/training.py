"""Times `expman.Training` against a plain loop on a small CNN, and compares their weights.

python -m benchmarks.training
"""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import jupyter_expman as expman
from jupyter_expman.worker.calling import outcome_of

# Each takes the same steps. "loop" is the least that a loop can do: it keeps no accuracy, no
# curves and no checkpoints. "tensors" gives the trainer the tensors in place of a DataLoader.
_WAYS = ("loop", "trainer", "tensors")


def measure(trial: expman.Trial, turn: int, epochs: int) -> dict[str, Any]:
    repeat, way = turn // 3, _WAYS[turn % 3]
    x, y = torch.randn(2560, 1, 28, 28), torch.randint(10, (2560,))
    train, val = (x[:2048], y[:2048]), (x[2048:], y[2048:])
    loaders = DataLoader(TensorDataset(*train), 64, True), DataLoader(TensorDataset(*val), 64)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.1), nn.Linear(400, 10)),
    )
    loss, optimizer = nn.CrossEntropyLoss(), torch.optim.Adam(model.parameters())
    _start_together(repeat, way)
    start_s = time.process_time()
    if way == "loop":
        _plain_loop(model, loaders[0], loaders[1], loss, optimizer, epochs)
    else:
        data: dict[str, Any] = {"train": loaders[0], "val": loaders[1]}
        if way == "tensors":
            data = {"train": train, "val": val, "batch_size": 64}
        # As the attempt would, once this had returned it. Here the clock can see all of it.
        training = expman.Training(model, loss=loss, optimizer=optimizer, epochs=epochs, **data)
        outcome_of(training, trial)
    cpu_s = time.process_time() - start_s
    return {"way": way, "repeat": repeat, "cpu_s": cpu_s, "model": model}


def _start_together(repeat: int, way: str) -> None:
    """Run a repeat's three trials at once on one core, so that the kernel interleaves them.

    One after the other, their CPU times differ by 15% with whatever else the machine is doing.
    """
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    Path(f"{repeat}-{way}").touch()
    while not all(Path(f"{repeat}-{other}").exists() for other in _WAYS):
        time.sleep(0.005)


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
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()
    params = {"turn": range(3 * options.repeats), "epochs": options.epochs, "seed": 0}
    # Or glibc hands memory back and faults it in again, by an amount that is each process's luck.
    os.environ.update(MALLOC_TRIM_THRESHOLD_=str(1 << 30), MALLOC_MMAP_THRESHOLD_=str(1 << 25))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run = expman.run(measure, params, cores=1, pool=3)
        first, *others = (trial.model().state_dict() for trial in run.trials)
        for other in others:
            torch.testing.assert_close(other, first, rtol=0, atol=0)
        table = run.table()
    print(f"All {len(table)} trials ended with the same weights, bit for bit.")
    times = table.pivot(index="repeat", columns="way", values="cpu_s")
    print(f"The plain loop takes {times['loop'].median():.2f} s of CPU time.")
    for way in _WAYS[1:]:
        low, middle, high = (times[way] / times["loop"] - 1).quantile([0, 0.5, 1])
        print(f"{way}: {middle:+.1%} (from {low:+.1%} to {high:+.1%})")


if __name__ == "__main__":
    main()
