"""The runs that a release left open whole, and can be resumed, restarted and run again."""

import json
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support.commands import shell
from ..support.jupyter import Server
from . import readings
from .pickled_names import names_in
from .releases import RELEASES

pytestmark = pytest.mark.usefixtures("old_project")
RELEASES_WITH_ARCHIVES = [folder for folder in RELEASES if folder.name != "release-f1a06b5"]


def column(run, name):
    return run.table()[name].tolist()


def losses(run, number):
    return run.trials[number].history()["loss"].tolist()


def test_they_read_as_the_release_read_them():
    then = json.loads(Path("readings.json").read_text())
    assert then["train/1"]["table"]["code"] == ["release"] * 4
    assert readings.differences(then, readings.read()) == []


@pytest.mark.parametrize("name", ["train", "kept"], ids=["in the job folder", "cleaned up"])
def test_outputs_and_files_open(name):
    assert not list(Path("expman_runs", name).rglob("*.output"))  # "kept" has an output_path
    trial = expman.get(name).trials[2]
    assert (trial.model().predict(2), trial.output()["folder"]) == (18, Path("data"))
    assert [(file.name, file.read_text()) for file in trial.files()] == [("lr.txt", "lr 2")]


def test_they_are_reported_on():
    run = expman.get("train")
    shown = run.report()._repr_mimebundle_()["text/html"]
    wanted = ("the first sweep", "the best so far", "not fixed yet", "def train")
    assert [text for text in wanted if text not in shown] == []
    expman.compare(*expman.runs()).report("all.html")
    page = Path("all.html").read_text()
    assert [run.id for run in expman.runs() if run.id not in page] == []
    assert len(run.plot("loss").data) >= 3


@pytest.mark.parametrize("release", RELEASES_WITH_ARCHIVES, ids=lambda r: r.name, indirect=True)
def test_a_ranked_run_and_its_archive_open_and_keep_their_objective_when_extended(release):
    shell("import ranked.zip")
    for run in map(expman.get, ("ranked/1", "ranked/2")):
        assert (column(run, "result"), run.best.number) == ([6, 7, 8, 9], 0)
        assert run.extend({"a": [0]}).wait(120).best.output() == 5


def test_the_frozen_function_names_this_packages_modules():
    """Otherwise to resume it would prove less."""
    rebuilt = ("cached_function", "cached_property", "dispatcher", "logger", "path")
    named = names_in(Path("expman_runs/train/1/code/1/function.pkl"))
    assert named >= {f"freezing.rebuild.{name}" for name in rebuilt}
    assert {name.rpartition(".")[2] for name in named} >= {"current_trial", "Trial"}


@pytest.mark.parametrize("name", ["train", "kept"], ids=["in the job folder", "cleaned up"])
def test_a_function_resumes_from_its_checkpoint(name):
    Path("fixed").touch()
    run = expman.get(name).resume().wait(120)
    assert column(run, "status") == ["complete"] * 4
    assert column(run, "code") == ["release", "release", "release", "today"]
    assert (column(run, "first_epoch")[3], losses(run, 3)) == (2, [21, 20, 19, 18])
    assert run.trials[3].model().epochs_done == 4
    assert run.trials[3].logs().endswith("width is a whole number\n")


def test_a_resume_keeps_the_options_that_it_is_not_given():
    run = expman.get("train").resume().wait(120)
    assert [attempt.status for attempt in run.trials[3].attempts] == ["error"] * 4  # retries=1
    assert (column(run, "code")[3], column(run, "site")[3]) == ("today", "north")


def test_a_trial_restarts_without_its_checkpoint():
    run = expman.get("train")
    run.trials[1].restart()
    run.wait(120)
    assert column(run, "code") == ["release", "today", "release", "release"]
    assert (column(run, "first_epoch")[1], losses(run, 1)) == (0, [11, 10, 9, 8])
    assert run.trials[1].model().predict(1) == 9


def test_a_search_goes_on():
    run = expman.get("search")
    drawn = column(run, "x")
    now = column(run.resume(max_trials=len(drawn) + 2), "x")
    assert (now[: len(drawn)], len(set(now))) == (drawn, len(drawn) + 2)
    assert set(column(run, "status")) == {"complete", "stopped"}


def test_a_script_resumes_and_restarts_as_it_was_frozen():
    Path("fixed").touch()
    run = expman.get("fit").resume()
    assert column(run, "code") == ["release", "today"]
    assert run.trials[1].logs().endswith("warm 2.0 [3, 4] False\n")
    run.trials[0].restart()
    assert column(run.wait(120), "code") == ["today", "today"]


def test_a_hydra_script_resumes_as_it_was_frozen():
    Path("fixed").touch()
    (trial,) = expman.get("tune").resume().trials
    assert (trial.status, trial.logs().splitlines()[-1]) == ("complete", "3 adam")


def test_a_function_a_script_and_a_table_run_again(old_project, tmp_path):
    def run_again(run, **changes):
        form = server.request(f"expman/v1/form?run={run}")[1]
        params = {name: text for name, text, _ in form["params"]} | changes
        launch = {"mode": "batch-simultaneous", "cluster": "local", "pool": 1}
        status, reply = server.request("expman/v1/again", {"run": run, "params": params, **launch})
        assert status == 200, reply
        return reply["id"]

    with Server(old_project, tmp_path / "jupyter") as server:
        function = run_again("train/1", lr="3", seed="5")
        script = run_again("fit/1", lr="0.5")
        table = run_again("table/1")
    function, script, table = (expman.get(id).wait(120) for id in (function, script, table))
    assert (function.id, column(function, "code"), column(function, "site")) == (
        "train/2",
        ["today"],
        ["north"],
    )
    assert (losses(function, 0), function.best.model().predict(1)) == ([35, 34, 33, 32], 9)
    assert (column(script, "code"), script.trials[0].logs()) == (
        ["today"],
        "warm 0.5 [3, 4] False\n",
    )
    assert [trial.output() for trial in table.trials] == [3, 8]
