"""The ★ is the same everywhere, and is on a score that was read right."""

import time

import numpy as np
import pandas as pd
import pytest

import jupyter_expman as expman
from jupyter_expman.views.protocol import replies

from ..support import inside
from ..support.commands import shell


def test_a_returned_history_does_not_replace_the_logged_score():
    def train(trial, history):
        for value in history:
            trial.log(loss=value, size=value)
        return {"loss": np.array(history), "size": 5, "folds": np.array([1.0, 3.0])}

    run = expman.run(train, {"history": [(0.6, 0.5), (2.0, 0.1)]}, minimize="loss")
    assert run.best.metrics == {"loss": 0.1, "size": 5, "folds": 2, "folds_std": 1}
    assert run.best.output()["loss"].tolist() == [2, 0.1]


def test_a_series_of_named_scores_gives_a_column_each():
    def train(is_nested):
        scores = pd.Series({"acc": 0.9, "loss": 0.3})
        return {"val": scores, "folds": pd.Series([1.0, 3.0])} if is_nested else scores

    run = expman.run(train, {"is_nested": [False, True]})
    run.evaluate(lambda t: pd.Series({"f1": 0.5}))
    assert [trial.metrics for trial in run.trials] == [
        {"acc": 0.9, "loss": 0.3, "f1": 0.5},
        {"val/acc": 0.9, "val/loss": 0.3, "folds": 2, "folds_std": 1, "f1": 0.5},
    ]


def test_a_pruned_trial_does_not_win_on_its_early_score(capsys):
    def fit(trial, k):
        for epoch in range(20):
            trial.log(loss=0.5 + 0.01 * k + 0.02 * epoch)  # it only overfits
            if trial.should_stop:
                return

    run = expman.run(fit, {"k": range(8)}, minimize="loss", prune="median")
    table = replies.run_table(inside.stored(run))
    assert run.trials[7].metrics["loss"] < run.trials[0].metrics["loss"]
    assert (run.best.number, table["best"], table["search"]["records"][-1][0]) == (0, 0, 0)
    assert [row["rank"] for row in table["trials"]] == list(range(8))
    assert "pruned or timed out rank behind it" in capsys.readouterr().out


def test_a_seed_that_timed_out_is_left_out_and_named(capsys):
    def fit(trial, lr, seed):
        trial.log(acc=0.1)
        while (lr, seed) == (2, 1):
            if trial.should_stop:
                return
            time.sleep(0.05)
        trial.log(acc={1: 0.8, 2: 0.9}[lr])

    run = expman.run(fit, {"lr": [1, 2], "seed": range(2)}, maximize="acc", trial_timeout="4s")
    assert run.summary()["acc"][["mean", "count"]].to_numpy().tolist() == [[0.8, 2], [0.9, 1]]
    assert "at lr=2. Left out of its 2 seeds: 1 timed out." in capsys.readouterr().out


def test_download_best_keeps_a_model_of_the_starred_setting():
    def fit(lr, seed):
        return {"acc": {3: [0.95, 0.6, 0.55], 4: [0.8, 0.82, 0.84]}[lr][seed], "model": [lr, seed]}

    run = expman.run(fit, {"lr": [3, 4], "seed": range(3)}, maximize="acc", cluster="local").wait()
    assert replies.run_table(inside.stored(run))["best"] == 5  # which the view's button downloads
    shell("download fit/1 --best")
    run.cleanup(force=True)
    assert run.best.model() == [4, 2]


def test_with_seeds_there_is_one_front_over_the_means(capsys, project):
    def fit(k, seed):
        acc = {"lucky": [0.99, 0.1], "good": [0.8, 0.9], "small": [0.4, 0.6]}[k][seed]
        return {"acc": acc, "size": 1 if k == "small" else 5}

    space = {"k": ["lucky", "good", "small"], "seed": range(2)}
    run = expman.run(fit, space, maximize="acc", minimize="size")
    said, table = capsys.readouterr().out, replies.run_table(inside.stored(run))
    assert "no setting beats k=good; k=small." in said
    assert [line.split()[0] for line in said.splitlines() if " ★ " in line] == ["2", "3", "4", "5"]
    assert (run.pareto().index.tolist(), table["front"]["best"]) == ([2, 3, 4, 5], [2, 4])
    assert [acc for _, acc, _ in table["front"]["points"]] == pytest.approx([0.545, 0.85, 0.5])
    report = run.report()._repr_mimebundle_()["text/plain"]
    assert ("2, 3 ★" in report, "4, 5 ★" in report, "0, 1 ★" in report) == (True, True, False)


def test_seeds_that_all_gave_the_same_score_are_not_shown_as_a_spread_of_0(capsys):
    run = expman.run(lambda seed: {"acc": 0.9}, {"seed": range(3)}, maximize="acc")
    said, report = capsys.readouterr().out, run.report()._repr_mimebundle_()["text/plain"]
    assert "acc = 0.9 (all equal) over 3 seeds" in said
    assert ("0.9 (all equal)" in report, "± 0" in said + report) == (True, False)
