import math
import runpy
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.model.spec import Objective
from jupyter_expman.search.pruning import next_rung, why_pruned

from ..support import inside


def test_halving_judges_at_ever_longer_intervals():
    assert [next_rung("halving", points) for points in (0, 3, 8, 9, 27)] == [3, 9, 9, 27, 81]
    assert [next_rung("auto", points) for points in (0, 1, 2, 3, 4, 6, 11, 12)] == [
        1,
        2,
        3,
        4,
        6,
        8,
        12,
        16,
    ]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("pruner", "score", "others", "longest", "is_pruned"),
    [
        ("halving", 1, [], 30, False),
        ("halving", 1, [1, 1, 1], 30, False),
        ("halving", 4.5, [1, 2, 3, 4, 5], 30, False),
        ("halving", 3.5, [1, 2, 3, 4, 5], 30, True),
        ("halving", 1, [math.nan] * 5, 30, False),
        ("halving", -math.inf, [1], 30, True),
        ("halving", 0, [1, 2, 3], 1000, False),  # it has hardly begun
        ("halving", 0, [1, 2, 3], 20, False),  # it is nearly done
        ("median", 0, [1, 2, 3], 30, False),
        ("median", 2, [1, 2, 3, 4], 30, True),
        ("median", 3, [1, 2, 3, 4, math.nan], 30, False),
    ],
)
def test_a_trial_is_judged_against_the_others(sign, pruner, score, others, longest, is_pruned):
    objective = Objective("m", maximize=sign > 0)
    said = why_pruned(pruner, objective, 18, sign * score, [sign * o for o in others], longest)
    assert bool(said) == is_pruned


@pytest.fixture
def only_logs():
    """In a file of its own, as code that so much as names should_stop is given time to read it."""
    Path("only_logs.py").write_text("""
import contextlib
def train(trial, skill):
    for epoch in range(10):
        with contextlib.suppress(Exception):
            trial.log(accuracy=skill * (epoch + 1), loss=trial.number)
    return {"model": [skill]}
""")
    return runpy.run_path("only_logs.py")["train"]


def test_a_function_that_only_logs_is_ended_inside_log(cluster, only_logs):
    params = {"skill": [2, 1, 3, math.nan]}
    run = expman.run(
        only_logs, params, cluster=cluster, prune="halving", maximize="accuracy"
    ).wait()
    assert [t.status for t in run.trials] == ["complete", "stopped", "complete", "stopped"]
    pruned = run.trials[1]
    assert "Pruned after 3 points of accuracy, as 3 was not in the best third" in pruned.reason
    assert (pruned.history()["accuracy"].tolist(), pruned.error) == ([1, 2, 3], None)
    assert pruned.output() is None
    assert "NaN" in run.trials[3].reason
    assert (run.status, run.best.output()) == ("complete", {"model": [3]})


def test_a_function_that_reads_should_stop_returns_by_itself(cluster):
    def train(trial, level):
        for epoch in range(10):
            trial.log(loss=level / (epoch + 1))
            if trial.should_stop:
                break
        return {"why": trial.stop_reason, "model": [epoch]}

    params = {"level": [4, 3, 2, 1, 9]}
    run = expman.run(train, params, cluster=cluster, prune="median", minimize="loss").wait()
    assert [t.status for t in run.trials] == [*["complete"] * 4, "stopped"]
    assert "worse than the median" in run.trials[4].reason
    assert run.trials[4].output() == {"why": "pruned", "model": [2]}
    assert len(run.trials[4].history()) == 3


def test_a_resumed_search_prunes_by_the_trials_before_it(only_logs):
    options = {"strategy": "bayes", "prune": "halving", "minimize": "loss"}
    run = expman.run(only_logs, {"skill": expman.uniform(0, 1)}, max_trials=1, **options)
    run.resume(max_trials=4, pool=2)
    assert [len(t.history()) for t in run.trials] == [10, 3, 3, 3]


def test_an_objective_that_is_only_returned_gets_a_warning():
    run = expman.run(lambda x: {"loss": x}, {"x": [1, 2]}, prune="halving", minimize="loss")
    (warning,) = inside.state(run).warnings
    assert "Nothing can be pruned" in warning


def test_a_trial_that_swallows_its_pruning_is_stopped_and_short_trials_spare_no_other():
    def train(trial, row):
        accuracy, epochs = row
        try:
            for _ in range(epochs):
                trial.log(accuracy=accuracy)
        except BaseException:
            pass
        return {"epochs": epochs}

    rows = [(0.8, 20), (0.9, 3), (0.95, 9), (0.01, 20)]
    run = expman.run(train, {"row": rows}, prune="halving", maximize="accuracy")
    assert [trial.status for trial in run.trials] == ["complete"] * 3 + ["stopped"]
    assert run.trials[3].reason.startswith("Pruned after 3 points")


def test_trials_that_log_at_different_intervals_are_compared_at_the_same_step():
    def train(trial, row):
        level, every = row
        for step in range(every, 301, every):
            trial.log(loss=level / step, step=step)

    rows = [(3, 10), (2.5, 10), (2, 2), (50, 2)]
    run = expman.run(train, {"row": rows}, prune="halving", minimize="loss")
    assert [trial.status for trial in run.trials] == ["complete"] * 3 + ["stopped"]


def test_a_trial_with_fewer_steps_to_an_epoch_is_not_held_against_later_epochs():
    def train(trial, row):
        level, steps = row
        for epoch in range(1, 31):
            trial.log(loss=level / epoch, step=epoch * steps)

    run = expman.run(train, {"row": [(2, 10), (1, 80)]}, prune="halving", minimize="loss")
    assert [trial.status for trial in run.trials] == ["complete"] * 2
