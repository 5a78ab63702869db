"""Usage curves and advice, in the sidebar, the widget and the magic."""

import time

from playwright.sync_api import expect

import jupyter_expman as expman

from ..support import inside
from .lab import View, eventually

TITLES = ["CPU (cores)", "Memory (GB)", "GPU (% busy)", "GPU memory (GB)"]


def test_the_curves_are_folded_away_and_details_say_what_to_ask_for(lab, server, wrap, monkeypatch):
    wrap("nvidia-smi", 'case "$1" in *name) echo H100;; *) echo "30, 2048, 81559";; esac')
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")

    def train(trial, width):
        held = []
        for step in range(7):
            held.append(b"x" * (width * (1 + trial.rank) << 20))
            trial.log(loss=width / (step + 1))
            time.sleep(1)

    asked = {"ranks": 2, "pool": 2, "gpus": 1, "memory": "16GB", "max_memory": "32GB"}
    run = expman.run(train, {"width": [10, 20]}, experiment="used", minimize="loss", **asked)
    fetched = []
    lab.page.on("request", lambda request: "/used?" in request.url and fetched.append(request))
    lab.visit(server)
    view = lab.open_sidebar()
    expect(view.root).to_contain_text("2 trials at a time, each on 2 ranks.")
    panel = view.open_trial(1)
    expect(panel.root).to_contain_text("2 ranks, each with 1 core, 1 GPU, 16 GB")
    assert not fetched
    panel.root.get_by_text("CPU, memory and GPU").click()
    expect(panel.root.locator("figcaption")).to_have_text(TITLES)
    memory = panel.chart("Memory (GB)")
    peak = round(run.trials[1].usage()["memory_gb"].max(), 3)
    eventually(lambda: memory.plotted("Math.max(...plot.data.at(-1).y)"), peak)
    memory.root.scroll_into_view_if_needed()
    lab.screenshot("usage-of-a-trial")

    view.back()
    view.tab("Details")
    options = view.root.get_by_label("Options for the next run")
    expect(options).to_have_text("--cores 1 --memory 2GB --gpus 1")
    options.scroll_into_view_if_needed()
    lab.screenshot("usage-advice")

    lab.go_dark()
    lab.open_notebook(
        "used.ipynb", ["%load_ext jupyter_expman\n%expman usage used/1", "%expman show used/1"]
    )
    lab.run_all()
    expect(lab.output(0)).to_contain_text("--cores 1 --memory 2GB --gpus 1")
    widget = View(lab.output(1))
    widget.tab("Charts")
    widget.root.get_by_text("CPU, memory and GPU").click()
    expect(widget.chart("GPU (% busy)").lines).to_have_count(2)
    widget.chart("Memory (GB)").root.scroll_into_view_if_needed()
    lab.screenshot("usage-dark")

    form = view.form("Run again")
    expect(form.root.get_by_label("Ranks")).to_have_value("2")
    lab.screenshot("usage-run-again")
    form.root.get_by_label("gpus").fill("")  # the server sees none
    form.button("Submit").click()
    lab.told("Submitted used/2")
    launch = inside.state(again := expman.get("used/2")).launch
    assert (launch.pool, launch.ranks, launch.options["max_memory"]) == (2, 2, "32GB")
    again.cancel()
