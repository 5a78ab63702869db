"""Extend, Run again and Restart, on runs that have changed or whose cluster has."""

from dataclasses import replace
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute
from jupyter_expman.notebook.magic import arguments_of
from jupyter_expman.parameters.words import split_off_command

from ...support import inside
from ...support.commands import write


def typed(ask, run):
    return {name: text for name, text, _ in ask("form", run=run.id)["params"] if text}


def test_run_again_offers_the_sweep_that_ran(ask):
    def train(lr, epochs=20):
        return {"loss": lr / epochs}

    run = expman.run(train, {"lr": [1, 2, 3]}, minimize="loss", pool=2)
    with pytest.raises(expman.ExpmanError, match="0.0l is text. Is that a typing mistake"):
        ask("extend", run=run.id, params={"lr": "0.0l"})
    with pytest.raises(expman.ExpmanError, match="5O is text"):
        ask("extend", run=run.id, params={"epochs": "40, 5O"})
    run.trials[2].discard()
    run.extend({"epochs": [50]})
    assert typed(ask, run) == {"lr": "1,2", "epochs": "20,50"}

    run.extend({"epochs": [100]}, top=1)
    assert typed(ask, run)["epochs"] == "<by row: 20, 20, 50, 50, 100>"
    plan = ask("replan", run=run.id, params=typed(ask, run))
    assert (plan["trials"], plan["line"]) == ("5 trials from a table.", "")
    again = expman.get(ask("again", run=run.id, params=typed(ask, run), pool=2)["id"]).wait()
    kept = run.table().query("status == 'complete'")
    assert again.table().values.tolist() == kept.values.tolist()


def test_any_run_is_extended_by_seeds_and_a_search_is_repeated_as_it_was_submitted(ask):
    def train(trial, lr):
        return {"loss": lr, "had": trial.seed}

    run = expman.run(train, {"lr": expman.uniform(0, 1)}, max_trials=1)
    assert [name for name, *_ in ask("form", run=run.id)["params"]] == ["lr", "seed"]
    ask("extend", run=run.id, params={"lr": "", "seed": "1..2"})
    assert run.wait().table()["had"].tolist()[1:] == [1, 2]
    run.extend({"lr": [0.5]})
    assert typed(ask, run) == {"lr": "uniform(0.0, 1.0)"}
    form = ask("form", run=run.id)
    assert "without the 3 trials that Extend added" in form["remark"]

    # It ran in the notebook, one trial at a time.
    filled = {"params": typed(ask, run), "mode": form["mode"], "max_trials": 2}
    launch = inside.state(expman.get(ask("again", run=run.id, **filled, pool=2)["id"])).launch
    assert (launch.pool, launch.ranks) == (2, 1)


def test_a_condition_and_a_quoted_text_survive_an_extension(ask):
    def train(opt, lr, momentum=0):
        return 1

    space = {"opt": ["sgd", "adam"], "lr": [1], "momentum": [0.5, 0.9]}
    run = expman.run(train, space, only_if={"momentum": "opt == 'sgd'"}, pool=2)
    ask("extend", run=run.id, params={"lr": "'auto'"})
    assert typed(ask, run.wait()) == {"opt": "sgd,adam", "lr": "1,auto", "momentum": "0.5,0.9"}
    assert ask("replan", run=run.id, params=typed(ask, run))["trials"].startswith("6 trials")


def test_a_run_follows_its_renamed_cluster_or_takes_the_one_that_is_chosen(ask):
    write({"expman.toml": '[clusters.desk]\nscheduler = "local"\nenv = {ROOM = "a"}'})
    run = expman.run(lambda x: x, {"x": 1}, cluster="desk", memory="1GB").wait()

    def cluster():
        return inside.state(run.wait()).launch.cluster

    ask("rename", name="desk", to="lab")
    form = ask("form", run=run.id)
    assert (form["cluster"], form["is_cluster_gone"]) == ("lab", False)
    assert ("memory", "1GB", True) in form["options"]
    ask("extend", run=run.id, params={"x": "2"})
    assert cluster() == "lab"
    Path("expman.toml").write_text(Path("expman.toml").read_text().replace("lab", "office"))
    ask("restart", run=run.id, trial=0)
    assert cluster() == "office"

    # With other settings, nothing says that it is the same cluster.
    write({"expman.toml": '[clusters.other]\nscheduler = "local"\nenv = {ROOM = "b"}'})
    assert ask("form", run=run.id)["is_cluster_gone"]
    with pytest.raises(expman.ExpmanError, match="There is no cluster 'office'"):
        ask("restart", run=run.id, trial=0)
    ask("restart", run=run.id, trial=0, cluster="other")
    assert (cluster(), run.table()["result"].tolist()) == ("other", [1, 2])


def test_the_line_of_run_again_has_all_that_is_carried_over(ask):
    options = {
        "only_if": {"b": "a == 1"},
        "resources": {"a == 2": {"memory": "2GB"}},
        "parse": ["got {got}", "it's {more}"],
        "notify": ["true", "a b"],
        "shared": ["cache"],
        "capture": False,
        "maximize": "got",
        "keep_best": 1,
    }
    write({"go.sh": "#!/bin/sh\necho got 1"})
    command = expman.command(["./go.sh", "{a}", "--b={b}"])
    run = expman.run(command, {"a": [1, 2], "b": "x y"}, cluster="local", **options).wait()
    filled = {"run": run.id, "params": typed(ask, run), "seed": 1}
    before, after = split_off_command(ask("replan", **filled)["line"].removeprefix("%expman "))
    by_line = execute([*arguments_of(before), *after], Console(), "expman")
    by_form = expman.get(ask("again", **filled)["id"])

    def submitted(one):
        spec = replace(inside.stored(one).submitted, uid="", created=0, fingerprint="")
        return spec, inside.state(one).launch.options

    assert submitted(by_line) == submitted(by_form)
    assert submitted(by_form)[1]["keep_best"] == 1
