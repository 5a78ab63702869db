"""Measures the view on a large run in a real browser, and the making of a large report.

python -m benchmarks.view [FOLDER]

In a folder that is given, the runs are kept and used again.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import jupyter_expman as expman
from tests.browser import real_sized
from tests.browser.lab import WINDOW, Lab
from tests.support import chromium
from tests.support.jupyter import Server

from . import trials

_WATCH = """() => {
  window.stalls = [];
  new PerformanceObserver((list) => stalls.push(...list.getEntries().map((task) => task.duration)))
    .observe({ type: 'longtask' });
}"""
_PAINTED = """() => {
  window.painted = new Promise((resolve) => addEventListener('pointerdown', ({ timeStamp }) => {
    const has = (part) => document.querySelector(`#jupyter-expman ${part}`);
    const look = () => has('.expman-table') && has('.js-line')
      ? setTimeout(() => resolve(performance.now() - timeStamp))
      : requestAnimationFrame(look);
    look();
  }, { capture: true, once: true }));
}"""
_REPORT = """
import time, nbformat, jupyter_expman as expman
run = expman.get("long")
for _ in range(2):
    started = time.perf_counter()
    output = nbformat.v4.new_output("display_data", run.report()._repr_mimebundle_())
    print(time.perf_counter() - started)
cell = nbformat.v4.new_code_cell("", outputs=[output])
print(len(nbformat.writes(nbformat.v4.new_notebook(cells=[cell])).encode()))
"""


@contextmanager
def _lab(folder: Path) -> Iterator[Lab]:
    with Server(folder, folder / "jupyter") as server, sync_playwright() as playwright:
        browser = chromium.launch(playwright)
        lab = Lab(browser.new_page(viewport=WINDOW))
        lab.visit(server)
        yield lab


def _sweep(sizes: int) -> None:
    """Make a run of 100 trials for each size, unless it is there."""
    params = {
        "lr": np.linspace(0.01, 1, 50).tolist(),
        "hidden": range(sizes),
        "act": ["relu", "gelu"],
    }
    if not Path("expman_runs/train").exists():
        expman.run(trials.train, params, cluster="local", pool=2, maximize="accuracy").wait()


def opening(folder: Path) -> float:
    """Return the seconds from a click on the sidebar, in a new server and browser, to its curves."""
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    _sweep(10)
    seconds = []
    for _ in range(5):
        shutil.rmtree("jupyter", ignore_errors=True)  # or its layout has the sidebar open already
        with _lab(folder) as lab:
            lab.page.wait_for_timeout(3000)  # for JupyterLab to finish its own start
            lab.page.evaluate(_PAINTED)
            lab.open_sidebar()
            seconds.append(lab.page.evaluate("painted") / 1000)
    os.chdir(folder.parent)
    return round(float(statistics.median(seconds)), 2)


def stalls(folder: Path) -> dict[str, int]:
    """Return the longest task, in ms, that each action causes. The browser reports none under 50."""
    _sweep(100)
    with _lab(folder) as lab:
        view = lab.open_tab()
        view.button("Show train/1").click()
        view.lines.first.wait_for(state="attached")
        view.button("Filter").click()
        table = view.root.locator(".expman-table")

        def scroll() -> None:
            table.hover()
            for _ in range(40):
                lab.page.mouse.wheel(0, 6000)

        def sort() -> None:
            for name in ("accuracy", "accuracy", "act", "lr"):
                view.button(name).click()

        def narrow() -> None:
            for name, text in (("accuracy", ">0.5"), ("act", "gelu"), ("lr", "0.2..0.6")):
                view.root.get_by_label(f"Filter {name}").press_sequentially(text, delay=100)

        def longest(action: Callable[[], None]) -> int:
            lab.page.wait_for_timeout(2000)
            lab.page.evaluate("stalls.length = 0")
            action()
            lab.page.wait_for_timeout(2000)
            return round(float(lab.page.evaluate("Math.max(0, ...stalls)")))

        lab.page.evaluate(_WATCH)
        return {"scroll": longest(scroll), "sort": longest(sort), "filter": longest(narrow)}


def long_list(folder: Path) -> int:
    """Return the longest task, in ms, while a list of 1,000 runs is scrolled to its end and searched."""
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    if not Path("expman_runs").exists():
        real_sized.older_runs(1000)
    with _lab(folder) as lab:
        view = lab.open_sidebar()
        view.lines.first.wait_for(state="attached")
        view.open_list().hover()
        lab.page.wait_for_timeout(2000)
        lab.page.evaluate(_WATCH)
        while not view.button("Show baseline/1").count():
            lab.page.mouse.wheel(0, 1500)
        view.root.get_by_label("Find a run").press_sequentially("rebuttal", delay=100)
        lab.page.wait_for_timeout(2000)
        longest = round(float(lab.page.evaluate("Math.max(0, ...stalls)")))
    os.chdir(folder.parent)
    return longest


def report() -> dict[str, float]:
    if not Path("expman_runs/long").exists():
        expman.run(
            trials.noisy,
            {"n": range(100)},
            cluster="local",
            pool=2,
            maximize="a",
            experiment="long",
        ).wait()
    fresh = (subprocess.check_output([sys.executable, "-c", _REPORT]).split() for _ in range(5))
    medians = (statistics.median(map(float, column)) for column in zip(*fresh, strict=True))
    return dict(zip(("first_s", "again_s", "bytes"), medians, strict=True))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_STATE_HOME"] = name
        os.makedirs(folder := sys.argv[1] if sys.argv[1:] else name, exist_ok=True)
        os.chdir(folder)
        print("first paint in s:", opening(Path.cwd() / "opening"), flush=True)
        print("longest stall in ms:", stalls(Path.cwd()), flush=True)
        print("in a list of runs:", long_list(Path.cwd() / "list"), flush=True)
        print("report:", report())


if __name__ == "__main__":
    main()
