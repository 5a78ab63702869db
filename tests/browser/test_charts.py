"""Axes, legends, colours and filters beside the main path."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import jupyter_expman as expman
from jupyter_expman.views.analysis.colors import COLORS

from .lab import View, eventually

pytestmark = pytest.mark.timeout(600)

ENCODER, DECODER = "model.encoder.learning_rate", "model.decoder.learning_rate"
IN_SIGHT = "plot._fullLayout.xaxis.range.map(Math.round)"
_IS_ON_TOP = """part => {
    const {left, top, height} = part.getBoundingClientRect();
    return document.elementFromPoint(left + 4, top + height / 2) === part;
}"""


WAITING_CELL = """%load_ext jupyter_expman
import itertools, os, time
def train(trial, lr):
    for epoch in itertools.count(1):
        for batch in range(10):
            trial.log(train_loss=lr / epoch, tokens=10 * epoch + batch)
        trial.log(val_loss=lr / epoch)
        while not os.path.exists(f"after-{epoch}"):
            time.sleep(0.1)
        if epoch == 2:
            break
%expman run train lr=2,1 --minimize val_loss --pool 2"""


def train(trial, seed, layers, **params):
    floor = 100 * params[ENCODER] + 50 * params[DECODER] + len(layers) / 20 + seed / 50
    for epoch in range(8):
        for batch in range(1, 51):
            done = 50 * epoch + batch
            trial.log(train_loss=floor + 30 / (done + 15), tokens=1000 * done)
        trial.log(val_loss=floor + 1 / (epoch + 2), reward=epoch - 3 - floor)
        trial.log(train_acc=1 - floor / (epoch + 1), val_acc=0.9 - floor / (epoch + 1))


def colours(view):
    drawn = "plot.data.map(trace => [+trace.meta[0].split(':')[1], trace.line.color])"
    return dict(view.chart("val_loss").plotted(drawn))


def groups_say_what_they_are_in_the_sidebar(lab, view):
    settings = view.rows.first.locator(".expman-settings")
    expect(settings).to_have_text("[128, 64], 0.001, 0.001")
    expect(view.rows.first.get_by_label("Has a note")).to_have_attribute("title", "Trial 11: odd")
    lab.screenshot("groups-in-the-sidebar")
    view.root.locator(".expman-table").evaluate("table => table.scrollLeft = 60")
    for part in (settings, view.rows.first.get_by_role("button")):
        assert part.evaluate(_IS_ON_TOP)
    lab.screenshot("groups-scrolled")


def escape_closes_the_innermost(view):
    keyboard = view.root.page.keyboard
    view.button("Columns").click()
    keyboard.press("Escape")
    expect(view.root.get_by_role("group", name="Columns")).to_have_count(0)
    expect(view.button("Columns")).to_be_focused()
    view.button("Clusters").click()
    panel = view.root.get_by_role("region", name="Clusters", exact=True)
    for opener, is_outside in (("Add a cluster", False), ("Edit", False), ("Edit", True)):
        view.button(opener).first.click()
        expect(panel.locator("form")).to_be_visible()
        if is_outside:
            panel.focus()
        keyboard.press("Escape")
        expect(panel.locator("form")).to_have_count(0)
        expect(panel).to_be_focused()
    keyboard.press("Escape")
    expect(panel).to_have_count(0)


def charts_are_shared_where_they_can_be(view):
    captions = view.root.get_by_role("tabpanel").locator("figcaption")
    expect(captions).to_have_text(["val_loss", "train_loss", "tokens", "reward", "acc"])
    eventually(lambda: view.chart("val_loss").plotted(IN_SIGHT), [0, 7])
    view.chart("acc").button("Split").click()
    expect(view.chart("val_acc").lines).to_have_count(8)
    view.chart("train_acc").button("Join").click()
    expect(view.chart("acc").lines).to_have_count(16)


def any_metric_is_the_axis(view, run):
    view.root.get_by_label("Horizontal axis").select_option(label="tokens")
    chart = view.chart("loss")
    expect(chart.root.locator(".xtitle")).to_have_text("tokens")
    expected = list(run.plot("val_loss", x="tokens").data[0].x)
    dashed = "plot.data.findLast(trace => trace.meta[1] === 'val_loss').x"
    assert chart.plotted(dashed) == expected == list(range(50_000, 400_001, 50_000))
    expect(view.chart("tokens").root).to_have_count(0)


def test_batches_and_epochs_long_names_and_seeds(lab, server):
    space = {"layers": [[128, 64, 32], [128, 64]], ENCODER: [1e-3, 3e-3], DECODER: [3e-3, 1e-3]}
    run = expman.run(train, {**space, "seed": [0, 1]}, minimize="val_loss", pool=2)
    run.trials[11].note = "odd"
    in_python = dict(enumerate(trace.line.color for trace in run.plot("val_loss").data))
    lab.visit(server)
    sidebar = lab.open_sidebar()
    groups_say_what_they_are_in_the_sidebar(lab, sidebar)

    view = lab.open_tab()
    escape_closes_the_innermost(view)
    charts_are_shared_where_they_can_be(view)
    lab.screenshot("batches-and-epochs")
    any_metric_is_the_axis(view, run)
    view.button("Group seeds").click()
    expect(view.chart("loss").lines).to_have_count(32)
    any_metric_is_the_axis(view, run)
    view.root.get_by_label("Horizontal axis").select_option("step")
    expect(view.chart("val_loss").lines).to_have_count(16)
    assert colours(view) == in_python

    view.button("Filter").click()
    view.root.get_by_label("Filter layers").fill("[128, 64]")
    chart = view.chart("val_loss")
    expect(chart.lines).to_have_count(8)
    assert colours(view) == {number: in_python[number] for number in range(8, 16)}

    view.button("Log scale").click()
    eventually(lambda: chart.plotted("plot._fullLayout.yaxis.type"), "log")
    expect(view.chart("reward").root).to_contain_text("some values are negative")
    assert view.chart("reward").plotted("plot._fullLayout.yaxis.type") == "linear"

    chart.button("Full screen").click()
    entries = chart.root.get_by_label("Legend").get_by_role("button")
    expect(entries).to_have_count(8)
    expect(entries.last).to_be_in_viewport(ratio=0.99)
    eventually(lambda: chart.plotted("plot._fullLayout.width > 1200"), True)
    lab.screenshot("full-screen")
    picture = ElementTree.fromstring(
        lab.saved(lambda: chart.choose("Save as SVG", "Save the chart"))
    )
    first, *others = (
        " ".join(entry.itertext()) for entry in picture.findall(".//*[@class='legendtext']")
    )
    assert first.startswith("trial 10, ")
    for part in ("encoder.learning_rate=0.001", "decoder.learning_rate=0.001", "seed=0"):
        assert part in first
    assert len({name.partition(",")[2] for name in (first, *others)}) == 8
    lab.page.keyboard.press("Escape")
    expect(entries).to_have_count(0)

    Path("report.html").write_bytes(lab.saved(lambda: view.choose("Report, as HTML")))
    lab.page.goto(Path("report.html").resolve().as_uri())
    report = View(lab.page.locator(".expman-report"))
    charts_are_shared_where_they_can_be(report)
    report.button("Group seeds").click()
    expect(report.chart("val_loss").lines).to_have_count(10)
    assert colours(report).items() < in_python.items()


def test_a_waiting_cell_has_the_same_colours_and_follows_a_metric_as_the_axis(lab, server):
    lab.visit(server)
    lab.open_notebook("a.ipynb", [WAITING_CELL])
    lab.start_all()
    view = View(lab.output(0))
    try:
        expect(view.chart("val_loss").lines).to_have_count(2)
        assert colours(view) == dict(enumerate(COLORS[:2]))
        view.root.get_by_label("Horizontal axis").select_option(label="tokens")
        chart = view.chart("loss")
        eventually(lambda: chart.plotted("plot.data.at(-1).x"), [19])
        Path("after-1").touch()
        eventually(lambda: chart.plotted("plot.data.at(-1).x"), [19, 29])
    finally:
        for epoch in (1, 2):
            Path(f"after-{epoch}").touch()
    expect(view.root.get_by_alt_text("Curves of the logged metrics")).to_be_visible()
