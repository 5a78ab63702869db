"""What the form New run shows before Run is pressed."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from jupyter_expman import ExpmanError
from jupyter_expman.notebook.magic import arguments_of
from jupyter_expman.parameters import words
from jupyter_expman.views.new_run import line, programs

from ...support.commands import write, write_notebook

TRAIN = """
open("imported", "w")

def _helper(): ...
def load(path): ...
def train(trial, lr, hidden=32, *, opt="adam", api_key="sk-0123456789abcdefgh"):
    trial.log(loss=1, step=2)
    return {"accuracy": 1, "model": 2}
def objective(trial):
    return trial.suggest_float("x", 0, 1)
"""
SCRIPTS = {
    "argparse": """
p.add_argument("data")
p.add_argument("-l", "--learning-rate", type=float, default=1e-3)
p.add_argument("--amp", action="store_true")
p.add_argument("--version", action="version")
""",
    "click": """
@click.command()
@click.option("--data", required=True)
@click.option("--learning-rate", default=0.001)
@click.option("--amp/--no-amp", is_flag=True)
def main(data, learning_rate, amp): ...
""",
    "absl": """
flags.DEFINE_string("data")
flags.DEFINE_float("learning_rate", 0.001, "")
flags.DEFINE_bool("amp", default=False, help="")
""",
    "fire": "def main(data, learning_rate=0.001, amp=False): ...\nfire.Fire(main)",
    "typer": "@app.command()\ndef main(data, learning_rate=typer.Option(0.001), amp=False): ...",
    "tyro": """
class Args:
    data: str
    learning_rate: float = field(default=0.001)
    amp: bool = False
