"""The table, the curves and the comparison, in the sidebar, in a tab and in a widget."""

import csv
import io
import math
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.jupyter import TOKEN, Server
from ..support.waiting import until
from .finetuning import BATCH, GRID, OPTIMIZER, RATE, ROWS, log_training
from .lab import HTML, View, eventually
from .real_sized import CELL, best_first, sweep

pytestmark = pytest.mark.timeout(600)


def test_the_table_and_the_curves_in_the_sidebar_and_then_in_a_tab(lab, server):
    def digits(trial, **params):
        log_training(trial, params)
        trial.info(weights=params[BATCH] * 74)
        trial.save("notes/about.txt", f"trial {trial.number}")

    run = sweep(digits, GRID, output_path="results")
    ranked = best_first(run)
    best, second_best = ranked[:2]
    lab.visit(server)
    view = lab.open_sidebar()
    expect(view.root).to_contain_text("In every trial: optimizer.weight_decay=")
    view.tab("Charts")
    captions = view.root.get_by_role("tabpanel").locator("figcaption")
    expect(captions).to_have_count(6)
    assert captions.all_text_contents()[:2] == ["eval/f1", "loss"]
    expect(view.chart("loss").lines).to_have_count(40)
    lab.screenshot("sidebar-charts")
    view.open_list()
    expect(view.root.get_by_label("Experiment digits")).to_contain_text("eval/f1 0.9")
    expect(view.root.get_by_label("Experiment digits")).to_contain_text("results")
    assert view.root.evaluate(
        "panel => panel.clientWidth <= 300 && panel.scrollWidth <= panel.clientWidth"
    )
    lab.screenshot("sidebar-runs")

    view.button("Open in a tab").click()
    view = View(lab.page.locator(".expman-tab"))

    def begins_with(numbers):
        eventually(lambda: view.numbers()[:6], numbers[:6])

    begins_with(ranked)
    view.button("eval/f1").click()
    begins_with(ranked[::-1])
    view.button("eval/f1").click()
    begins_with(ranked)
    expect(view.rows.first).to_contain_text("★")
    view.button("Filter").click()
    for column, text, passing in [
        (RATE, "1e-3..1", range(36, 60)),
        (BATCH, "64", range(39, 60, 4)),
        ("status", "!complete", []),
    ]:
        view.root.get_by_label(f"Filter {column}").fill(text)
        view.has_rows(len(passing))
        begins_with([number for number in ranked if number in passing])
    view.button("Clear filters").click()

    view.button("Columns").click()
    head = view.root.locator("thead")
    expect(head).to_contain_text("weights")
    expect(head).not_to_contain_text("scheduler.warmup_ratio")
    for name in ("weights", "hide constant parameters"):
        view.root.get_by_label(name, exact=True).uncheck()
    expect(head).to_contain_text(f"trialstatuseval/f1{''.join(GRID)}")
    expect(head).not_to_contain_text("weights")
    lab.screenshot("columns")
    view.button("Columns").click()
    lowest = run.curves("train/loss").query(f"trial == {best}")["value"].min()
    view.root.get_by_label("Value of each metric").select_option("best")
    expect(view.row(best).get_by_title(repr(float(lowest)))).to_be_visible()
    view.root.get_by_label("Value of each metric").select_option("last")

    table = view.root.locator(".expman-table")
    for key in ("End", "Home", "ArrowDown", "ArrowDown", "ArrowUp", "Space", "Enter"):
        table.press(key)
    expect(view.rows.nth(1).get_by_role("checkbox")).not_to_be_checked()
    trial = View(view.root.get_by_role("region", name=f"Trial {second_best}", exact=True))
    expect(trial.root).to_contain_text("CPU, 1 core")
    about = lab.saved(trial.button("Save files/notes/about.txt").click)
    assert about.decode() == f"trial {second_best}"
    trial.root.get_by_role("textbox", name="Note").fill("=worth a look")
    trial.root.get_by_role("textbox", name="Note").blur()
    expect(view.rows.nth(1)).to_contain_text("=worth a look")
    assert run.trials[second_best].note == "=worth a look"
    saved = lab.saved(lambda: view.choose("Table, as CSV"))
    notes = [row["note"] for row in csv.DictReader(io.StringIO(saved.decode("utf-8-sig")))]
    assert notes[second_best] == "'=worth a look"

    chart, line = view.chart("eval/f1"), f"digits/1:{best}"
    expect(chart.lines).to_have_count(19)
    view.root.get_by_role("slider", name="Smoothing").fill("0.5")
    colour = view.rows.first.get_by_role("checkbox").evaluate("box => box.style.accentColor")
    expect(chart.lines.last.locator("path").first).to_have_css("stroke", colour)
    first, second = run.curves("eval/f1").query(f"trial == {best}")["value"][:2]
    eventually(
        lambda: chart.traces(line, "trace.y[1]"), pytest.approx([(0.5 * first + second) / 1.5])
    )
    assert second in chart.plotted("plot.data[0].y")  # the raw values of all lines, in grey
    view.root.get_by_role("slider", name="Smoothing").fill("0")
    eventually(lambda: chart.traces(line, "trace.y[1]"), [second])
    whole = chart.plotted("plot._fullLayout.yaxis.range")
    chart.button("Fit").click()
    until(lambda: chart.plotted("plot._fullLayout.yaxis.range")[0] > whole[0])
    for axis, kind in (("wall", "date"), ("relative", "linear")):
        view.root.get_by_label("Horizontal axis").select_option(axis)
        eventually(lambda: chart.plotted("plot._fullLayout.xaxis.type"), kind)
    times = run.curves().query(f"trial == {best}")["time"]
    assert chart.traces(line, "trace.x.at(-1)") == [
        pytest.approx((times.max() - times.min()).total_seconds(), abs=1e-3)
    ]
    view.root.get_by_label("Horizontal axis").select_option("step")
    view.button("Log scale").click()
    eventually(lambda: chart.plotted("plot._fullLayout.yaxis.type"), "log")
    labels = view.chart("loss").root.locator(".ytick text")
    eventually(labels.all_text_contents, ["0.1", "0.2", "0.5", "1", "2"])  # more would overlap
    assert lab.saved(lambda: chart.choose("Save as PNG", "Save the chart")).startswith(b"\x89PNG")
    assert f"trial {best}, ".encode() in lab.saved(
        lambda: chart.choose("Save as SVG", "Save the chart")
    )
    chart.button("Full screen").click()
    until(lambda: chart.plotted("plot._fullLayout.width") > 1200)
    chart.button("Full screen").click()
    until(lambda: chart.plotted("plot._fullLayout.width") < 700)
    lab.screenshot("tab")

    view.drag(chart.root.locator(".nsewdrag"), (0.2, 0.5), (0.6, 0.5))
    zoomed = until(lambda: (x := chart.plotted("plot._fullLayout.xaxis.range"))[0] > 20 and x)
    run.trials[ranked[2]].discard()
    expman.run(lambda: 1, experiment="newer")
    view.refresh()
    expect(chart.lines).to_have_count(18)
    table.press("Home")  # dragging over the lines has scrolled the table to their rows
    begins_with(ranked[:2] + ranked[3:])
    assert chart.plotted("plot._fullLayout.xaxis.range") == zoomed
    expect(trial.root).to_be_visible()

    view.tab("Details")
    expect(view.root.get_by_role("tabpanel")).to_contain_text("def digits(trial, **params)")
    expect(view.root.get_by_role("tabpanel")).to_contain_text("Log: driver")


