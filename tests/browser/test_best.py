"""The table's order, its ★ and its best values."""

import re
from pathlib import Path

from playwright.sync_api import expect

import jupyter_expman as expman

from .lab import View, eventually


def opened(lab, run, name):
    run.report(html=name)
    lab.page.goto(Path(name).resolve().as_uri())
    return View(lab.page.locator(".expman-report"))


def test_best_values_are_sorted_as_the_arrow_says_and_name_the_end_that_was_taken(lab):
    def train(trial, k):
        for n, acc in enumerate([[0.1, 0.9, 0.5], [0.1, 0.6, 0.7], [0.1, 0.8, 0.6]][k]):
            trial.log(acc=acc, latency_ms=[31, 11, 21][n], valMSE=13 - n, terrain_score=41 + n)

    view = opened(lab, expman.run(train, {"k": range(3)}, maximize="acc"), "best.html")
    eventually(view.numbers, [1, 2, 0])
    view.root.get_by_label("Value of each metric").select_option("best")
    eventually(view.numbers, [0, 2, 1])
    expect(view.root.locator("th[aria-sort=descending]")).to_have_text("acchighest")
    expect(view.root.locator("thead")).to_contain_text(
        "latency_mslowestvalMSElowestterrain_scorehighest"
    )
    expect(view.row(0)).to_contain_text("111143")
    expect(view.row(1)).to_contain_text("★")
    lab.screenshot("best-values")


def test_the_table_has_the_order_of_the_standings_and_one_front_over_seeds(lab):
    def fit(k, seed):
        acc = [[0.9, 0.8, 0.81], [0.89, 0.82, 0.83], [0.88], [0.5, 0.4, 0.3]][k][seed]
        return {"acc": acc, "size": 1 if k == 3 else 5}

    rows = [{"k": k, "seed": seed} for k in range(4) for seed in range(1 if k == 2 else 3)]
    run = expman.run(fit, rows, maximize="acc")
    view = opened(lab, run, "seeds.html")
    eventually(view.numbers, [3, 0, 6, 7])
    expect(view.root.locator("th[aria-sort]")).to_have_count(0)  # 0.88 is third
    view = opened(lab, run.rank(maximize="acc", minimize="size"), "front.html")
    eventually(view.numbers, [3, 7, 0, 6])
    expect(view.root.locator("tbody .expman-star")).to_have_count(2)
    expect(view.row(7)).to_contain_text("◆")
    view.tab("Search")
    key = view.root.get_by_text("No other setting has better means")
    assert key.evaluate("key => key.scrollWidth <= key.clientWidth")
    lab.screenshot("front-of-means")


def test_compared_runs_are_in_the_order_of_the_standings(lab, server):
    def fit(k, seed=0):
        return {"acc": {"a": [0.9, 0.7], "b": [0.6, 0.6], "c": [0.85], "d": [0.5]}[k][seed]}

    seeded = expman.run(fit, {"k": ["a", "b"], "seed": [0, 1]}, maximize="acc")
    single = expman.run(fit, {"k": ["d", "c"], "seed": 0}, maximize="acc")
    both = expman.compare(seeded, single)
    assert both.best.params["k"] == "a"

    def check(view):
        rows = view.rows
        expect(rows).to_contain_text(["0.80", "0.85", "0.6", "0.5"])
        expect(view.root.locator("th[aria-sort]")).to_have_count(0)
        expect(view.root).to_contain_text("compared on the seeds that they share")

    lab.visit(server)
    view = lab.open_tab()
    view.root.get_by_label(f"Compare {seeded.id}").check()
    check(view)
    lab.screenshot("compared-runs")
    view.button("Group seeds").click()
    expect(view.rows).to_contain_text(["0.9", "0.7", "0.85", "0.6", "0.6", "0.5"])
    check(opened(lab, both, "both.html"))


def test_with_seeds_the_best_so_far_ends_at_the_star(lab):
    def fit(k, seed):
        return {"acc": [[0.75, 0.25], [1.0, 0.25], [0.75, 0.75], [0.5, 0.25]][k][seed]}

    view = opened(lab, expman.run(fit, {"k": range(4), "seed": [0, 1]}, maximize="acc"), "far.html")
    expect(view.row(4)).to_contain_text("★")
    view.tab("Search")
    chart = view.root.get_by_role("figure", name="Best so far")
    expect(chart).to_contain_text("Best mean acc so far")
    plot = chart.locator(".js-plotly-plot")
    dots = "plot => plot.data.filter(t => t.mode === 'markers').map(t => [t.x, t.y])"
    eventually(
        lambda: plot.evaluate(dots),
        [[[0, 2, 4, 6], [0.5, 0.625, 0.75, 0.375]], [[0, 2, 4], [0.5, 0.625, 0.75]]],
    )
    lab.screenshot("best-mean-so-far")


def test_conditional_parameters_and_two_objectives_of_one_direction_in_the_sidebar(lab, server):
    def fit(opt, lr, momentum=0.0):
        return {"loss": abs(lr - 1) + 1 - momentum, "size": lr + momentum}

    params = {"opt": ["adam", "sgd"], "lr": expman.lognormal(0, 1), "momentum": [0.5, 0.9]}
    only_if = {"momentum": "opt == 'sgd'"}
    run = expman.run(fit, params, only_if=only_if, minimize="loss", max_trials=20, seed=1)
    lab.visit(server)
    view = lab.open_sidebar()
    view.has_rows(20)
    view.tab("Search")
    expect(view.root).to_contain_text(re.compile(r"opt[1-9]\d%.*momentum"))
    lab.screenshot("only-if")
    form = view.form("Rank")
    form.root.get_by_text("Two with the same direction").click()
    form.root.get_by_label("Minimize too", exact=True).select_option("size")
    lab.screenshot("rank-one-direction")
    form.button("Rank").click()
    front = View(view.root.get_by_label("Front", exact=True))
    expect(front.root.locator(".point")).to_have_count(20)
    assert sorted(front.plotted("plot.data.at(-1).customdata")) == sorted(
        run.refresh().pareto().index
    )
    expect(front.root).to_contain_text("size (lower is better)")
