import csv
import json
import math
import shutil
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.console import Console
from jupyter_expman.commands.main import execute


def command(line):
    return execute(line.split(), Console(), "expman")


def make_train():
    def train(trial, x):
        trial.log(loss=1.0, acc=0.5)
        trial.log(loss=-math.inf)
        trial.save("made.txt", "made")
        if x == "fails" and not trial.restore():
            trial.checkpoint("half")
            raise ValueError
        return {"model": [x], "-text": " =1+1", "score": -2}

    return train


train = make_train()


def test_runs_of_two_experiments_are_compared(capsys):
    first = expman.run(train, {"x": [1, 2]})
    expman.run(lambda trial, y: trial.log(acc=y), {"y": 3}, experiment="other")
    both = expman.compare(first, "other", "train/1")
    assert both.table()["acc"].to_dict() == {
        ("train/1", 0): 0.5,
        ("train/1", 1): 0.5,
        ("other/1", 0): 3,
    }
    assert both.curves("acc")[["run", "trial", "value"]].to_numpy().tolist() == [
        ["train/1", 0, 0.5],
        ["train/1", 1, 0.5],
        ["other/1", 0, 3],
    ]
    names = ["train/1:0: x=1", "train/1:1: x=2", "other/1:0"]
    assert [trace.name for trace in both.plot("acc").data] == names
    figure = both.plot("acc", backend="matplotlib")
    assert [text.get_text().strip() for text in figure.legends[0].get_texts()] == names
    figure.savefig("paper.pdf")
    assert "Results of other/1" in both.report()._repr_mimebundle_()["text/html"]
    capsys.readouterr()
    command("compare train other")
    printed = capsys.readouterr().out
    assert ["x", "1,2"] in [line.split() for line in printed.splitlines()]
    assert "\n-    def train(trial, x):" in printed


def test_an_export_is_a_cell_or_a_file_in_which_nothing_is_a_formula(kernel):
    run = expman.run(train, {"x": "@SUM(é)"}, maximize="score")
    assert run.best.model() == ["@SUM(é)"]
    assert run.best.history().fillna(0).to_dict("list") == {"loss": [1, -math.inf], "acc": [0.5, 0]}
    for line in ("--to t.csv", "--to t.json", "--points --to p.csv"):
        command(f"export train {line}")
    with open("t.csv", encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [
            ["trial", "status", "x", "loss", "acc", "'-text", "score"],
            ["0", "complete", "'@SUM(é)", "'-inf", "0.5", "' =1+1", "-2"],
        ]
    (row,) = json.loads(Path("t.json").read_text())
    assert (row["x"], row["loss"], len(Path("p.csv").read_text().splitlines())) == (
        "@SUM(é)",
        "-Infinity",
        4,
    )
    reply = kernel.client.execute(
        "%expman export train --what model --name net", reply=True, timeout=60
    )
    assert reply["content"]["payload"][0]["text"].endswith(
        'net = expman.get("train/1").trials[0].model()'
    )
    (payload,) = reply["content"]["payload"]  # in the command's place, so Run All adds no copy
    assert (payload["replace"], payload["text"][:16]) == (True, "# %expman export")
    assert "Report on train/1" in kernel.run("%expman report train").displays[0]["text/html"]


def test_all_runs_of_an_experiment_download_to_its_output_path(project, tmp_path, monkeypatch):
    far = tmp_path / "large disk"
    first = expman.run(train, {"x": "fails"}, output_path=far)
    second = expman.run(train, {"x": 2})
    assert [path.is_relative_to(far) for path in second.trials[0].files()] == [True]
    assert (second.trials[0].model(), list(project.rglob("*.output"))) == ([2], [])
    assert first.resume().trials[0].model() == ["fails"]  # from the checkpoint that went there
    with pytest.raises(expman.ExpmanError, match="keeps its outputs in .*large disk"):
        expman.run(train, {"x": 1}, output_path="elsewhere")
    with pytest.raises(expman.ExpmanError, match="must be a folder that you can write to"):
        expman.run(train, {"x": 1}, output_path="/dev/null/x", experiment="new")

    monkeypatch.chdir(shutil.copytree(project, tmp_path / "copy"))
    expman.get("train/1").delete()
    assert len(list(far.iterdir())) == 2
    first.delete()
    assert [path.name[:2] for path in far.iterdir()] == ["2-"]


def test_a_figure_that_cannot_be_drawn_is_named_and_an_output_with_no_model_says_so():
    run = expman.run(lambda trial, n: trial.figure("f", {}) if n else [1], {"n": [0, 1]})
    assert "is not a matplotlib figure, a Plotly figure or an image" in run.trials[1].reason
    with pytest.raises(expman.ExpmanError, match="holds no models"):
        run.trials[0].model()


def test_a_figure_past_the_limit_is_refused_with_what_to_do():
    def draw(trial, side):
        import numpy as np

        trial.figure("noise", np.random.randint(0, 256, (side, side, 3), dtype=np.uint8))

    under, over = expman.run(draw, {"side": [1800, 1900]}).trials
    assert under.status == "complete"
    assert "can take at most 10 MB. Plot fewer points, or save it with trial.save" in over.reason
