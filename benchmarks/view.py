"""Measures the view on a large run in a real browser, and the making of a large report.

python -m benchmarks.view [FOLDER]

In a folder that is given, the runs are kept and used again.
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import jupyter_expman as expman
from tests.browser.lab import Lab
from tests.support.jupyter import Server

_WATCH = """() => {
  window.stalls = [];
  new PerformanceObserver((list) => stalls.push(...list.getEntries().map((task) => task.duration)))
    .observe({ type: 'longtask' });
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


def stalls(folder: Path) -> dict[str, dict[str, int]]:
    """Return the longest task, in ms, that each action causes on the page's main thread.

    By the clock, the browser reports none under 50. The CPU's time depends less on other programs.
    """

    def train(trial: expman.Trial, lr: float, hidden: int, act: str) -> None:
        for step in range(50):
            trial.log(loss=1 / (1 + lr * step), accuracy=np.random.rand())

    params = {
        "lr": np.linspace(0.01, 1, 50).tolist(),
        "hidden": range(100),
        "act": ["relu", "gelu"],
    }
    if not Path("expman_runs/train").exists():
        expman.run(train, params, cluster="local", pool=2, maximize="accuracy").wait()
    with Server(folder, folder / "jupyter") as server, sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[loopback_only]
        )
        lab = Lab(browser.new_page(viewport={"width": 1600, "height": 1000}))
        lab.visit(server)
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

        def longest(action: Callable[[], None]) -> dict[str, int]:
            browser.start_tracing(categories=["disabled-by-default-devtools.timeline"])
            lab.page.wait_for_timeout(2000)
            lab.page.evaluate("stalls.length = 0")
            action()
            lab.page.wait_for_timeout(2000)
            clock = lab.page.evaluate("Math.max(0, ...stalls)")
            return {"clock": round(clock), "cpu": _longest_cpu_ms(browser.stop_tracing())}

        lab.page.evaluate(_WATCH)
        return {"scroll": longest(scroll), "sort": longest(sort), "filter": longest(narrow)}


def _longest_cpu_ms(trace: bytes) -> int:
    events = json.loads(trace)["traceEvents"]
    pages = {
        (e["pid"], e["tid"]) for e in events if e.get("args", {}).get("name") == "CrRendererMain"
    }
    tasks = (e for e in events if e["name"] == "RunTask" and (e["pid"], e["tid"]) in pages)
    return round(max(float(task.get("tdur", 0)) for task in tasks) / 1000)


def report() -> dict[str, float]:
    def train(trial: expman.Trial, n: int) -> None:
        for a, b, c in np.random.rand(10_000, 3).tolist():
            trial.log(a=a, b=b, c=c)

    if not Path("expman_runs/long").exists():
        expman.run(
            train, {"n": range(100)}, cluster="local", pool=2, maximize="a", experiment="long"
        ).wait()
    fresh = (subprocess.check_output([sys.executable, "-c", _REPORT]).split() for _ in range(5))
    medians = (statistics.median(map(float, column)) for column in zip(*fresh, strict=True))
    return dict(zip(("first_s", "again_s", "bytes"), medians, strict=True))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_STATE_HOME"] = name
        os.chdir(sys.argv[1] if sys.argv[1:] else name)
        print(json.dumps({"longest stall in ms": stalls(Path.cwd()), "report": report()}, indent=2))


if __name__ == "__main__":
    main()
