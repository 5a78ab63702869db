"""Objectives after the fact, two at once, and which setting leads."""

import math
import statistics
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jupyter_expman as expman
from jupyter_expman.manager.launch.run_again import run_again
from jupyter_expman.model.spec import objectives_of
from jupyter_expman.model.standings import fronts
from jupyter_expman.search.sampling import Tried, suggest
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import replies

from ...parameters.specs import spec_of
from ...support.commands import shell
from ...support.waiting import gate, open_gate, until, until_status


def test_a_mistyped_objective_is_corrected_and_a_peak_is_shown(capsys):
    def train(trial, row):
        for value in row:
            trial.log(val_loss=value)

    run = expman.run(train, {"row": [(1, 5), (3, 2)]}, minimize="vall_loss")
    assert "expman rank train/1 --minimize val_loss" in capsys.readouterr().out
    with pytest.raises(expman.ExpmanError, match="no metric 'val_los'. Did you mean 'val_loss'?"):
        run.rank(minimize="val_los")
    assert run.rank(minimize="val_loss").best.number == 1
    shell("rank train/1 --minimize val_loss:min")
    shell("show train/1")
    said = capsys.readouterr().out
    assert (run.best.number, "vall_loss" in said) == (0, False)
    assert ["0", "★", "complete", "1", "(1,", "5)", "5"] in [
        line.split() for line in said.splitlines()
    ]


def test_pruning_follows_a_live_runs_new_objective():
    def train(trial, level):
        gate()
        for _ in range(10):
            trial.log(loss=level)

    run = expman.run(train, {"level": [5, 1, 9]}, cluster="local", prune="halving", minimize="los")
    until_status(run, "running", "queued", "queued")
    run.rank(minimize="loss")
    until(lambda: run.refresh()._folder.snapshot().state.objectives)
    open_gate()
    assert [trial.status for trial in run.wait().trials] == ["complete", "complete", "stopped"]


def test_a_search_that_ended_blind_goes_on_once_it_is_ranked():
    run = expman.run(
        lambda x: {"loss": x},
        {"x": expman.uniform(0, 1)},
        strategy="bayes",
        max_trials=7,
        minimize="los",
    )
    assert (run.status, len(run.trials)) == ("error", 3)
    assert (run.rank(minimize="loss").resume().status, len(run.trials)) == ("complete", 7)


def test_two_objectives_have_a_front_and_no_one_best(capsys):
    rows = [(0.9, 50), (0.8, 10), (0.7, 20), (0.9, 60), (math.nan, 1), (0.8, 10)]
    run = expman.run(
        lambda row: dict(zip(("acc", "size"), row, strict=True)),
        {"row": rows},
        maximize="acc",
        minimize="size",
    )
    assert run.pareto().index.tolist() == [0, 1, 5]
    assert "★ No trial beats trials 0, 1, 5 in both acc and size." in capsys.readouterr().out
    with pytest.raises(expman.ExpmanError, match="two objectives.*pareto\\(\\) has the 3 trials"):
        _ = run.best
    with pytest.raises(expman.ExpmanError, match="pareto needs two objectives"):
        run.rank(maximize="acc").pareto()

    shell("rank lambda/1 --maximize size --maximize acc")
    assert run.refresh().pareto().index.tolist() == [3]
    assert run.rank(minimize=["size", "acc"]).pareto().index.tolist() == [1, 5, 2]
    with pytest.raises(expman.ExpmanError, match="at most two objectives, not acc, size, result"):
        run.rank(maximize="acc", minimize=["size", "result"])
    project = Project.find()
    again = run_again(project, project.runs()[0], {"row": "(1, 2)"}, {}).submitted
    assert again.objectives == objectives_of(None, ["size", "acc"])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=12))
def test_a_point_lies_one_front_behind_the_last_that_beats_it(points):
    depths = fronts.depths(points)
    for point, depth in zip(points, depths, strict=True):
        ahead = [
            d
            for p, d in zip(points, depths, strict=True)
            if p != point and p[0] <= point[0] and p[1] <= point[1]
        ]
        assert depth == max(ahead, default=-1) + 1


def test_bayes_searches_for_the_front():
    """It is the line y = 0.7."""
    spec = replace(
        spec_of({"x": expman.uniform(0, 1), "y": expman.uniform(0, 1)}, seed=1), strategy="bayes"
    )
    spec, tried = spec.ranked_by(objectives_of("acc", "size")), []
    for _ in range(22):
        (drawn,) = suggest(spec, tried, 1)
        off = 3 * (drawn["y"] - 0.7) ** 2
        tried.append(Tried(drawn, drawn["x"] - off, False, drawn["x"] + off))
    chosen = [trial.drawn for trial in tried[12:]]
    assert statistics.median(abs(drawn["y"] - 0.7) for drawn in chosen) < 0.1  # by chance, 0.25
    assert max(drawn["x"] for drawn in chosen) - min(drawn["x"] for drawn in chosen) > 0.5


def test_with_seeds_the_best_mean_leads_everywhere_and_its_lost_seeds_are_named(project, capsys):
    def train(lr, seed):
        return {"acc": {1: [9, 0, 0, 0], 2: [5, 7, math.nan, None], 3: [1, 1, 1, 1]}[lr][seed] + 0}

    run = expman.run(train, {"lr": [1, 2], "seed": range(4)}, maximize="acc")
    said = capsys.readouterr().out
    assert (
        "★ Best mean: acc = 6.0 ± 1.4 over 2 seeds, at lr=2. Left out of its 4 seeds: 1 failed, 1 gave NaN"
        in said
    )
    assert [line.split()[0] for line in said.splitlines() if " ★ " in line] == ["4", "5", "6", "7"]
    assert (
        replies.runs(Project(project))["experiments"][0]["runs"][0]["best"]
        == "acc 6.0 ± 1.4 (2 of 4 seeds)"
    )
    assert run.best.params == {"lr": 2, "seed": 1}
    other = expman.run(train, {"lr": 3, "seed": range(2)})
    both = expman.compare(run, other)
    assert both.summary()["acc"]["mean"].to_dict() == {
        ("train/1", 1): 2.25,
        ("train/1", 2): 6,
        ("train/2", 3): 1,
    }
    assert both.best.params == {"lr": 2, "seed": 1}
    other.rank(minimize="acc")
    with pytest.raises(expman.ExpmanError, match="different objectives"):
        _ = both.best


def test_run_all_gives_each_cell_its_own_objective_and_keeps_a_corrected_one():
    def fit(x):
        return {"acc": x, "size": x}

    for _ in range(2):
        run = expman.run(fit, {"x": [1, 2]}, maximize="acc", cluster="local").wait()
        assert (run.id, run.best.number, run.rank(minimize="size").best.number) == ("fit/1", 1, 0)
    expman.run(fit, {"x": [1, 2]}, maximize="ac", cluster="local").wait().rank(maximize="acc")
    assert expman.run(fit, {"x": [1, 2]}, maximize="ac", cluster="local").best.number == 1


def test_a_run_that_was_ranked_while_it_was_tracked_can_be_deleted():
    with expman.track("by-hand") as trial:
        trial.log(loss=1)
        expman.get("by-hand").rank(minimize="loss")
    assert expman.get("by-hand").best.number == 0
    expman.get("by-hand").delete()
    assert expman.runs() == []
