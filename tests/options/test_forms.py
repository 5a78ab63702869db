"""Each option is taken in each of its forms, and None is the same as leaving it out."""

from pathlib import Path

import jupyter_expman as expman

OPTIONS = {
    "cores": [2],
    "memory": ["1GB"],
    "gpus": [0],
    "walltime": ["4h", "04:00:00"],
    "queue": ["other"],
    "account": ["physics", 1234],
    "env": [{"SITE": "north", "LEVEL": 3}],
    "mode": ["sequential", "simultaneous", "batch-sequential", "batch-simultaneous"],
    "cluster": ["local"],
    "pool": [0, 2],
    "retries": [2],
    "trial_timeout": ["90m", 30, 0.5],
    "max_trials": [40],
    "max_time": ["12h", 3600],
    "max_core_hours": [200, 0.5, "200"],
    "include": ["data.txt", Path("data.txt"), ["*.txt"], (Path("data.txt"),)],
    "dry_run": [True],
    "again": [True],
    "debug": [True],
    "setup": [dict],
    "strategy": ["grid", "random", "bayes"],
    "where": ["x > 1"],
    "prune": ["auto", "median", "halving"],
    "experiment": ["other"],
    "output_path": ["results", Path("results")],
    "note": ["a remark"],
    "maximize": ["accuracy", "accuracy:max"],
    "minimize": ["loss", "loss:min"],
    "seed": [0, 2**40],
}
NEEDS = {
    ("pool", 0): {"mode": "sequential"},
    ("max_trials", 40): {"strategy": "random"},
    ("strategy", "random"): {"max_trials": 2},
    ("strategy", "bayes"): {"max_trials": 2, "minimize": "loss"},
    ("prune", "auto"): {"minimize": "loss"},
    ("prune", "median"): {"minimize": "loss"},
    ("prune", "halving"): {"minimize": "loss"},
}


def test_run_takes_each_option_in_each_form(capsys):
    Path("data.txt").touch()
    for name, values in OPTIONS.items():
        for value in values:
            needed = next((more for key, more in NEEDS.items() if key == (name, value)), {})
            expman.run(lambda x: x, {"x": [1, 2]}, **{name: value, **needed, "dry_run": True})
            assert "dry run" in capsys.readouterr().out


def test_none_means_the_same_as_no_option():
    def fails_once(trial, x):
        assert x == 1

    runs = [
        expman.run(fails_once, {"x": [1, 2]}, **given) for given in ({}, dict.fromkeys(OPTIONS))
    ]
    assert [run.id for run in runs] == ["fails_once/1", "fails_once/2"]
    for run in runs:
        ends = [[attempt.status for attempt in trial.attempts] for trial in run.trials]
        assert ends == [["complete"], ["error"]]


def test_a_pool_alone_waits_and_gives_each_worker_its_own_trial():
    run = expman.run(lambda trial, x: trial.world_size, {"x": [1, 2]}, pool=2)
    assert (run.status, [trial.output() for trial in run.trials]) == ("complete", [1, 1])
