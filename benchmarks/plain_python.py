"""Times a script's work inside a trial and under plain `python`, in CPU time.

python -m benchmarks.plain_python

Each pair runs at once on one core, so that the kernel interleaves them. One after the other, their
times differ by more than what is measured.
"""

from __future__ import annotations

import copy
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path

_REPEATS = 5


def pure_python() -> Callable[[], object]:
    value = {"layers": [{"size": n, "names": list("abc")} for n in range(20)]}
    return lambda: [copy.deepcopy(value) for _ in range(6000)]


def numpy_work() -> Callable[[], object]:
    import numpy as np

    matrix = np.ones((64, 64))
    return lambda: sum(float(np.tanh(matrix @ matrix).sum()) for _ in range(40_000))


def torch_work() -> Callable[[], object]:
    import torch

    model, x = (
        torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Linear(64, 1)),
        torch.ones(64, 64),
    )
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)

    def steps(count: int = 5000) -> None:
        for _ in range(count):
            optimizer.zero_grad()
            model(x).sum().backward()
            optimizer.step()

    steps(1)
    return steps


def files() -> Callable[[], object]:
    folder = tempfile.mkdtemp(dir=".")

    def write_read_and_remove() -> None:
        for number in range(15_000):
            with open(path := f"{folder}/{number}.txt", "w") as file:
                file.write("x" * 4000)
            with open(path) as file:
                file.read()
            os.stat(path)
            os.remove(path)

    return write_read_and_remove


def prints() -> Callable[[], object]:
    def lines() -> None:
        for step in range(200_000):
            print(f"step {step}: loss {1 / (step + 1):.6f}")

    return lines


_WORK = {work.__name__: work for work in (pure_python, numpy_work, torch_work, files, prints)}


def _time(kind: str, pair: str, side: str) -> None:
    work = _WORK[kind]()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    Path(f"{pair}.{side}").touch()
    while not all(os.path.exists(f"{pair}.{other}") for other in ("plain", "trial")):
        time.sleep(0.005)
    began = time.process_time()
    work()
    Path(f"{pair}.{side}").write_text(json.dumps(time.process_time() - began))


def _ratio(kind: str, pair: str, *, is_terminal: bool) -> float:
    """Plain Python prints to a terminal, or to a file, which gets its lines in blocks."""
    import jupyter_expman as expman

    ours, theirs = (
        os.openpty() if is_terminal else (-1, os.open("printed", os.O_WRONLY | os.O_CREAT))
    )
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    plain = subprocess.Popen(
        [sys.executable, __file__, kind, pair, "plain"], stdout=theirs, env=env | threads
    )
    os.close(theirs)
    run = expman.run(
        expman.script(__file__, args=[kind, pair, "trial"]), cluster="local", cores=1, again=True
    )
    with suppress(OSError):  # at the end of a terminal's output
        while is_terminal and os.read(ours, 1 << 16):
            pass
    plain.wait()
    run.wait().cleanup(force=True)
    return float(Path(f"{pair}.trial").read_text()) / float(Path(f"{pair}.plain").read_text())


def main() -> None:
    cases = [(kind, True) for kind in _WORK] + [("prints", False)]
    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        for kind, is_terminal in cases:
            with redirect_stdout(None):
                ratios = [
                    _ratio(kind, f"{kind}{is_terminal}{n}", is_terminal=is_terminal)
                    for n in range(_REPEATS)
                ]
            low, middle, high = (
                f"{r - 1:+.1%}" for r in (min(ratios), statistics.median(ratios), max(ratios))
            )
            print(
                f"{kind}{'' if is_terminal else ', beside python > file'}: {middle} ({low} to {high})",
                flush=True,
            )


if __name__ == "__main__":
    _time(*sys.argv[1:]) if sys.argv[1:] else main()
