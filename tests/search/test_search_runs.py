import math
import os
import signal
import subprocess
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.search.sampling import Tried, suggest

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status

X = {"x": expman.uniform(0, 1)}
BAYES = {"strategy": "bayes", "minimize": "loss"}


@pytest.fixture
def train():
    def train(trial, x, hold_from=math.inf):
        trial.log(loss=(x - 0.3) ** 2)
        if trial.number >= hold_from:
            gate(unless=lambda: trial.should_stop)

    return train


@pytest.mark.parametrize(
    "mode", ["sequential", "simultaneous", "batch-sequential", "batch-simultaneous"]
)
def test_max_trials_bounds_a_search_in_every_mode(train, mode, capsys):
    pool = 3 if mode.endswith("simultaneous") else None
    run = expman.run(train, X, mode=mode, pool=pool, max_trials=4, seed=1, **BAYES).wait()
    assert "train/1: 4 trials, chosen by Bayesian search" in capsys.readouterr().out
    assert (run.status, [t.status for t in run.trials]) == ("complete", ["complete"] * 4)
    assert run.table()["x"].tolist() == [
        d["x"] for d in suggest(inside.stored(run).snapshot().spec, [], 4)
    ]


def test_a_successor_and_a_resume_carry_on_the_same_search(train):
    run = expman.run(train, X | {"hold_from": 9}, cluster="local", max_trials=11, **BAYES)
    until_status(run, *["complete"] * 9, "running")
    os.kill(inside.driver_pid(run), signal.SIGKILL)
    open_gate()
    assert len(run.wait().trials) == 11
    assert run.resume(max_trials=12).wait().status == "complete"
    tried = [Tried({"x": t.params["x"]}, t.metrics["loss"], False) for t in run.trials]
    for number in (10, 11):
        (undisturbed,) = suggest(inside.stored(run).snapshot().spec, tried[:number], 1)
        assert tried[number].drawn == pytest.approx(undisturbed)
    assert [len(t.attempts) for t in run.trials] == [1] * 12


def test_a_pool_on_slurm_searches_past_failures(slurm):
    def train(trial, x):
        if trial.number == 1:
            raise ValueError("diverged")
        return {"loss": math.nan if trial.number == 2 else (x - 0.3) ** 2}

    run = expman.run(train, X, cluster="slurm", pool=2, max_trials=14, where="x < 0.9", **BAYES)
    table = run.wait().table()
    assert table["status"].value_counts().to_dict() == {"complete": 13, "error": 1}
    assert (run.status, table["x"].nunique(), table["x"].max() < 0.9) == ("complete", 14, True)
    # How near it comes depends on the order in which the workers finish.
    assert run.best.number == table["loss"].idxmin()
    unguided = suggest(replace(inside.stored(run).snapshot().spec, strategy="random"), [], 14)
    assert table["x"][13] not in [drawn["x"] for drawn in unguided]


def test_a_random_search_is_extended_until_nothing_is_left(train, capsys):
    run = expman.run(train, {"x": expman.randint(1, 4)}, where="x != 2", max_trials=2)
    with pytest.raises(expman.ExpmanError, match="has 2. Give a higher number"):
        run.resume(max_trials=1)
    assert sorted(run.resume(max_trials=9).table()["x"]) == [1, 3, 4]
    run.resume(max_trials=10)
    assert "has tried every combination" in capsys.readouterr().out
    expman.run(train, {"x": [1, 2]}, strategy="random", max_trials=5, dry_run=True)
    assert "2 trials (all combinations), sampled at random" in capsys.readouterr().out