def test_runs_are_run_again_and_compared_and_the_tab_and_the_settings_come_back(lab, server):
    sweep(params=GRID, experiment="digits")

    def train(trial, wrapper, layers=(1,), **params):
        log_training(trial, params)
        return {"got": f"{wrapper.__name__} {layers!r}"}

    params = {**GRID, OPTIMIZER: "adam", "wrapper": [dict, list, tuple]}
    sweep(train, params, experiment="other", seed=7)
    lab.visit(server)
    view = lab.open_tab()
    form = view.form("Run again").root
    expect(form.get_by_label("wrapper", exact=True)).to_have_value("<dict>,<list>,<tuple>")
    form.get_by_role("combobox", name="Mode").select_option("batch-simultaneous")
    for name, text in {
        RATE: "0.2, 0.3",
        "wrapper": "<set>",
        "layers": "(2, 3)",
        "Pool size": "2",
    }.items():
        form.get_by_label(name, exact=True).fill(text)
    view.button("Submit").click()
    expect(view.root.locator("form")).to_contain_text("<set> is not an object of this run")
    form.get_by_label("wrapper", exact=True).fill("<list>")
    lab.screenshot("run-again")
    listings = []  # held back, as on a busy server
    lab.page.route("**/expman/v1/runs?*", lambda route: listings.append(route))
    view.button("Submit").click()
    lab.told("Submitted other/2: 8 trials")
    expect(view.root.get_by_role("heading", name="other/2")).to_be_visible()
    again = expman.get("other/2").wait()
    assert (again.table()["got"].tolist(), again.best.params[RATE]) == (["list (2, 3)"] * 8, 0.2)
    assert (server.request("api/kernels")[1], again._folder.submitted.seed) == ([], 7)

    lab.command("jupyter-expman:refresh")
    view.has_trials("8 complete")
    view.root.get_by_label("Compare digits/1").check()
    while listings:
        listings.pop().continue_()
    lab.page.unroute("**/expman/v1/runs?*")
    expect(view.root.get_by_label("Compare other/2")).to_be_checked()
    view.has_rows(68)
    expect(view.chart("eval/f1").lines).to_have_count(20 + 8)
    view.tab("Differences")
    expect(view.root.get_by_label("Parameters that differ")).to_contain_text(
        f"{RATE}0.2,0.31e-05,5e-05,0.0002,0.001,0.005"
    )
    expect(view.root.locator(".expman-added").first).to_contain_text("def finetune(trial, ")
    view.tab("Parameters")
    expect(view.root.get_by_label("Scatter").locator(".point")).to_have_count(68)
    view.drag(view.root.get_by_label(f"Axis of {RATE}"), (0.5, 0.01), (0.5, 0.25))
    view.has_rows(8)
    expect(view.root.get_by_label("Scatter").locator(".point")).to_have_count(8)
    lab.go_dark()
    lab.screenshot("compare-dark")

    server.request(
        "lab/api/settings/jupyter-expman:plugin", {"raw": '{"smoothing": 0.25}'}, method="PUT"
    )
    until(lambda: "digits/1" in str(server.request("lab/api/workspaces/default")[1]))
    lab.page.goto(f"{server.url}lab")
    lab.wait_for_app()
    expect(view.root).to_contain_text("Comparing 2 runs")
    expect(view.root.get_by_role("slider", name="Smoothing")).to_have_value("0.25")
    palette = lab.page.locator(".jp-ModalCommandPalette")

    def offered():
        """The palette closes whenever a part of JupyterLab that is still starting takes the focus."""
        lab.command("apputils:activate-command-palette")
        with suppress(BrowserTimeout):
            palette.locator("input").fill("Experiments", timeout=2000)
        return palette.text_content()

    until(lambda: "Refresh Experiments" in offered())


