"""Groups of seeds, and searches whose trials are sampled as they go."""

import math
from pathlib import Path

import pytest
from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import open_gate
from .finetuning import OPTIMIZER, RATE, ROWS, log_training, rows
from .lab import HTML, SCREENSHOTS, View, eventually
from .real_sized import CELL, sweep


def seeded():
    """Twenty settings of three seeds each."""

    def train(trial, seed, **params):
        lr, name = params[RATE], params[OPTIMIZER]
        log_training(trial, params, steps=12)
        for epoch in range(20 if (lr, seed) == (0.01, 1) else 30):
            loss = 2 * math.exp(-epoch * lr**0.5 * (1 + seed / 5)) + 0.01 * len(name)
            diverged = (lr, seed) == (0.1, 2) and epoch > 24
            trial.log(error=math.nan if diverged else loss, step=epoch)
        if trial.number == 0:
            raise ValueError("a failed seed")

    rates, names = [0.001, 0.01, 0.1, 0.003, 0.03], ["sgd", HTML, "adam", "adamw"]
    params = {**ROWS[1], RATE: rates, OPTIMIZER: names, "seed": range(3)}
    return expman.run(train, params, pool=2, minimize="error")


def test_seeds_are_grouped_and_the_search_is_charted_in_the_sidebar_and_in_a_report(lab, server):
    run = seeded()
    mean, deviation, _ = run.summary().loc[(0.01, "sgd"), "error"]
    run.report(html="page.html", metrics=["error"])

    def shows_groups_and_search(view, name, bands):
        view.has_rows(20)
        expect(view.row(12)).to_contain_text(f"3/3{mean:.3f} ± {deviation:.3f}")
        expect(view.row(0)).to_contain_text("2/3")
        expect(view.row(24)).to_contain_text("★")
        expect(view.row(24)).to_contain_text("(2)")
        table = view.root.locator(".expman-table")
        height = table.bounding_box()["height"]
        view.root.get_by_label("Plot all").uncheck()
        expect(view.root).to_contain_text("checkbox in the table to plot it")
        assert table.bounding_box()["height"] == height
        view.row(12).get_by_role("checkbox").check()
        chart = view.chart("error")
        at_10 = run.curves("error").query("12 <= trial <= 14 and step == 10")["value"]
        eventually(
            lambda: chart.plotted("plot.data?.map(trace => trace.y[10] ?? 0)"),
            pytest.approx([at_10.mean() + at_10.std(), at_10.mean(), 0], 1e-4),
        )
        assert chart.plotted("[plot.data[2].x, plot.data[2].text]") == [[19], ["a seed ends"]]
        view.root.get_by_label("Plot all").uncheck()
        view.root.get_by_label("Plot all").check()
        expect(chart.root.locator(".js-fill")).to_have_count(bands)
        chart.root.scroll_into_view_if_needed()
        lab.screenshot(f"seeds-{name}")

        view.open_trial(0).root.get_by_title("Trial 2").click()
        expect(view.root.get_by_role("region", name="Trial 2")).to_contain_text("seed2")
        lab.page.keyboard.press("Escape")
        view.button("Group seeds").click()
        view.has_rows(60)
        expect(chart.root.locator(".js-fill")).to_have_count(0)

        view.tab("Search")
        best = View(view.root.get_by_label("Best so far"))
        expect(best.root.locator(".point").first).to_be_attached()
        means = run.table()["error"].drop(0).groupby(lambda trial: trial - trial % 3).mean()
        records = means[means == means.cummin()]
        assert best.plotted("plot.data[2].x") == records.index.tolist()
        importance = view.root.get_by_label("Parameter importance")
        expect(importance.locator(".expman-clear").first).to_contain_text(RATE)
        expect(importance).to_contain_text("of the ranking of 55 trials")
        importance.scroll_into_view_if_needed()
        lab.screenshot(f"search-{name}")
        assert lab.page.evaluate("window.hacked") is None

    lab.visit(server)
    sidebar = lab.open_sidebar()
    expect(sidebar.root.locator(".expman-lead")).to_contain_text("Best mean")
    shows_groups_and_search(sidebar, "sidebar", bands=20)
    assert sidebar.root.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    lab.page.goto(Path("page.html").absolute().as_uri())
    page = View(lab.page.locator("body"))
    expect(page.root.get_by_label("The best mean of train/1")).to_contain_text(
        f"{RATE}0.1{OPTIMIZER}sgd"
    )
    shows_groups_and_search(page, "report", bands=8)
    lab.page.set_content(run.report()._repr_mimebundle_()["text/html"])
    expect(page.root.get_by_role("img")).to_have_count(2)
    expect(page.root).to_contain_text("of the ranking of 55 trials")
    expect(page.root).not_to_contain_text("The table of means has the best")
    lab.page.screenshot(path=SCREENSHOTS / "seeds-plain.png", full_page=True)


SEARCH = f"""\
{CELL}
import os, time
from jupyter_expman import loguniform

def train(trial, **params):
    for step in range(8):
        trial.log(loss=1 + (trial.number == 59) - trial.number / 100)
    while trial.number == 60 and not os.path.exists("gate"):
        time.sleep(0.05)

space = {{**GRID, RATE: loguniform(1e-5, 1e-2)}}
%expman run train --params $space --max-time 1h --minimize loss --prune median"""


def test_a_search_with_only_a_time_limit_is_live_and_can_be_run_again_by_ranks(lab, server):
    lab.visit(server)
    lab.open_notebook("a.ipynb", [SEARCH])
    lab.start_all()
    live = View(lab.output(0))
    expect(live.root).to_contain_text("1 running, 59 complete, 1 stopped")
    expect(live.row(59)).to_contain_text("pruned")
    assert int(live.root.get_by_role("progressbar").get_attribute("aria-valuenow")) < 20
    live.tab("Search")
    expect(live.root.get_by_label("Best so far")).to_contain_text("stopped early")
    expect(live.root.get_by_label("Parameter importance")).to_contain_text("60 trials")
    sidebar = lab.open_sidebar()
    expect(sidebar.open_list()).to_contain_text("60 done")
    sidebar.button("Show train/1").click()
    expect(sidebar.open_trial(0).root).to_contain_text("of memory")
    live.root.get_by_label("Parameter importance").scroll_into_view_if_needed()
    lab.screenshot("search-live")

    sidebar.back()
    sidebar.form("Run again")
    expect(sidebar.root.get_by_label("Time limit")).to_have_value("1h")
    expect(sidebar.root.get_by_label("Strategy")).to_have_value("random")
    for name, text in {"Time limit": "", "Max trials": "1", "Ranks": "2"}.items():
        sidebar.root.get_by_label(name, exact=True).fill(text)
    sidebar.button("Submit").click()
    lab.told("Submitted train/2: 1 trial, sampled at random")
    expman.get("train/1").stop()
    open_gate()
    again = expman.get("train/2").wait()
    assert (again.trials[0].status, again._folder.snapshot().state.launch.ranks) == ("complete", 2)


def test_selecting_more_trials_than_can_be_plotted_says_so(lab, server):
    sweep(params=rows(201))
    lab.visit(server)
    view = lab.open_sidebar()
    view.root.get_by_label("Plot all").uncheck()
    view.root.get_by_label("Plot all").check()
    expect(view.root).to_contain_text("You can plot at most 200 trials at once.")
    expect(view.root).to_contain_text("200 of 201 trials plotted")
    view.rows.first.get_by_role("checkbox").uncheck()
    expect(view.root).not_to_contain_text("You can plot at most")
