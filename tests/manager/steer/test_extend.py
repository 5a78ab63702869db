import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jupyter_expman as expman
from jupyter_expman.manager.launch.run_again import run_again
from jupyter_expman.store.project import Project
from jupyter_expman.views.protocol import routes

from ...support import inside
from ...support.commands import shell, write
from ...support.waiting import gate, open_gate, until_status


@pytest.fixture
def train():
    def train(trial, lr, hidden=8, epochs=2, act=None):
        with Path("calls").open("a") as calls:
            calls.write(f"{trial.number}\n")
        luck = 50 * (trial.params.get("seed") == 0 and lr == 3)
        return {
            "score": luck - lr * hidden,
            "epochs_run": epochs,
            "drawn": trial.seed,
            "by": act() if act else 0,
        }

    return train


def calls():
    return sorted(map(int, Path("calls").read_text().split()))


def test_only_new_combinations_run_and_the_earlier_trials_stay_as_they_were(train, cluster, capsys):
    run = expman.run(
        train, {"lr": [0.01, 1], "hidden": [8, 16]}, cluster=cluster, where="lr * hidden < 40"
    ).wait()
    before = run.table()
    run.extend({"lr": np.array([0.1 * 0.1, 2, 3])}).wait()
    assert (
        "by 3 trials: 4 to 6. It had 2 of them already. `where` leaves out 1."
        in capsys.readouterr().out
    )
    table = run.table()
    assert table.loc[4:, ["lr", "hidden", "score"]].to_numpy().tolist() == [
        [2, 8, -16],
        [2, 16, -32],
        [3, 8, -24],
    ]
    assert table[:4].astype(object).equals(before.astype(object))
    assert (calls(), run.status) == (list(range(7)), "complete")


def test_defaults_rows_and_objects_can_be_added_and_run_all_adds_nothing(train):
    def run_all():
        run.extend({"epochs": [2, 5]})
        run.extend([{"lr": 7, "epochs": 1, "act": lambda: 4}])
        run.extend({"lr": [9]}, top=1)

    run = expman.run(train, {"lr": [1, 2]}, maximize="score")
    run_all()
    table = run.table()
    assert table["epochs"].tolist() == table["epochs_run"].tolist() == [2, 2, 5, 5, 1, 2]
    assert (table["lr"].tolist(), table["by"].tolist()) == ([1, 2, 1, 2, 7, 9], [0, 0, 0, 0, 4, 0])
    run_all()
    assert (calls(), inside.state(run).cleaned) == (list(range(6)), True)


def test_top_goes_by_the_mean_over_seeds(train):
    run = expman.run(train, {"lr": [1, 2, 3], "hidden": 30, "seed": [0, 1, 2]}, maximize="score")
    shell("extend train/1 seed=0..4 --top 2")
    assert run.table().loc[9:, ["lr", "seed", "drawn"]].to_numpy().tolist() == [
        [1, 3, 3],
        [2, 3, 3],
        [1, 4, 4],
        [2, 4, 4],
    ]
    assert run.summary()["score"]["count"].tolist() == [5, 5, 3]


@pytest.mark.parametrize("is_live", [True, False])
def test_two_kernels_that_extend_at_once_add_each_trial_once(is_live):
    def train(x):
        gate()
        return x

    if not is_live:
        open_gate()
    run = expman.run(train, {"x": [0]}, cluster="local")
    until_status(run, "running" if is_live else "complete")
    expman_command = Path(sys.executable).with_name("expman")
    both = [
        subprocess.Popen([expman_command, "extend", "train/1", f"x={values}"])
        for values in ("1,2", "2,3")
    ]
    assert [process.wait() for process in both] == [0, 0]
    open_gate()
    assert sorted(run.wait().table()["result"]) == [0, 1, 2, 3]
    assert inside.state(run).launch.chapter == 1 or not is_live


