"""What it costs to refresh and to look at a run of 100 trials with 200 images each.

python -m benchmarks.pictures
"""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jupyter_expman as expman
from jupyter_expman import files
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes


def train(trial: expman.Trial, n: int) -> dict[str, int]:
    import numpy as np

    for step in range(200):
        trial.log(loss=1 / (1 + step))
        trial.figure("samples", np.random.randint(0, 256, (64, 64, 3), np.uint8), step=step)
    return {"score": n}


def measure() -> None:
    run = expman.run(train, {"n": range(100)}, cluster="local", maximize="score")
    while not any(
        b"RunEnded" in path.read_bytes() for path in Path().glob("*/.jobs/*/journal/*/*/events")
    ):
        time.sleep(1)  # and not `wait`, so that the first refresh has all to copy
    project, trials = Project.find(), Path("expman_runs", run.id, "trials")

    def ask(name: str, **arguments: object) -> Any:
        return routes.answer(project, name, {"run": run.id, **arguments})

    def look() -> None:
        listed = ask("figures", trials=list(range(8)))["figures"]
        ask("contents", keys=[series["keys"][100] for series in listed])

    acts: dict[str, Callable[[], object]] = {
        "first refresh": run.refresh,
        "next refresh": run.refresh,
        "eight trials at one step": look,
        "figures() of one trial": run.trials[50].figures,
        "clean up": run.cleanup,
    }
    for title, act in acts.items():
        before, began = set(files.entries([trials])), time.process_time()
        act()
        cpu_s, new = time.process_time() - began, set(files.entries([trials])) - before
        images, size = sum(e.path.suffix == ".png" for e in new), sum(e.size for e in new)
        print(f"{title}: {cpu_s:.2f} s of CPU, {size / 1e6:.1f} MB, {images:,} images")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measure()
