import os
import zipfile
from pathlib import Path

import pytest

import jupyter_expman as expman

from ...support import inside
from ...support.commands import shell, write
from ...support.waiting import gate, open_gate


@pytest.fixture
def train():
    def train(trial, n):
        class Model:
            def predict(self):
                return 10 * n

        trial.save("n.txt", str(n))
        assert n < 3
        return {"acc": n, "model": Model()}

    return train


def test_scores_become_columns_where_the_outputs_are_and_stay_for_good(train, cluster):
    def scores(t):
        gate()
        return {"test": t.model().predict() + t.params["n"], "read": int(t.files()[0].read_text())}

    run = expman.run(train, {"n": range(4)}, cluster=cluster).wait()
    run.evaluate(scores, cluster=cluster).evaluate(scores, cluster=cluster)
    with pytest.raises(expman.ExpmanError, match="train.evaluate/1 is still evaluating train/1"):
        run.cleanup()
    with pytest.raises(expman.ExpmanError, match="no metric 'test'.*train.evaluate/1 is still"):
        run.rank(maximize="test")
    open_gate()
    assert run.wait().table()[["test", "read"]][:3].to_numpy().tolist() == [
        [0, 0],
        [11, 1],
        [22, 2],
    ]
    assert not list(inside.stored(run).path.glob("trials/*/*.output"))
    (scoring,) = expman.runs("train.evaluate")
    scoring.delete()
    run.cleanup(force=True)
    assert (run.rank(maximize="test").best.number, run.table()["test"][2]) == (2, 22)


def test_a_failure_costs_its_cell_and_only_what_is_missing_or_changed_runs_again(train):
    def make(factor):
        def scores(t):
            with Path("calls").open("a") as calls:
                calls.write(str(t.number))
            assert t.number != 1 or Path("fixed").exists(), "no such test set"
            return {"test": factor * t.output()["acc"]}

        return scores

    run = expman.run(train, {"n": range(3)}).evaluate(make(2))
    assert run.table()["test"].fillna(-1).tolist() == [0, -1, 4]
    assert "no such test set" in run.trials[1].warnings[0]
    Path("fixed").touch()
    run.evaluate(make(2)).evaluate(make(2))
    assert (run.table()["test"].tolist(), run.trials[1].warnings) == ([0, 2, 4], [])
    assert Path("calls").read_text() == "0121"
    run.evaluate(make(3)).evaluate(lambda t: t.number)
    assert run.table()[["test", "evaluated"]].to_numpy().tolist() == [[0, 0], [3, 1], [6, 2]]
    run.trials[2].restart()
    assert "test" not in run.wait().trials[2].metrics


def test_a_name_that_the_table_has_is_refused_and_changes_nothing(train):
    run = expman.run(train, {"n": range(2)})
    write(
        {
            "scoring.py": "def clash(t):\n    open('calls', 'a').write('x')\n    return {'acc': 9, 'new': 1}"
        }
    )
    with pytest.raises(expman.ExpmanError, match="was not evaluated. The table has acc already"):
        shell("evaluate train scoring.py:clash")
    with pytest.raises(expman.ExpmanError, match="a function of one argument"):
        run.evaluate(lambda: 1)
    assert (list(run.table()), expman.runs(), Path("calls").read_text()) == (
        ["status", "n", "acc"],
        [run],
        "x",
    )


def test_it_gets_real_parameters_and_takes_no_other_functions_columns():
    def first(t):
        return {"built": t.params["kind"](4), "n": 1}

    def second(t):
        return {"other": 1, "n": 2}

    run = expman.run(lambda kind: 0, {"kind": [float]}).evaluate(first)
    with pytest.raises(expman.ExpmanError, match="The table has n already"):
        run.evaluate(second)
    run.evaluate(lambda t: {"a": 1, "b": 1}).evaluate(lambda t: {"b": 2})
    assert run.trials[0].metrics == {"result": 0, "built": 4.0, "n": 1, "a": 1, "b": 2}


def test_a_score_gets_the_resources_of_its_trial_unless_others_are_given():
    def threads(t):
        return int(os.environ["OMP_NUM_THREADS"])

    def train(trial, size, wide=False):
        gate(f"gate{trial.number}")

    open_gate("gate0")
    rules = {"size == 'large' and not wide": {"cores": 2}}
    run = expman.run(train, {"size": ["small", "large"]}, cores=1, resources=rules, cluster="local")
    run.evaluate(threads)
    open_gate("gate1")
    assert run.wait().table()["threads"].tolist() == [1, 2]
    run.evaluate(lambda t: {"ended": threads(t)}).evaluate(lambda t: {"few": threads(t)}, cores=1)
    assert run.table()[["ended", "few"]].to_numpy().tolist() == [[1, 1], [2, 1]]


def test_what_each_score_loads_holds_no_other_trial_and_no_archive_holds_a_secret():
    secret = "hf_" + "aB3dE6gH9" * 4
    for count in (1, 12):
        run = expman.run(lambda n, token: n, {"n": range(count), "token": [secret]}, experiment="e")
        assert run.evaluate(lambda t: len(t.params["token"])).table()["evaluated"][0] == len(secret)
    small, large = map(inside.stored, sorted(expman.runs("e.evaluate"), key=lambda one: one.id))
    for name in ("code/1/function.pkl", "run.json"):
        assert (large.path / name).stat().st_size < (small.path / name).stat().st_size + 20
    assert not large.path.stat().st_mode & 0o077
    run.delete()
    shell("export e.evaluate/2 --to scores.zip")
    with zipfile.ZipFile("scores.zip") as archive:
        assert not any(secret.encode() in archive.read(name) for name in archive.namelist())