def test_a_run_that_still_waits_in_the_queue_takes_them_once_it_starts(slurm, capsys):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    run = expman.run(lambda x: x, {"x": [1]}, cluster="slurm", queue="other")
    run.extend({"x": [2]}).extend({"x": [2]}).rank(maximize="result")
    assert "will join" in capsys.readouterr().out
    slurm.run("scontrol", "update", "PartitionName=other", "State=UP")
    assert (run.wait().table()["result"].tolist(), run.best.number) == ([1, 2], 1)


def test_a_search_gets_those_points_and_keeps_its_budget(train):
    space = {"lr": expman.uniform(0, 1), "hidden": [8, 16]}
    run = expman.run(train, space, strategy="bayes", max_trials=10, maximize="score")
    with pytest.raises(expman.ExpmanError, match="a new trial needs hidden too"):
        run.extend({"lr": [5]})
    run.extend({"lr": [5.0], "hidden": [8, 99]}).resume(max_trials=11)
    assert [t.params for t in run.trials[10:12]] == [
        {"lr": 5, "hidden": 8},
        {"lr": 5, "hidden": 99},
    ]
    assert ([t.status for t in run.trials], run.trials[12].params["lr"] <= 1) == (
        ["complete"] * 13,
        True,
    )


def test_what_cannot_be_added_is_refused_by_name_and_changes_nothing(train):
    run = expman.run(train, {"lr": [1, 2]})
    for params, options, words in [
        ({"rl": [1]}, {}, "no parameter 'rl'"),
        ({"hidden": range(60_000)}, {}, "would have 120,000 trials"),
        ({"lr": expman.uniform(0, 1)}, {}, "Give the values to add"),
        ({"lr": []}, {}, "lr has no values"),
        ({"seed": [(1, 2)]}, {}, "one seed"),
        ({"seed": [1]}, {"top": 1}, "needs one objective"),
        ({"seed": [1]}, {"top": 0}, "top=0 is wrong"),
        ({"lr": [3]}, {"colour": 1}, "no option 'colour'"),
    ]:
        with pytest.raises(expman.ExpmanError, match=words):
            run.extend(params, **options)
    assert (len(run.trials), inside.stored(run).chapters()) == (2, [1, 2])


def test_a_script_is_extended_only_by_values_that_it_would_get():
    write(
        {
            "fit.py": "import argparse\np = argparse.ArgumentParser()\np.add_argument('--n', type=int, default=1)\nprint(p.parse_args().n)"
        }
    )
    run = shell("run fit.py")
    with pytest.raises(expman.ExpmanError, match="invalid int value"):
        shell("extend fit n=0.5")
    shell("extend fit n=1,2")
    assert [trial.logs() for trial in run.trials] == ["1\n", "2\n"]


def test_a_run_that_only_widens_another_says_what_extend_would_save(train, capsys):
    expman.run(train, {"lr": [1, 2]})
    expman.run(train, {"lr": [1, 2, 3], "hidden": 8}, dry_run=True)
    said = capsys.readouterr().out
    assert "2 of these 3 trials are in train/1 already" in said
    assert "would run only the 1 new trial." in said
    expman.run(train, {"lr": [1, 3, 4]}, dry_run=True)
    expman.run(lambda lr: 0, {"lr": [1, 2, 3]}, experiment="train", dry_run=True)
    assert "already" not in capsys.readouterr().out


def test_a_run_of_format_1_is_extended_evaluated_and_ranked(project):
    shutil.copytree(Path(__file__).parents[2] / "data" / "format-1", project / "expman_runs")
    run = expman.get("rows")
    run.evaluate(lambda t: {"twice": 2 * t.output()}).rank(minimize="twice")
    assert (run.table()["twice"].tolist(), run.best.number) == ([204, 230], 0)
    if sys.version_info[:2] == (3, 11):  # which its function was frozen by
        assert run.extend([{"a": 5, "b": 1}]).wait().trials[2].status == "complete"