def test_a_widget_compares_shows_figures_and_exports_into_its_notebook(lab, server):
    lab.visit(server)
    sidebar = lab.open_sidebar()
    (Path("sub")).mkdir()
    define = """\
import numpy as np
class Net:
    def predict(self): return "predicted"
def train(trial, n, **params):
    if trial.number:
        return {"score": 0}
    from matplotlib.figure import Figure
    import plotly.graph_objects as go
    trial.figure("a/plot", Figure(figsize=(2, 1)).add_subplot().plot([0, n])[0].figure)
    trial.figure("image", np.eye(8))
    trial.figure("heat", go.Figure(go.Heatmap(z=np.eye(3))))
    return {"net": Net(), "score": n}
for n in (1, 2):
    %expman run train --params $ROWS n=$n --maximize score --pool 2"""
    lab.open_notebook("sub/a.ipynb", [CELL + define, "%expman compare train/1 train/2"])
    lab.run_all()
    sidebar.open_list()
    expect(sidebar.root).to_contain_text("in sub")
    expect(sidebar.root.get_by_label("Experiment train")).to_contain_text("2 runs")
    view = View(lab.output(1))
    expect(view.root.get_by_role("tab")).to_have_text(
        ["Pictures", "Search", "Parameters", "Differences"]
    )  # and no empty charts
    view.rows.first.click()
    trial = View(view.root.locator(".expman-side"))
    expect(trial.root.locator("figcaption")).to_have_text(["a/plot", "heat", "image"])
    expect(trial.root.locator(".hm image")).to_have_count(1)
    assert (
        trial.root.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)")
        == [True] * 2
    )
    lab.screenshot("widget")
    trial.choose("Trained network", "Export")
    cell = lab.page.locator(".jp-Notebook .jp-Cell.jp-mod-active")
    expect(cell).to_contain_text('model = expman.get("train/2").trials[0].model()')
    lab.page.evaluate(
        "notebook.content.activeCell.model.sharedModel.source += '\\nmodel.predict()'"
    )
    lab.command("notebook:run-cell")
    expect(cell).to_contain_text("'predicted'")


