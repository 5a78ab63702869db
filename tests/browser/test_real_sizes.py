"""The view on a laptop's screen, in New York, with a project of a real size."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import gate, open_gate, until, until_status
from .finetuning import BATCH, GRID, OPTIMIZER, RATE, finetune, log_training
from .lab import ZONE, View, eventually
from .real_sized import sweep

pytestmark = pytest.mark.timeout(600)


def shows_the_three_answers_at_once(lab, view, run):
    chart = view.chart("eval/f1")
    expect(chart.lines).to_have_count(20)
    best = view.root.locator(".expman-lead")
    expect(best).to_contain_text(f"trial {run.best.number}")
    for part in (
        view.root.get_by_role("progressbar"),
        best,
        chart.root,
        view.root.get_by_role("tablist"),
    ):
        expect(part).to_be_in_viewport(ratio=0.99)
    expect(view.rows.nth(5).locator("td").nth(2)).to_be_in_viewport(ratio=0.9)
    assert view.root.evaluate("panel => panel.clientWidth") <= 300
    assert view.numbers()[:8] == run.table()["eval/f1"].nlargest(8).index.tolist()
    expect(chart.root).to_contain_text("20 of 60 trials plotted")
    assert chart.plotted("plot.data.at(-1).meta[0]") == f"finetune/1:{run.best.number}"  # on top
    lab.screenshot("sidebar")


def has_jupyters_own_toolbar(view):
    toolbar, keyboard = view.root.locator("header .jp-Toolbar"), view.root.page.keyboard
    buttons = toolbar.locator(".jp-ToolbarButtonComponent")
    eventually(
        lambda: buttons.evaluate_all("all => all.map(button => button.title)"),
        ["Back to Runs", "Refresh: fetch new results from the cluster", "More actions"],
    )
    buttons.first.focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        keyboard.press(key)
    expect(view.root.page.locator(".lm-Menu")).to_be_focused()
    keyboard.press("Escape")
    expect(buttons.last).to_be_focused()
    form = view.form("Note")
    expect(form.root).to_be_focused()
    keyboard.press("Escape")
    expect(buttons.last).to_be_focused()


def lights_a_line_and_its_row_together(view):
    chart, third = view.chart("eval/f1"), view.numbers()[2]
    view.rows.nth(2).locator("td").first.hover()
    expect(chart.root.locator("[data-lit]")).to_have_attribute("data-lit", f"finetune/1:{third}")
    point = chart.lines.first.locator("path.js-line").evaluate(
        "path => DOMPoint.fromPoint(path.getPointAtLength(0)).matrixTransform(path.getScreenCTM()).toJSON()"
    )
    reading = chart.root.locator(".expman-reading")

    def is_read():
        view.root.page.mouse.move(point["x"] + 3, point["y"] - 1)
        view.root.page.mouse.move(point["x"] + 2, point["y"])
        return reading.count()

    until(is_read)
    value, number = re.match(r"([\d.]+) at step 11, trial (\d+)", reading.text_content()).groups()
    logged = expman.get("finetune").curves("eval/f1").query(f"trial == {number}")["value"].iloc[0]
    assert float(value) == pytest.approx(logged, abs=1e-5)
    lit = view.root.locator("tr.expman-lit")
    expect(lit).to_have_attribute("data-trial", number)
    expect(lit.locator("td").first).to_be_in_viewport(ratio=0.8)
    expect(chart.root.locator(".hovertext")).to_have_count(0)


def works_by_keyboard(view, run):
    keyboard, table = view.root.page.keyboard, view.root.locator(".expman-table")
    table.press("Home")
    table.press("Enter")
    trial = view.root.locator(".expman-side")
    expect(trial).to_be_focused()
    expect(trial).to_be_in_viewport(ratio=0.99)
    expect(trial).to_contain_text(f"Metrics (last value)eval/f1{run.best.metrics['eval/f1']:.5g}")
    keyboard.press("Escape")
    expect(table).to_be_focused()

    chart = view.chart("eval/f1")
    in_sight = "plot.layout.xaxis.range.map(Math.round)"
    for key, steps in (("+", [38, 92]), ("ArrowLeft", [25, 79]), ("0", [11, 119])):
        chart.root.locator(".expman-canvas").press(key)
        eventually(lambda: chart.plotted(in_sight), steps)
    view.root.get_by_role("tab", name="Trials").press("ArrowRight")
    expect(view.root.get_by_role("tab", name="Charts", selected=True)).to_be_focused()
    keyboard.press("ArrowLeft")
    expect(view.root.get_by_role("tab", name="Trials", selected=True)).to_be_focused()


def plots_the_true_values(lab, view, run):
    chart, rate = view.chart("eval/f1"), view.chart("train/learning_rate")
    expect(rate.lines).to_have_count(20)
    assert rate.plotted("[...new Set(plot.data.flatMap(trace => trace.y).filter(Boolean))]") == [
        3e-4
    ]
    expect(rate.root.get_by_text("3e\N{MINUS SIGN}4", exact=True)).to_have_count(1)

    picture = ElementTree.fromstring(
        lab.saved(lambda: chart.choose("Save as SVG", "Save the chart"))
    )
    area = picture.find(".//*[@class='plotclip']/*")
    legend = picture.find(".//*[@class='legend']")
    left, top = map(float, re.findall(r"[\d.]+", legend.get("transform")))
    assert float(area.get("width")) > 0.6 * 1280
    assert left + float(legend[0].get("width")) <= 1280
    assert top + float(legend[0].get("height")) <= 720
    names = [entry.text for entry in legend.findall(".//*[@class='legendtext']")]
    assert (len(names), names[0].split(",")[0]) == (20, f"trial {run.best.number}")

    view.root.get_by_label("Plot all").uncheck()
    view.button("Filter").click()
    view.root.get_by_label("Filter trial", exact=True).fill("39, 29, 35, 0, 3")
    expect(view.rows).to_have_count(5)
    view.root.get_by_label("Plot all").check()
    view.button("Clear filters").click()
    expect(chart.lines).to_have_count(5)
    assert len(set(chart.plotted("plot.data.map(trace => trace.line.color)"))) == 5
    legend = view.root.get_by_label("Legend")
    expect(legend.get_by_role("button")).to_have_count(5)
    legend.get_by_role("button", name="39").hover()
    expect(chart.root.locator("[data-lit]")).to_have_attribute("data-lit", "finetune/1:39")
    expect(view.root.locator("tr.expman-lit")).to_have_attribute("data-trial", "39")
    points = run.curves("eval/f1").query("trial == 0")
    assert chart.traces("finetune/1:0", "trace.y") == [points["value"].tolist()]

    view.root.get_by_label("Horizontal axis").select_option("wall")
    eventually(lambda: chart.plotted("plot.layout.xaxis.type"), "date")
    there = points["time"].iloc[0].tz_convert(ZoneInfo(ZONE)).tz_localize(None)

    def in_sight():
        ends = chart.plotted("plot.layout.xaxis.range")
        return [(pd.Timestamp(end) - there).total_seconds() for end in ends]

    low, high = in_sight()
    assert -600 < low <= 0 < high < 600
    view.drag(chart.root.locator(".nsewdrag"), (0.3, 0.5), (0.7, 0.5))
    expect(chart.button("Reset")).to_be_visible()
    until(lambda: chart.plotted("!plot.layout.xaxis.autorange"))
    closer = [low + share * (high - low) for share in (0.3, 0.7)]
    assert in_sight() == pytest.approx(closer, abs=0.03 * (high - low))
    expect(chart.lines).to_have_count(5)
    view.root.get_by_label("Horizontal axis").select_option("step")

    view.tab("Parameters")
    axes = view.root.locator(".expman-axes > span")
    expect(axes.first).to_have_text("eval/f1")
    expect(axes.first).to_be_in_viewport(ratio=0.99)
    expect(axes.filter(has_text="trainer.gradient_accumulation_steps")).to_have_count(1)
    parallel = view.root.get_by_label("Parallel coordinates")
    expect(parallel).to_contain_text("not set")
    expect(parallel.locator("tspan").filter(has_text="deberta-v3-base")).to_have_count(1)
    paths = "".join(
        parallel.locator("path").evaluate_all("all => all.map(p => p.getAttribute('d'))")
    )
    assert (paths.count("M"), paths.count("L")) == (60, 60 * 12)


def shows_the_lowest_as_the_best_error_rate(view, run):
    lowest = run.curves("eval/cer").query(f"trial == {run.best.number}")["value"].min()
    view.root.locator(".expman-table").press("Home")
    view.root.get_by_label("Value of each metric").select_option("best")
    expect(view.rows.first.get_by_title(repr(float(lowest)), exact=True)).to_be_attached()
    view.root.get_by_label("Value of each metric").select_option("last")


def gives_the_table_more_room(view):
    table = view.root.locator(".expman-table")
    before = table.bounding_box()["height"]
    view.drag(view.root.get_by_label("Height of the table"), (0.5, 0.5), (0.5, 8))
    until(lambda: table.bounding_box()["height"] > before + 50)


def filters(view, run):
    rates = run.table()[RATE]
    view.button("Filter").click()
    for column, text, count in [
        (OPTIMIZER, "adam, sgd", 40),
        (RATE, ">1e-4, <1e-3", ((rates > 1e-4) & (rates < 1e-3)).sum()),
        (BATCH, "==8", 15),
    ]:
        view.root.get_by_label(f"Filter {column}").fill(text)
        expect(view.filters).to_contain_text(f"{count} of 60")
        if column != BATCH:
            view.button(f"Remove the filter on {column}").click()
    view.button("Columns").click()
    view.root.get_by_role("checkbox", name=BATCH).uncheck()
    view.button("Columns").click()
    view.button(RATE).click()


def is_as_it_was_left(view, run):
    expect(view.filters).to_contain_text(f"15 of 60{BATCH}: ==8")
    expect(view.button(BATCH)).to_have_count(0)
    by_rate = run.table().query(f"`{BATCH}` == 8").sort_values(RATE)
    eventually(lambda: view.numbers()[:4], by_rate.index[:4].tolist())
    expect(view.chart("eval/f1").lines).to_have_count(1)  # of the five that are selected


def keeps_notes(lab, view, run):
    trial = run.trials[view.numbers()[0]]
    note = view.open_trial(trial.number).root.get_by_role("textbox", name="Note")
    lab.page.route("**/expman/v1/note*", lambda route: route.abort())
    note.fill("typed before a reload")
    lab.reload()
    expect(note).to_have_value("typed before a reload")
    expect(view.root).to_contain_text("is not saved yet")
    lab.page.unroute("**/expman/v1/note*")
    view.refresh()
    until(lambda: trial.note == "typed before a reload")
    expect(view.rows.first.get_by_label("Has a note")).to_be_attached()

    lab.page.route("**/expman/v1/run?*", lambda route: route.abort())  # so that the box stays stale
    trial.note = "from Python"
    note.fill("from a stale box")
    note.blur()
    expect(view.root.get_by_label("A newer note")).to_contain_text("from Python")
    assert trial.note == "from Python"
    lab.page.unroute("**/expman/v1/run?*")
    view.button("Keep both").click()
    until(lambda: trial.note == "from Python\nfrom a stale box")


def test_a_large_project_in_the_sidebar_in_a_tab_and_after_a_reload(lab, own_server):
    run = sweep(note="A wider search.")
    lab.visit(own_server)
    sidebar = lab.open_sidebar()
    shows_the_three_answers_at_once(lab, sidebar, run)
    lights_a_line_and_its_row_together(sidebar)
    has_jupyters_own_toolbar(sidebar)
    works_by_keyboard(sidebar, run)

    sidebar.choose("Open in a tab")
    tab = View(lab.page.locator(".expman-tab"))
    expect(tab.chart("loss").lines).to_have_count(40)
    expect(tab.chart("eval/f1").root).to_be_in_viewport(ratio=0.9)
    lab.screenshot("real-tab")
    plots_the_true_values(lab, tab, run)
    shows_the_lowest_as_the_best_error_rate(tab, run)
    gives_the_table_more_room(tab)
    filters(tab, run)

    tab.root.get_by_label("Find a run").fill("REBUTTAL")
    listed = tab.root.locator(".expman-runs").get_by_label("Show ")
    expect(listed).to_have_text([re.compile(r"baseline/4.*\w{3} \d+, .*for the rebuttal")])
    listed.click()
    expect(tab.rows).to_have_count(3)
    tab.root.get_by_label("Find a run").fill("")
    tab.button("Show finetune/1").click()
    is_as_it_was_left(tab, run)

    lab.open_sidebar()
    is_as_it_was_left(sidebar, run)
    until(lambda: '"current": "jupyter-expman"' in saved_layout(own_server))
    lab.reload()
    is_as_it_was_left(sidebar, run)
    keeps_notes(lab, sidebar, run)

    sidebar.back()
    lab.command("application:close-all")
    expect(tab.root).to_have_count(0)
    sidebar.choose("Open in a tab")
    is_as_it_was_left(tab, run)


def saved_layout(server):
    return json.dumps(server.request("lab/api/workspaces/default")[1])


def test_a_live_run_is_followed_scaled_extended_and_ranked(lab, own_server):
    def train(trial, **params):
        log_training(trial, params)
        if trial.number == 58:
            print("waiting", flush=True)
            gate(unless=lambda: Path("speak").exists())
            print("a later line", flush=True)
        if trial.number > 57:
            gate()
        return [trial.number]

    done = ["complete"] * 58
    run = sweep(train, GRID, cluster="local", pool=1, memory="1GB")
    sweep(finetune, GRID, cluster="local", experiment="ended").wait()
    until_status(run, *done, "running", "queued")
    Path("elsewhere").mkdir()
    Path("elsewhere/expman.toml").touch()
    Path("expman.toml").write_text('[clusters.desk]\nscheduler = "local"\nmemory = "3GB"\n')
    lab.visit(own_server)
    lab.open_notebook("a.ipynb", [""])
    view = lab.open_sidebar()
    view.open_list()
    lab.command("filebrowser:go-to-path", path="elsewhere")
    expect(lab.page.locator(".jp-BreadCrumbs")).to_contain_text("elsewhere")
    lab.command("jupyter-expman:open")
    expect(view.root).to_contain_text("in elsewhere")
    expect(view.root).to_contain_text("No runs in this folder yet")
    lab.page.locator(".jp-Notebook .cm-content").click()
    view.open_list()
    view.button("Show train/1").click()
    expect(view.root.locator(".expman-progress")).to_contain_text(re.compile(r"58/60, .* left"))
    lab.screenshot("live-sidebar")

    log = view.open_trial(58).root.get_by_label("Log", exact=True)
    expect(log).to_contain_text("waiting")
    Path("speak").touch()
    expect(log).to_contain_text("a later line")
    view.back()

    form = view.form("Scale")
    expect(form.root).to_contain_text("core hours")
    form.root.get_by_label("Pool size").fill("2")
    form.button("Scale").click()
    until_status(run, *done, "running", "running")
    form = view.form("Extend")
    form.root.get_by_label(RATE, exact=True).fill("0.02")
    form.button("Extend").click()
    until_status(run, *done, "running", "running", *["queued"] * 12)
    view.refresh()
    view.has_rows(72)

    runs = view.open_list()
    view.button("Jobs in all projects").click()
    expect(view.root.locator(".expman-card .expman-name")).to_have_text(["train/1", "ended/1"])
    view.back("Runs")
    expect(runs.get_by_label("Show train/1")).to_contain_text("running")
    open_gate()
    run.wait()
    view.button("Jobs in all projects").click()
    expect(view.root.get_by_label("train/1 in ")).to_contain_text("complete")
    view.back("Runs")
    expect(runs.get_by_label("Show train/1")).to_contain_text("72/72✓complete")

    view.button("Show train/1").click()
    form = view.form("Rank")
    form.root.get_by_label("Minimize", exact=True).select_option("eval/latency_ms")
    form.button("Rank").click()
    view.tab("Search")
    front = View(view.root.get_by_label("Front", exact=True))
    expect(front.root.locator(".point")).to_have_count(72)
    assert sorted(front.plotted("plot.data.at(-1).customdata")) == sorted(
        expman.get("train").pareto().index
    )
    lab.screenshot("front")

    view.tab("Trials")
    trial = view.open_trial(58)
    trial.button("Download").click()
    with lab.page.expect_download() as download:
        trial.button("Save output").click()
    assert download.value.suggested_filename == "train-1-58.output"
    view.back()

    form = view.form("Run again")
    memory = form.root.get_by_label("memory", exact=True)
    expect(memory).to_have_value("1GB")
    form.root.get_by_label("Cluster").select_option("desk")
    expect(memory).to_have_value("")
    expect(memory).to_have_attribute("placeholder", "3GB, from desk")
    expect(form.root.get_by_label("Minimize")).to_have_value("eval/latency_ms")