def test_an_extension_that_no_job_read_is_named_and_can_be_made_again(slurm, capsys):
    slurm.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    run = expman.run(lambda x: x, {"x": [1]}, cluster="slurm", queue="other").extend({"x": [2]})
    run.cancel()
    shell(f"show {run.id}")
    assert "ended before an extension was read" in capsys.readouterr().out
    run.extend({"x": [2]}, cluster="local", mode="simultaneous")
    assert ("before an extension" in capsys.readouterr().out, run.trials[1].output()) == (False, 2)


def test_objects_that_look_alike_are_told_apart():
    run = expman.run(lambda w: float(w.sum()), {"w": np.zeros((2, 2))})
    run.extend({"w": [np.ones((2, 2)), np.zeros((2, 2))]}).extend({"w": [np.ones((2, 2))]})
    assert run.table()[["w", "result"]].to_numpy().tolist() == [
        ["ndarray 2×2", 0],
        ["ndarray 2×2 #2", 4],
    ]


def test_run_again_has_the_objects_that_were_added():
    run = expman.run(lambda w: float(w.sum()), {"w": np.zeros((2, 2))})
    stored = inside.stored(run.extend({"w": [np.ones((3, 3))]}))
    form = {
        name: text
        for name, text, _ in routes.answer(Project.find(), "form", {"run": run.id})["params"]
    }
    again = run_again(Project.find(), stored, form, {"cluster": "local"})
    assert expman.get(again.id).wait().table()["result"].tolist() == [0, 9]


def test_the_default_seed_is_one_of_the_seeds():
    def fit(lr, seed=0):
        return {"acc": [0.9, 0.3, 0.3][seed]}

    run = expman.run(fit, {"lr": [1]}).extend({"seed": range(3)})
    assert run.table()[["seed", "acc"]].to_numpy().tolist() == [[0, 0.9], [1, 0.3], [2, 0.3]]


def test_a_discarded_setting_runs_again_when_it_is_asked_for():
    run = expman.run(lambda x: x, {"x": [1]})
    for number in range(2):
        run.trials[number].discard()
        run.extend({"x": [1]})
    run.extend({"x": [1]})
    assert [trial.status for trial in run.trials] == ["discarded", "discarded", "complete"]


def test_top_follows_a_new_objective():
    run = expman.run(lambda x: {"val": x, "test": -x}, {"x": [1, 2]}, maximize="val")
    for _ in range(2):  # as Run All would
        run.rank(maximize="val").extend({"seed": range(2)}, top=1)
        run.rank(maximize="test").extend({"seed": range(2)}, top=1)
        assert run.table()["x"].tolist() == [1, 2, 2, 2, 1, 1]


def best_comes_last(x):
    if x > 1:
        gate()
    return {"acc": x}


def test_top_on_a_live_run_takes_the_best_once_all_have_ended(cluster, capsys):
    run = expman.run(best_comes_last, {"x": [1, 2, 3]}, maximize="acc", cluster=cluster, pool=1)
    until_status(run, "complete", "running", "queued")
    run.extend({"seed": range(2)}, top=1).extend({"seed": range(2)}, top=1)
    assert ("Once all its trials have" in capsys.readouterr().out, len(run.trials)) == (True, 3)
    open_gate()
    assert run.wait().table()["acc"].tolist() == [1, 2, 3, 3, 3]
    assert len(run.extend({"seed": range(2)}, top=1).trials) == 5


def test_a_canceled_run_extends_its_best_when_it_is_resumed(capsys):
    run = expman.run(best_comes_last, {"x": [1, 2]}, maximize="acc", cluster="local", pool=1)
    until_status(run, "complete", "running")
    run.extend({"seed": [7]}, top=1).cancel()
    shell(f"show {run.id}")
    assert "ended before its best settings were extended" in capsys.readouterr().out
    open_gate()
    assert run.resume().wait().table()["acc"].tolist() == [1, 2, 2]