def test_text_stays_text_a_spike_stays_visible_and_a_failed_request_keeps_the_screen(lab, server):
    def train(trial, tag, n, **_):
        print(tag)
        for step in range(1_000_000 if (tag, n) == (HTML, 0) else 2):
            trial.log({HTML: 99.0 if step == 500_001 else math.nan if step == 7 else 1.0})
        return {"score": n}

    params = {"tag": [HTML, "$x$ %{y}"], "n": range(50), **ROWS[1]}
    run = expman.run(train, params, pool=2, note=HTML, experiment="<i>e")
    run.trials[0].note = HTML
    lab.visit(server)
    view = lab.open_sidebar()
    expect(view.root.get_by_role("heading", name="<i>e/1")).to_be_visible()
    expect(view.root.locator("figcaption")).to_have_text(HTML)
    view.root.get_by_label("Plot all").uncheck()
    view.root.get_by_label("Plot trial 0", exact=True).check()
    eventually(
        lambda: view.plotted("[plot.data.length, Math.max(...plot.data[0].y), plot.data[2].text]"),
        [3, 99, ["NaN or ∞"]],
    )
    area = view.root.locator(".nsewdrag")
    for _ in range(3):
        before = view.plotted("plot.data[1].x[1]")
        at = view.plotted("(([a, b]) => (500001 - a) / (b - a))(plot._fullLayout.xaxis.range)")
        view.drag(area, (at - 0.035, 0.5), (at + 0.035, 0.5))
        until(lambda before=before: view.plotted("plot.data[1].x[1]") != before)
    assert view.plotted("plot.data[1].customdata[plot.data[1].x.indexOf(500001)]") == 99
    reading = view.root.locator(".expman-reading")

    def is_read():
        for x in (14, 12):
            area.hover(position={"x": x, "y": area.bounding_box()["height"] * 0.94}, force=True)
        return reading.count()

    until(is_read)
    expect(reading).to_contain_text(f"tag={HTML}")
    expect(view.open_trial(0).root.get_by_label("Log", exact=True)).to_have_text(HTML)
    view.back()
    view.tab("Parameters")
    expect(view.root.get_by_label("Scatter").locator(".xtick")).to_have_text([HTML, "$x$ %{y}"])
    assert view.root.locator("img, i").count() == 0
    assert lab.page.evaluate("window.hacked") is None

    view.tab("Trials")
    assert view.rows.count() < 50
    lab.page.route("**/expman/v1/**", lambda route: route.abort())
    view.open_trial(0).root.get_by_role("textbox", name="Note").fill("not to be lost")
    view.back()
    view.root.locator(".expman-table").evaluate("table => table.scrollTop = table.scrollHeight")
    expect(view.rows.last).to_have_attribute("data-trial", "99")
    expect(view.root).to_contain_text("The note on <i>e/1:0 is not saved yet")
    view.refresh()
    expect(view.root).to_contain_text("The Jupyter server cannot be reached")
    expect(view.rows.last).to_have_attribute("data-trial", "99")
    lab.page.unroute("**/expman/v1/**")
    view.refresh()
    until(lambda: run.trials[0].note == "not to be lost")


def test_notebook_7_has_the_whole_sidebar(lab, project, tmp_path):
    sweep()
    Path("a.ipynb").write_text(
        '{"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": {"name": "python3", "display_name": "P"}}, "cells": []}'
    )
    with Server(project, tmp_path / "jupyter", app="notebook") as server:
        lab.page.goto(f"{server.url}notebooks/a.ipynb?token={TOKEN}")
        lab.wait_for_app()
        lab.command("jupyter-expman:open")
        view = View(lab.page.locator("#jupyter-expman"))
        expect(view.chart("eval/f1").lines).to_have_count(20)
        view.button("More actions").click()
        expect(lab.page.get_by_role("menuitem", name="TensorBoard")).to_be_visible()
        expect(lab.page.get_by_role("menuitem", name="Open in a tab")).to_have_count(0)
        lab.page.keyboard.press("Escape")
        view.open_trial(0).choose("Training information", "Export")
        expect(lab.page.locator(".jp-Cell")).to_contain_text("trials[0].history()")
        lab.screenshot("notebook-7")
