import math
import subprocess
import sys

import numpy as np
import pytest

import jupyter_expman as expman

from ..support import inside
from ..support.waiting import gate, open_gate, until, until_status


@pytest.fixture
def train():
    def train(trial, lr, hidden=1):
        for epoch in range(3):
            trial.log(loss=lr * (3 - epoch))
        trial.info(size=hidden * 10)
        return {"accuracy": lr * hidden, "weights": [lr, hidden]}

    return train


@pytest.mark.parametrize(
    "mode", ["sequential", "simultaneous", "batch-sequential", "batch-simultaneous"]
)
def test_every_mode_gives_the_same_results_on_every_cluster(train, cluster, mode, capsys):
    pool = 2 if mode.endswith("simultaneous") else None
    run = expman.run(
        train,
        {"lr": [1, 2], "hidden": [3, 4]},
        mode=mode,
        cluster=cluster,
        pool=pool,
        maximize="accuracy",
    )
    assert "train/1: 4 trials, over 2 values of lr × 2 values of hidden" in capsys.readouterr().out
    if mode.startswith("batch"):
        assert (run.status, run.refreshed_at) == ("queued", None)
        run.wait()
    assert inside.job_folder(run).path.exists() == mode.startswith("batch")
    assert run.status == "complete"
    assert run.table().to_dict("list") == {
        "status": ["complete"] * 4,
        "lr": [1, 1, 2, 2],
        "hidden": [3, 4, 3, 4],
        "loss": [1, 1, 2, 2],
        "accuracy": [3, 4, 6, 8],
        "size": [30, 40, 30, 40],
    }
    assert run.best.params == {"lr": 2, "hidden": 4}
    assert run.best.output() == {"accuracy": 8, "weights": [2, 4]}
    curves = run.curves("loss")
    assert list(curves) == ["trial", "metric", "step", "time", "value"]
    assert curves[curves.trial == 3][["step", "value"]].to_numpy().tolist() == [
        [0, 6],
        [1, 4],
        [2, 2],
    ]


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({}, "sequential"),
        ({"pool": 1}, "simultaneous"),
        ({"cluster": "local"}, "batch-simultaneous"),
        ({"mode": "sequential", "pool": 0}, "sequential"),
    ],
)
def test_the_default_mode_follows_cluster_and_pool(options, mode):
    assert inside.state(expman.run(lambda: 1, **options)).launch.mode == mode


def test_a_batch_run_changes_only_on_refresh(cluster):
    def train(trial, x):
        trial.log(loss=0.5)
        print("so far")
        gate()

    run = expman.run(train, {"x": [1, 2, 3]}, cluster=cluster, pool=2)
    until_status(run, "running", "running", "queued")
    until(lambda: run.refresh().trials[1].logs() == "so far\n")
    assert run.trials[1].metrics == {"loss": 0.5}
    seen_at = run.refreshed_at
    open_gate()
    until(lambda: inside.has_ended_unseen(run))
    assert (expman.get("train").status, run.refreshed_at) == ("running", seen_at)
    assert run.refresh().status == "complete"
    assert run.refreshed_at > seen_at


def test_several_runs_go_on_at_once(cluster):
    def train(name):
        gate(name)
        return len(name)

    first, second = (expman.run(train, {"name": name}, cluster=cluster) for name in ("a", "bb"))
    until_status(first, "running")
    open_gate("bb")
    assert second.wait().trials[0].output() == 2
    assert first.refresh().status == "running"
    open_gate("a")
    assert first.wait().table()["result"].tolist() == [1]
    assert expman.runs() == expman.runs("train") == [first, second]
    assert expman.get("train") == second


def test_waiting_with_a_timeout_raises_and_ends_nothing():
    run = expman.run(lambda: gate(), cluster="local")
    with pytest.raises(TimeoutError, match="the run continues"):
        run.wait(timeout=0.2)
    open_gate()
    assert run.wait().status == "complete"


