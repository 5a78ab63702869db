"""Groups of seeds, and searches whose trials are sampled as they go."""

import math
from pathlib import Path

import pytest
from playwright.sync_api import expect

import jupyter_expman as expman

from ..support.waiting import open_gate
from .lab import SCREENSHOTS, View
from .test_workbench import HTML, eventually


def seeded():
    def train(trial, lr, act, seed):
        for epoch in range(20 if (lr, seed) == (0.01, 1) else 30):
            loss = 2 * math.exp(-epoch * lr**0.5 * (1 + seed / 5)) + 0.1 * (act != "relu")
            trial.log(loss=math.nan if (lr, seed) == (0.1, 2) and epoch > 24 else loss)
        if (lr, act, seed) == (0.001, "relu", 0):
            raise ValueError("a failed seed")

    params = {"lr": [0.001, 0.01, 0.1], "act": ["relu", HTML], "seed": range(3)}
    return expman.run(train, params, pool=2, minimize="loss")


def test_seeds_are_grouped_and_the_search_is_charted_in_the_sidebar_and_in_a_report(lab, server):
    run = seeded()
    mean, deviation, _ = run.summary().loc[(0.01, "relu"), "loss"]
    run.report(html="page.html")

    def shows_groups_and_search(view, name):
        expect(view.rows).to_have_count(6)
        row = view.root.locator('tr[data-trial="6"]')
        expect(row).to_contain_text(f"3/3{mean:.3f} ± {deviation:.3f}")
        expect(view.root.locator('tr[data-trial="0"]')).to_contain_text("2/3")
        expect(view.root.locator('tr[data-trial="12"]')).to_contain_text("★")
        expect(view.root.locator('tr[data-trial="12"]')).to_contain_text("(2)")
        view.root.get_by_label("Plot all").uncheck()
        row.get_by_role("checkbox").check()
        chart = view.chart("loss")
        at_10 = run.curves().query("6 <= trial <= 8 and step == 10")["value"]
        eventually(
            lambda: chart.plotted("plot.data?.map(trace => trace.y[10] ?? 0)"),
            pytest.approx([at_10.mean() + at_10.std(), at_10.mean(), 0], 1e-4),
        )
        assert chart.plotted("[plot.data[2].x, plot.data[2].text]") == [[19], ["a seed ends"]]
        view.root.get_by_label("Plot all").uncheck()
        view.root.get_by_label("Plot all").check()
        expect(chart.root.locator(".js-fill")).to_have_count(6)
        chart.root.scroll_into_view_if_needed()
        lab.screenshot(f"seeds-{name}")

        view.open_trial(0).root.get_by_title("Trial 2").click()
        expect(view.root.get_by_role("region", name="Trial 2")).to_contain_text("seed2")
        lab.page.keyboard.press("Escape")
        view.button("Group seeds").click()
        expect(view.root.get_by_role("table").first).to_have_attribute("aria-rowcount", "19")
        expect(chart.root.locator(".js-fill")).to_have_count(0)

        view.tab("Search")
        best = View(view.root.get_by_label("Best so far"))
        expect(best.root.locator(".point").first).to_be_attached()
        scores = run.table().query("status == 'complete'")["loss"].dropna()
        records = scores[scores == scores.cummin()]
        assert best.plotted("plot.data[2].x") == records.index.tolist()
        importance = view.root.get_by_label("Parameter importance")
        expect(importance.locator(".expman-clear").first).to_contain_text("lr")
        expect(importance).to_contain_text("of the ranking of 15 trials")
        importance.scroll_into_view_if_needed()
        lab.screenshot(f"search-{name}")
        assert lab.page.evaluate("window.hacked") is None

    lab.visit(server)
    sidebar = lab.open_sidebar()
    expect(sidebar.root.locator(".expman-lead")).to_contain_text("Best mean")
    shows_groups_and_search(sidebar, "sidebar")
    assert sidebar.root.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    lab.page.goto(Path("page.html").absolute().as_uri())
    page = View(lab.page.locator("body"))
    expect(page.root.get_by_label("The best mean of train/1")).to_contain_text("lr0.1actrelu")
    shows_groups_and_search(page, "report")
    lab.page.set_content(run.report()._repr_mimebundle_()["text/html"])
    expect(page.root.get_by_role("img")).to_have_count(2)
    expect(page.root).to_contain_text("of the ranking of 15 trials")
    lab.page.screenshot(path=SCREENSHOTS / "seeds-plain.png", full_page=True)


SEARCH = """\
%load_ext jupyter_expman
import os, time

def train(trial, x):
    for step in range(8):
        trial.log(loss=1 + (trial.number == 11) - trial.number / 100)
    while trial.number == 12 and not os.path.exists("gate"):
        time.sleep(0.05)

%expman run train x=uniform(0,1) --max-time 1h --minimize loss --prune median"""


def test_a_search_with_only_a_time_limit_is_live_and_can_be_run_again_by_ranks(lab, server):
    lab.visit(server)
    lab.open_notebook("a.ipynb", [SEARCH])
    lab.start_all()
    live = View(lab.output(0))
    expect(live.root).to_contain_text("1 running, 11 complete, 1 stopped")
    expect(live.root.locator('tr[data-trial="11"]')).to_contain_text("pruned")
    assert int(live.root.get_by_role("progressbar").get_attribute("aria-valuenow")) < 20
    live.tab("Search")
    expect(live.root.get_by_label("Best so far")).to_contain_text("stopped early")
    expect(live.root.get_by_label("Parameter importance")).to_contain_text("12 trials")
    sidebar = lab.open_sidebar()
    expect(sidebar.open_list()).to_contain_text("12 done")
    sidebar.button("Show train/1").click()
    expect(sidebar.open_trial(0).root).to_contain_text("of memory")
    live.root.get_by_label("Parameter importance").scroll_into_view_if_needed()
    lab.screenshot("search-live")

    sidebar.back()
    sidebar.form("Run again")
    expect(sidebar.root.get_by_label("Time limit")).to_have_value("1h")
    for name, text in {"Time limit": "", "Max trials": "1", "Pool size": "2"}.items():
        sidebar.root.get_by_label(name, exact=True).fill(text)
    sidebar.button("Submit").click()
    lab.told("Submitted train/2: 1 trial, sampled at random")
    expman.get("train/1").stop()
    open_gate()
    again = expman.get("train/2").wait()
    assert (again.trials[0].status, again._folder.snapshot().state.launch.ranks) == ("complete", 2)


def test_selecting_more_trials_than_can_be_plotted_says_so(lab, server):
    def train(trial, n):
        trial.log(loss=n)

    expman.run(train, {"n": range(201)}, pool=2)
    lab.visit(server)
    view = lab.open_sidebar()
    view.root.get_by_label("Plot all").uncheck()
    view.root.get_by_label("Plot all").check()
    expect(view.root).to_contain_text("You can plot at most 200 trials at once.")
    expect(view.root).to_contain_text("200 of 201 trials plotted")
    view.rows.first.get_by_role("checkbox").uncheck()
    expect(view.root).not_to_contain_text("You can plot at most")
