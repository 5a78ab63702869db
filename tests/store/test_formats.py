"""A store of each released format must open whole, for ever. Never edit tests/data/format-*."""

import shutil
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.trial import checkpoints

from ..support import inside
from ..support.commands import shell


@pytest.fixture(autouse=True)
def _format_1(project):
    shutil.copytree(Path(__file__).parents[1] / "data" / "format-1", project / "expman_runs")


def test_a_cleaned_up_run_opens_whole():
    run = expman.get("train/1")
    table = run.table()
    assert table["status"].tolist() == ["complete", "complete", "complete", "error", "discarded"]
    assert table["version"].tolist()[:4] == [1, 1, 2, 2]
    assert str(table["score"].tolist()[:3]) == "[nan, 1.0, 2.0]"
    assert (run.best.number, run.best.params, run.best.output()) == (
        2,
        {"n": 2, "pair": (1, 2)},
        {"score": 2},
    )
    assert run.curves().groupby("trial")["value"].apply(list).tolist() == [
        [0, 1, 2, 3],
        [1, 2, 3, 4],
        [2, 3, 4, 5],
        [3, 4, 5],
    ]
    square, tensor = run.trials[1].output()["model"]
    assert (square.area(), tensor.tolist(), "shapes" in sys.modules) == (9, [0, 1], False)
    assert (run.trials[1].logs(), run.trials[1].files()[0].read_text()) == ("trial 1\n", "kept")
    assert "assert n != 3" in run.trials[3].error
    assert run.source.startswith("def corrected")


def test_a_notebooks_class_loads_under_the_python_that_made_it_and_is_refused_under_another():
    trial = expman.get("train/1").trials[0]
    if sys.version_info[:2] == (3, 11):
        assert trial.output()["model"].says() == "from the notebook"
    else:
        with pytest.raises(expman.ExpmanError, match="Load it in a Python 3.11 kernel"):
            trial.output()


def test_a_run_resumes_from_its_stored_checkpoint():
    def finished(trial, n, pair):
        done = trial.restore()
        trial.log(loss=n + done)
        return {"done": done, "second": pair[1]}

    run = expman.get("train/1").resume(finished)
    assert run.trials[3].output() == {"done": 3, "second": 2}
    assert run.curves().query("trial == 3")["value"].tolist() == [3, 4, 5, 6]


def test_a_job_folder_is_refreshed_downloaded_and_cleaned_up():
    assert [run.id for run in expman.runs("plain")] == ["plain/2"]
    run = expman.get("plain").refresh()
    assert (run.status, run.curves()["value"].tolist()) == ("complete", [1, 2])
    run.download()
    run.cleanup()
    assert [trial.output() for trial in run.trials] == [[1], [2]]


def test_a_pruned_search_and_a_table_open_whole():
    search, rows = expman.get("searched"), expman.get("rows")
    table = search.table()
    assert table["status"].tolist() == ["complete", "stopped", "stopped", "complete"]
    assert (table["x"][0], "".join(table["kind"])) == (0.26906007804419774, "babb")
    assert search.trials[1].reason.startswith("Pruned after 3 points of loss")
    assert search.curves().groupby("trial").size().tolist() == [6, 3, 3, 6]
    assert [(trial.params, trial.output()) for trial in rows.trials] == [
        ({"a": 1, "b": 2}, 102),
        ({"a": 3}, 115),
    ]


def test_a_checkpoint_of_a_later_format_is_refused_by_name(project):
    checkpoints.write(project / "checkpoint.pkl", {"format": 2, "state": 1})
    with pytest.raises(expman.ExpmanError, match="is in storage format 2"):
        checkpoints.read(project / "checkpoint.pkl")


def test_a_store_of_format_2_opens_whole(project):
    """Its pool was scaled, its driver was replaced, and trial 1 moved its files after a lost attempt."""
    shutil.rmtree(project / "expman_runs")
    shutil.copytree(Path(__file__).parents[1] / "data" / "format-2", project / "expman_runs")
    run = expman.get("train/1").refresh()
    assert run.table()["status"].tolist() == ["complete", "complete", "complete", "error"]
    assert [len(trial.attempts) for trial in run.trials] == [1, 2, 1, 2]
    assert run.curves().query("trial == 1")["value"].tolist() == [1, 2]
    assert [trial.files()[0].read_text() for trial in run.trials[:3]] == [
        "first",
        "second",
        "first",
    ]
    assert (inside.state(run).pool, inside.state(run).per_job[""]) == (3, 2)
    assert run.usage()["core_hours"] > 0
    assert ("cores" in run.usage().options, len(run.trials[0].usage())) == (False, 0)


@pytest.mark.parametrize("name", ["fit/1", "fit/2"])
def test_a_store_and_an_archive_of_format_3_open_whole(project, name):
    """Its trials wrote one path, trial 1 was restarted, and trial 2 was added on changed data."""
    shutil.rmtree(project / "expman_runs")
    data = Path(__file__).parents[1] / "data" / "format-3"
    shutil.copytree(data / "store", project / "expman_runs")
    shell(f"import {data / 'fit-1.zip'}")
    run = expman.get(name)
    table = run.table()[["k", "width", "score", "version"]]
    assert table.values.tolist() == [[1, 8, 8, 1], [2, 8, 16, 1], [1, 4, 40, 2]]
    assert [trial.files()[0].read_text() for trial in run.trials] == ["1", "2", "1"]
    assert "data.txt has changed" in run.trials[2].warnings[0]


@pytest.fixture
def later_records(project):
    shutil.rmtree(project / "expman_runs")
    data = Path(__file__).parents[1] / "data" / "format-2-after-a-sweep"
    shutil.copytree(data / "store", project / "expman_runs")
    return data


@pytest.mark.parametrize("name", ["train/1", "train/2", "train/3"])
def test_a_run_that_was_extended_evaluated_and_ranked_opens_whole(later_records, name):
    """The second was imported when the store was made, and the third is imported now."""
    shell(f"import {later_records / 'train-1.zip'}")
    run = expman.get(name)
    assert run.table()[["lr", "width", "loss", "test"]].values.tolist() == [
        [1, 8, 8, 10],
        [2, 8, 16, 20],
        [1, 4, 4, 10],
    ]
    assert (sorted(run.pareto().index), run.note) == ([1, 2], "for the paper")
    assert [trial.model() for trial in run.trials] == [[1], [2], [1]]


def test_an_optuna_objective_a_command_and_a_tracked_run_open_whole(later_records):
    assert [t.params for t in expman.get("objective").trials] == [{"n": 3, "x": 0.5}] * 2
    assert expman.get("echo").table()["energy"].tolist() == [1, 2]
    (tracked,) = expman.get("baseline").refresh().trials
    assert (tracked.status, tracked.params, tracked.metrics) == (
        "complete",
        {"lr": 0.1},
        {"loss": 0.5},
    )