def test_trials_and_the_whole_of_a_search_can_be_steered(train):
    run = expman.run(train, X | {"hold_from": 0}, cluster="local", pool=2, max_trials=6, **BAYES)
    until_status(run, "running", "running")
    drawn = run.trials[0].params
    run.trials[0].cancel()
    until_status(run, "canceled", "running", "running")
    run.trials[0].restart()
    until(lambda: run.refresh().trials[1].metrics)
    run.trials[1].stop()
    until_status(run, "running", "stopped", "running")
    run.cancel()
    assert (run.wait().status, len(run.trials)) == ("canceled", 3)
    run.resume()
    until_status(run, "running", "stopped", "running")
    run.stop()
    assert (run.wait().status, len(run.trials)) == ("stopped", 3)
    open_gate()
    assert (run.resume().wait().status, len(run.trials)) == ("complete", 6)
    assert run.trials[0].params == drawn


@pytest.mark.parametrize("values", [expman.uniform(0, 1), [1, 2, 3]])
def test_max_time_lets_the_running_trial_finish_and_begins_no_other(train, values, capsys):
    run = expman.run(train, {"x": values, "hold_from": 0}, cluster="local", max_time="1s")
    until(lambda: inside.state(run.refresh()).search_end)
    open_gate()
    assert (run.wait().status, "max_time of 1s" in run.reason) == ("complete", True)
    assert [len(t.attempts) for t in run.trials if t.status != "canceled"] == [1]
    run.resume()
    assert "resume it with a longer max_time" in capsys.readouterr().out
    more = {} if isinstance(values, list) else {"max_trials": 3}
    assert [t.status for t in run.resume(max_time="1h", **more).wait().trials] == ["complete"] * 3


def test_a_script_takes_distributions_from_the_shell():
    Path("fit.py").write_text("""
import argparse, jupyter_expman as expman
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--batch-size", type=int)
args = parser.parse_args()
expman.current_trial().log(loss=args.lr * args.batch_size)
""")
    line = "run fit.py lr=loguniform:1e-4:1e-1 batch-size=randint(1,9) --max-trials 3 --where batch-size>4"
    subprocess.run([Path(sys.executable).with_name("expman"), *line.split()], check=True)
    table = expman.get("fit").table()
    assert (len(table), table["batch-size"].min() > 4) == (3, True)
    assert table["loss"].tolist() == (table["lr"] * table["batch-size"]).tolist()


@pytest.mark.parametrize(
    ("params", "options", "words"),
    [
        (X, {}, "needs a limit. Give max_trials or max_time"),
        (X, {"strategy": "bayes", "max_trials": 2}, "Bayesian search needs an objective"),
        ({"x": 1}, {"prune": "median"}, "Pruning needs an objective"),
        ({"x": [1, 2]}, {"where": "x > 2"}, "No combination passes"),
        ({"x": [1, 2]}, {"max_trials": 1}, "--strategy random"),
    ],
)
def test_a_search_that_cannot_work_is_refused_at_submission(train, params, options, words):
    with pytest.raises(expman.ExpmanError, match=words):
        expman.run(train, params, **options)
    assert expman.runs() == []


def test_an_objective_that_never_comes_is_named_at_once_and_ends_a_bayesian_search(train):
    params, options = X | {"hold_from": 1}, {"strategy": "bayes", "minimize": "los"}
    run = expman.run(train, params, cluster="local", max_trials=50, **options)
    (warning,) = until(lambda: inside.state(run.refresh()).warnings)
    assert "objective 'los'. Did you mean 'loss'?" in warning
    open_gate()
    assert (run.wait().status, len(run.trials)) == ("error", 3)
    assert "3 trials finished and none logged or returned its objective 'los'" in run.reason


def test_a_driver_with_no_optuna_says_what_to_install(train, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    (packages,) = (tmp_path / "bare").glob("lib/*/site-packages")
    for name in ("cloudpickle", "psutil"):
        (packages / name).symlink_to(Path(__import__(name).__file__).parent)
    Path("expman.toml").write_text(
        f'[clusters.bare]\nscheduler = "local"\npython = "{tmp_path}/bare/bin/python"'
    )
    run = expman.run(train, X, cluster="bare", max_trials=2, **BAYES).wait()
    assert (run.status, len(run.trials)) == ("error", 0)
    assert "bare/bin/python -m pip install optuna" in run.reason
