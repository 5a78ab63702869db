"""What the header and the list say of runs that are off the main path."""

import random
import subprocess
import sys

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import gate, until, until_status
from .finetuning import RATE, ROWS, log_training
from .lab import View

TRACKED = """
import time, jupyter_expman as expman
with expman.track("by-hand") as trial:
    for step in range(6000):
        trial.log(loss=1 / (step + 1))
        time.sleep(0.1)
"""


def flawed(trial, **params):
    log_training(trial, params)
    if trial.number > 3:
        raise ValueError(f"CUDA error: device-side assert triggered in shard {trial.number % 2}")


def noisy(trial, **params):
    log_training(trial, params, steps=12)
    return {"score": params[RATE] * 1e4 + random.random() / 1000}


def held(lr):
    gate(unless=lambda: lr < 4)
    return {"loss": 1 / lr}


def test_the_header_tells_of_size_failures_budget_and_verdict_and_of_a_new_run(lab, server):
    lab.visit(server)
    lab.page.keyboard.press("Control+Shift+c")
    lab.page.keyboard.type("Show Experiments")
    expect(lab.page.locator(".lm-CommandPalette-item.lm-mod-active")).to_have_text(
        "Show Experiments"
    )
    lab.page.keyboard.press("Enter")
    expect(lab.page.locator("#jupyter-expman:focus-within")).to_be_visible()
    sidebar = View(lab.page.locator("#jupyter-expman"))
    header = sidebar.root.locator("header")
    sidebar.root.locator(".expman-table").click(position={"x": 2, "y": 2})
    lab.page.keyboard.press("Control+b")
    expect(sidebar.root).to_be_hidden()
    lab.command("jupyter-expman:open")
    expect(sidebar.root).to_be_visible()

    failing = expman.run(flawed, ROWS[:6], maximize="eval/fl")
    sidebar.refresh()
    expect(header.get_by_role("heading")).to_have_text("baseline/19")
    lab.screenshot("new-run")
    sidebar.root.get_by_role("status").get_by_role("button", name=failing.id).click()
    expect(sidebar.root.get_by_role("status")).to_have_count(0)
    alerts = header.get_by_role("alert")
    expect(alerts).to_contain_text(["Trial 4: The GPU", "Trial 5: The GPU", "eval/fl"])
    for failure in alerts.all()[:2]:
        expect(failure).to_be_in_viewport(ratio=1)
    lab.screenshot("failures-first")

    def show(run):
        sidebar.refresh()
        sidebar.button(run.id).click()
        expect(header.get_by_role("heading")).to_have_text(run.id)

    canceled = expman.run(held, {"lr": [1, 2]}, cluster="local", pool=1).wait()
    canceled.extend({"lr": [3, 4, 5, 6, 7, 8]})
    until_status(canceled, *["complete"] * 3, "running", *["queued"] * 4)
    canceled.cancel()
    show(canceled)
    expect(header.locator(".expman-progress")).to_have_text("⊘canceled 3/8")
    expect(header).to_contain_text("3 complete, 5 canceled. 8 trials: 2 at first")
    runs = sidebar.open_list()
    expect(runs.get_by_label("Show held/1")).to_contain_text("3/8")
    sidebar.root.get_by_label("Find a run").fill("failed")
    expect(runs.get_by_role("checkbox")).to_have_count(1)
    runs.get_by_label("Show flawed/1").click()

    with subprocess.Popen([sys.executable, "-c", TRACKED], stderr=subprocess.DEVNULL) as process:
        try:
            until(lambda: any(run.id == "by-hand/1" for run in expman.runs()))
            show(expman.get("by-hand"))
            expect(header.locator(".expman-buttons > button")).to_have_text(["Stop"])
            expect(header).not_to_contain_text("Cleaned up")
            expect(sidebar.open_trial(0).button("Cancel")).to_have_count(0)
            sidebar.back()
            lab.screenshot("tracked")
            sidebar.button("Stop").click()
            until(lambda: process.poll() is not None)
        finally:
            process.kill()
    sidebar.refresh()
    sidebar.has_trials("1 stopped")

    limits = {"max_core_hours": 2, "confirm": 3, "cores": 2, "memory": "8GB"}
    show(expman.run(noisy, ROWS[:3], maximize="score", **limits))
    expect(header.locator(".expman-verdict strong")).to_have_text("✓ Confirmed.")
    expect(header.locator(".expman-verdict strong")).to_be_in_viewport(ratio=1)
    expect(header.locator(".expman-budget")).to_contain_text(" of 2 core hours")
    lab.screenshot("verdict")
    sidebar.tab("Details")
    expect(sidebar.root.get_by_label("Options for the next run")).to_contain_text("--cores 1")
    lab.go_dark()
    lab.screenshot("advice-dark")
    sidebar.choose("Open in a tab")
    tab = View(lab.page.locator(".expman-tab"))
    tab.tab("Details")
    expect(tab.root.get_by_label("Options for the next run")).to_be_visible()
    lab.screenshot("verdict-tab-dark")