tyro.cli(Args)
""",
    "hydra": '@hydra.main(config_path="conf", config_name="main")\ndef main(cfg): ...',
}


def defaults(reply):
    return {name: default for name, _, default in reply["form"]["params"]}


def test_the_projects_programs_are_listed_nearest_first_without_data_or_environments(ask, project):
    hidden = ["env/pyvenv.cfg", "env/a.py", ".git/a.py", "expman_runs/a.py", "src/__init__.py"]
    write(dict.fromkeys(["a.py", "a.txt", "src/b.py", "nb/c.ipynb", *hidden], ""))
    (project / "loop").symlink_to(project)
    assert ask("programs")["files"] == ["a.py", "nb/c.ipynb", "src/b.py"]
    assert ask("programs", here="nb")["files"] == ["c.ipynb", "../a.py", "../src/b.py"]
    assert not ask("programs")["is_cut"]
    write({f"many/{n}.py": "" for n in range(programs.MOST_FILES)} | {"z/z.py": ""})
    reply = ask("programs")
    assert (len(reply["files"]), reply["is_cut"]) == (programs.MOST_FILES, True)
    (project.parent / "outside.py").touch()
    with pytest.raises(ExpmanError, match="is not in the project"):
        ask("program", file="../outside.py")


def test_a_functions_parameters_are_shown_and_planned_without_any_process(ask, monkeypatch):
    write({"t.py": TRAIN, "expman.toml": '[clusters.far]\nscheduler = "slurm"'})
    monkeypatch.setattr(subprocess, "Popen", None)
    reply = ask("program", file="t.py")
    assert (reply["function"], reply["functions"]) == ("train", ["train", "objective", "", "load"])
    shown = {"lr": None, "hidden": "32", "opt": "'adam'", "api_key": "…", "seed": ""}
    assert (defaults(reply), reply["form"]["choices"]["maximize"]) == (shown, ["accuracy", "loss"])

    about = {"file": "t.py", "function": "train", "cluster": "far"}
    params = {"lr": "0.1, 0.01", "hidden": "1..3", "opt": ""}
    plan = ask(
        "plan", **about, params=params, pool=4, options={"maximize": "accuracy", "gpus": "1"}
    )
    assert plan["trials"] == "6 trials, over 2 values of lr × 3 values of hidden."
    assert plan["jobs"].startswith("4 jobs on far, for 4 trials at a time.")
    assert (plan["line"], plan["warnings"]) == (
        "%expman run t.py:train lr=0.1,0.01 hidden=1..3 --pool 4 --maximize accuracy --gpus 1 --cluster far",
        [],
    )
    for changes, jobs in [
        ({"pool": 4, "options": {"gpus": "0.25"}}, "1 job on far, for 4 trials"),
        ({"pool": 9, "options": {"per_job": "2"}}, "3 jobs on far, for 6 trials"),
        ({"pool": 2, "ranks": 4}, "2 jobs on far, for 2 trials at a time, each on 4 ranks"),
        ({"options": {"where": "hidden > 2"}, "pool": 9}, "2 jobs on far"),
    ]:
        assert ask("plan", **about, params=params, **changes)["jobs"].startswith(jobs)

    budget = {"max_core_hours": "5", "minimize": "loss"}
    search = ask("plan", **about, params={"lr": "loguniform:1e-4:1"}, options=budget)
    assert "within 5 core hours, chosen by Bayesian search" in search["trials"]
    optuna = ask("plan", file="t.py", function="objective", max_trials=7, options=budget)
    assert optuna["trials"].startswith("Up to 7 trials")
    doubts = ask("plan", **about, params={"hidden": "3z"})["warnings"]
    assert ["3z is text" in doubts[0], "need a value for lr" in doubts[1]] == [True, True]
    assert not Path("imported").exists()


@pytest.mark.parametrize("parser", SCRIPTS)
def test_a_scripts_parameters_are_shown(ask, parser):
    config = "defaults: [a]\ndata: ???\nlearning_rate: 0.001\namp: false"
    write({"s.py": SCRIPTS[parser], "conf/main.yaml": config})
    reply = ask("program", file="s.py")
    assert (reply["function"], reply["form"]["takes_any"]) == ("", True)
    assert defaults(reply) == {"data": None, "learning_rate": "0.001", "amp": "False", "seed": ""}


def test_a_notebooks_parameters_are_its_tagged_cell_or_else_its_plain_values(ask):
    code = (
        "%matplotlib inline\nlr, n = 0.1, 3\nlosses = []\nmodel = make(lr, n)\n%expman run fit x=1"
    )
    write_notebook("a.ipynb", code)
    assert defaults(reply := ask("program", file="a.ipynb")) == {"lr": "0.1", "n": "3", "seed": ""}
    assert "To sweep only fit" in reply["form"]["remark"]
    write_notebook("a.ipynb", ("size = 2 ** 5", "parameters"), code, "print(size)")
    assert defaults(ask("program", file="a.ipynb")) == {"size": "2 ** 5", "seed": ""}


@pytest.mark.parametrize("name", ["a.py", "a.ipynb"])
@pytest.mark.parametrize("content", [b"def (", b"\xff\xfe\x00", b"[1]\x00", b'{"cells": 1}}'])
def test_a_file_that_cannot_be_read_can_still_be_chosen(ask, name, content):
    Path(name).write_bytes(content)
    form = ask("program", file=name)["form"]
    assert ("cannot be listed" in form["remark"], form["takes_any"]) == (True, True)
    assert ask("plan", file=name, params={"x": "1,2"})["trials"].startswith("2 trials")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"params": {"lr": "0.1 0.2"}}, "put commas between"),
        ({"params": {"lr": "a/b --debug"}}, "in quotes"),
        ({"params": {"--debug": "1"}}, "cannot name a parameter"),
        ({"params": {"lr": "[1"}}, "never closed"),
        ({"params": {"lr": "$x"}}, "no notebook here"),
        ({"params": {"lr": "uniform:0:1"}}, "needs a limit"),
        ({"options": {"debug": "1"}}, "options can have"),
        ({"options": {"experiment": "a/b"}}, "cannot name an experiment"),
        ({"arguments": "'open"}, "cannot be read"),
        ({"cluster": "gone"}, "no cluster"),
        ({"file": "u.py"}, "Did you mean 't.py'"),
    ],
)
def test_a_mistake_is_named(ask, changes, cause):
    write({"t.py": TRAIN})
    with pytest.raises(ExpmanError, match=cause):
        ask("plan", **{"file": "t.py", **changes})


TEXTS = st.text("ab -=,'\"#\\$?{}[]é", min_size=1, max_size=8)


@given(file=TEXTS, value=TEXTS, note=TEXTS, tail=st.lists(TEXTS, max_size=2))
def test_the_magic_reads_the_line_as_the_words_that_run_submits(file, value, note, tail):
    options = {"cluster": "local", "note": note, "parse": [note, "loss {loss}"]}
    equal = line.of(f"{file.replace('=', '')}.py", {"x": repr(value)}, options, tail)
    assume(equal.text)
    before, after = words.split_off_command(equal.text.removeprefix("%expman "))
    assert [*arguments_of(before), *after] == equal.words
    assert not equal.text.endswith(("?", "\\"))


def test_the_copy_of_an_example_replaces_no_file(ask):
    write({"spirals.py": "mine"})
    assert ask("program", example="spirals.py")["file"] == "spirals_2.py"
    with pytest.raises(ExpmanError, match="There is a file spirals.py already"):
        ask("start", example="spirals.py", file="spirals.py", function="train")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("spirals.py", "mine")]
