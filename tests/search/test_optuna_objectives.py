"""An objective that was written for Optuna runs as it is."""

import json
import math
import os
import random
import signal
import statistics
from dataclasses import replace
from pathlib import Path

import optuna
import pytest

import jupyter_expman as expman
from jupyter_expman.model.spec import Objective, note_in, with_notes
from jupyter_expman.parameters import ranges
from jupyter_expman.search.sampling import Tried, suggest

from ..parameters.specs import spec_of
from ..support import inside
from ..support.commands import curve
from ..support.waiting import gate, open_gate, until


def test_conditional_parameters_are_columns_and_the_search_goes_on_after_a_resume(cluster):
    def objective(t):
        x = t.suggest_float("x", -5, 5)
        if t.suggest_categorical("kind", ["plain", (1, 2)]) == "plain":
            x += t.suggest_int("n", 1, 64, log=True) - 1
        else:
            x += t.suggest_float("p", 0, 0.5, step=0.1)
        t.set_user_attr("seen", json.dumps(t.params))
        return x * x

    run = expman.run(objective, max_trials=10, minimize="result", cluster=cluster, pool=2).wait()
    table = run.resume(max_trials=13).wait().table()
    assert (len(table), set(table["status"]), set(table["kind"])) == (
        13,
        {"complete"},
        {"plain", "(1, 2)"},
    )
    assert (table["n"].notna() == (table["kind"] == "plain")).all()
    assert (table["n"].notna() != table["p"].notna()).all()
    assert table["result"].tolist() == pytest.approx(
        (table["x"] + (table["n"] - 1).fillna(table["p"])) ** 2
    )
    assert [json.loads(seen)["x"] for seen in table["seen"]] == table["x"].tolist()
    proposed = note_in(inside.state(run).trials[12].drawn, "proposed")
    assert run.trials[12].params.items() < proposed.items()
    before = run.trials[3].params
    run.trials[3].restart()
    assert run.wait().trials[3].params == before


def test_report_draws_a_curve_and_should_prune_follows_the_median():
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        for step in range(10):
            trial.report(trial.number == 4, step)
            if trial.should_prune() or (trial.number, step) == (5, 0):
                raise optuna.TrialPruned()
        return trial.suggest_float("fixed", 0, 1)

    run = expman.run(objective, {"fixed": 0.25}, max_trials=6, minimize="result")
    assert [t.status for t in run.trials] == ["complete"] * 4 + ["stopped"] * 2
    assert "worse than the median" in run.trials[4].reason
    assert (curve(run.trials[4], "result"), run.trials[5].reason) == (
        [(0, 1), (1, 1), (2, 1)],
        "Pruned.",
    )
    assert (run.trials[0].output(), run.best.number) == (0.25, 0)  # though trial 5 reported 0


def test_it_needs_a_direction_and_a_function_with_its_own_study_is_no_objective():
    with pytest.raises(expman.ExpmanError, match="is an Optuna objective.*--minimize result"):
        expman.run(lambda trial: trial.suggest_int("n", 1, 2), max_trials=2)

    def tune(n):
        study = optuna.create_study()
        study.optimize(lambda trial: trial.suggest_int("k", n, n), n_trials=1)
        return study.best_value

    assert expman.run(tune, {"n": 3}).trials[0].output() == 3


def branching(ask):
    if ask("kind", {"choices": ["a", "b", "c"]}) == "b":
        return (math.log10(ask("lr", ranges.of_floats("lr", 1e-6, 1, None, True))) + 2) ** 2
    return 1 + ask("depth", ranges.of_ints("depth", 1, 9, 2, False))


def best_of(strategy, seed):
    spec = replace(
        spec_of({}, seed=seed),
        strategy=strategy,
        suggests=True,
        objective=Objective("result", False),
    )
    tried, source = [], random.Random(seed)
    for _ in range(40):
        (drawn,) = suggest(spec, tried, 1)
        asked, proposed = {}, note_in(drawn, "proposed") or {}

        def ask(name, within, asked=asked, proposed=proposed):
            value = proposed[name] if name in proposed else ranges.draw(within, source)
            assert ranges.holds(within, value)
            asked[name] = {**within, "value": value}
            return value

        score = branching(ask)
        tried.append(
            Tried(json.loads(json.dumps(with_notes(drawn, suggested=asked))), score, False)
        )
    return statistics.median(trial.score for trial in tried[20:])


def test_the_search_learns_which_branch_is_better_and_its_best_value():
    bayes, chance = (
        [best_of(strategy, seed) for seed in range(3)] for strategy in ("bayes", "random")
    )
    assert statistics.median(bayes) < 1 < 2 < statistics.median(chance)


def test_a_distribution_inside_a_dict_is_sampled_and_a_nested_result_gives_columns():
    def train(config):
        import numpy as np

        weights = {"bias": np.zeros(1), "bn.num_batches_tracked": np.int64(3)}
        return {
            "eval": {"acc": config["optim"]["lr"], "by": {"b": config["betas"][1]}},
            "model": weights,
        }

    config = {
        "optim": {"lr": expman.uniform(0, 1), "name": "adam"},
        "betas": (0.9, expman.randint(5, 9)),
    }
    run = expman.run(train, {"config": config}, max_trials=3, maximize="eval/acc")
    table = run.table()
    assert list(table) == [
        "status",
        "config",
        "config.optim.lr",
        "config.betas.1",
        "eval/acc",
        "eval/by/b",
    ]
    assert table["eval/acc"].tolist() == table["config.optim.lr"].tolist()
    assert train(**run.best.params)["eval"] == run.best.output()["eval"]
    with pytest.raises(
        expman.ExpmanError, match="config.optim.lr is a distribution inside one of several"
    ):
        expman.run(train, {"config": [config, {}]}, max_trials=3)


def test_the_search_goes_on_under_the_next_driver():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if trial.number == 3:
            Path("waiting").touch()
            gate()
        return x + trial.suggest_int("n", 1, 5)

    run = expman.run(objective, max_trials=12, minimize="result", cluster="local")
    until(Path("waiting").exists)
    os.kill(inside.driver_pid(run), signal.SIGKILL)
    until(lambda: inside.state(run.refresh()).driver.generation > 1)
    open_gate()
    table = run.wait().table()
    assert [len(trial.attempts) for trial in run.trials] == [1] * 12
    assert table["result"].tolist() == pytest.approx(table["x"] + table["n"])
    assert table["x"].is_unique


def test_optunas_older_names_suggest_what_its_newer_ones_do():
    def older(trial):
        trial.suggest_uniform("a", 0, 1)
        trial.suggest_loguniform("b", 1e-4, 1)
        return trial.suggest_discrete_uniform("c", 0, 1, 0.25)

    def newer(trial):
        trial.suggest_float("a", 0, 1)
        trial.suggest_float("b", 1e-4, 1, log=True)
        return trial.suggest_float("c", 0, 1, step=0.25)

    old, new = (
        expman.run(f, max_trials=2, seed=0, minimize="result").table()[["a", "b", "c"]]
        for f in (older, newer)
    )
    assert old.values.tolist() == new.values.tolist()