def test_clashing_columns_get_a_prefix_and_a_returned_scalar_wins():
    def train(trial, lr, status):
        trial.log(lr=0.5, loss=9)
        trial.info(loss="text")
        return {"loss": np.float32(2), "note": "fine"}

    row = expman.run(train, {"lr": 1, "status": "x"}).table().loc[0].to_dict()
    assert row == {
        "status": "complete",
        "lr": 1,
        "param:status": "x",
        "metric:lr": 0.5,
        "loss": 2,
        "note": "fine",
        "info:loss": "text",
    }


@pytest.mark.parametrize(
    ("objective", "best"),
    [
        ({"maximize": "v"}, 1),
        ({"maximize": "v:max"}, 0),
        ({"minimize": "v"}, 0),
        ({"minimize": "v:min"}, 2),
    ],
)
def test_best_follows_the_objective_and_is_never_nan_or_failed(objective, best):
    curves = [(9, 1), (2, 3), (-5, math.nan), (100, -100)]

    def train(trial, n):
        for value in curves[n]:
            trial.log(v=value)
        assert n != 3

    assert expman.run(train, {"n": range(4)}, **objective).best.number == best


def test_best_says_what_is_missing(train, capsys):
    with pytest.raises(expman.ExpmanError, match="no objective.*expman rank train/1"):
        _ = expman.run(train, {"lr": 1}).best
    run = expman.run(train, {"lr": 1}, maximize="acuracy")
    assert "Did you mean 'accuracy'?" in capsys.readouterr().out
    with pytest.raises(expman.ExpmanError, match="Did you mean 'accuracy'"):
        _ = run.best


def test_nan_and_the_infinities_survive_everywhere():
    def train(trial, x):
        trial.log(v=x)
        return {"r": x}

    run = expman.run(train, {"x": [math.nan, math.inf, -math.inf]})
    for values in (
        run.table()["x"],
        run.table()["v"],
        run.curves()["value"],
        [t.output()["r"] for t in run.trials],
    ):
        assert [str(value) for value in values] == ["nan", "inf", "-inf"]


def test_a_plot_has_a_line_per_trial_and_metric_and_keeps_text_as_text():
    def train(trial, tag):
        trial.log({"<b>a</b>": 1, "b": 2})
        trial.log({"<b>a</b>": 3})

    run = expman.run(train, {"tag": ["<i>", "$x$"]})
    figure = run.plot()
    assert [(line.name, list(line.y)) for line in figure.data[:2]] == [
        ("0: tag=&lt;i&gt;", [1, 3]),
        ("1: tag=&#36;x&#36;", [1, 3]),
    ]
    assert [title.text for title in figure.layout.annotations] == ["&lt;b&gt;a&lt;/b&gt;", "b"]
    assert len(run.plot("b").data) == 2
    with pytest.raises(expman.ExpmanError, match="no curve 'c'"):
        run.plot("c")


def test_awkward_paths_and_names_stay_text(cluster, project, monkeypatch, train):
    folder = project / 'Léa\'s "50%j" $HOME; `x`'
    folder.mkdir()
    monkeypatch.chdir(folder)
    run = expman.run(train, {"lr": 1}, cluster=cluster, experiment="it's $(é) 100%").wait()
    assert (run.id, run.status) == ("it's $(é) 100%/1", "complete")
    assert run.trials[0].output()["weights"] == [1, 1]


def test_the_project_is_the_nearest_folder_with_a_config_and_git_ignores_its_runs(
    project, monkeypatch, train
):
    (project / "expman.toml").touch()
    (project / "deep").mkdir()
    monkeypatch.chdir(project / "deep")
    expman.run(train, {"lr": 1})
    assert (project / "expman_runs" / "train" / "1").is_dir()
    subprocess.run(["git", "init", "-q", project], check=True)
    assert (
        subprocess.check_output(["git", "status", "--short"], cwd=project, text=True)
        == "?? expman.toml\n"
    )


def test_importing_the_package_imports_nothing_else():
    code = "import sys; a = set(sys.modules); import jupyter_expman; print(*sorted(set(sys.modules) - a))"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names} == {
        "jupyter_expman"
    }
