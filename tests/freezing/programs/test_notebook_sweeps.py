"""A notebook as the program of a run."""

import json
import os
import random
import sys
import types
from pathlib import Path

import nbformat
import pytest

import jupyter_expman as expman
from jupyter_expman.freezing.programs.notebooks import reading
from jupyter_expman.freezing.programs.notebooks.assignments import Assignments

from ...support.commands import curve, shell, write, write_notebook
from ...support.waiting import open_gate


def executed(trial):
    (path,) = (file for file in trial.files() if file.suffix == ".ipynb")
    nbformat.validate(notebook := nbformat.read(path, 4))
    return notebook.cells


def filled(*sources, **params):
    write_notebook("n.ipynb", *sources)
    cells = Assignments("n.ipynb", reading.read(Path("n.ipynb"))).filled(params)
    return [cell["source"] for cell in cells]


TRAIN = (
    "%load_ext jupyter_expman\nimport os, random, time, psutil, helper, jupyter_expman as expman",
    "lr, word = 0.5, 'a'\ndouble = 2 * lr",
    """%%time
while not os.path.exists("../gate"):
    time.sleep(0.05)
print("loss", double * helper.SCALE)
if not (pid := os.fork()):
    print("of a fork", flush=True)
    os._exit(0)
os.waitpid(pid, 0)
open("out.txt", "w").write(word)
expman.current_trial().info(ports=len(psutil.Process().net_connections()), drawn=random.random())
""",
    "%%capture\n1 / lr",
    "run = %expman run train.ipynb lr=1,0",
    "run.table()\n'the end'",
)


def test_a_notebook_runs_as_saved_and_each_trial_keeps_its_executed_copy(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    write({"books/helper.py": "SCALE = 10"})
    write_notebook("books/train.ipynb", *TRAIN)
    os.chmod("books/train.ipynb", 0o600)
    line = (
        "run books/train.ipynb lr=1,0 word=xy seed=3 --parse 'loss {loss}' --cluster local --pool 2"
    )
    run = shell(line)
    saved = json.loads(Path("books/train.ipynb").read_text())
    saved["cells"][0]["execution_count"] = 1
    Path("books/train.ipynb").write_text(json.dumps(saved))
    assert shell(line).id == run.id
    write({"books/helper.py": "SCALE = 0", "books/train.ipynb": "edited"})
    open_gate()
    run.wait().download()
    good, bad = run.trials
    assert (good.status, curve(good, "loss")) == ("complete", [(0, 20)]), good.logs()
    assert [*run.table().loc[0, ["ports", "drawn"]]] == [0, random.Random(3).random()]
    assert "of a fork" in good.logs()
    assert [f.read_text() for t in (good, bad) for f in t.files() if f.name == "out.txt"] == [
        "xy"
    ] * 2
    assert executed(good)[1].source.startswith("""lr, word = 1, 'xy'""")
    assert executed(good)[-1].outputs[0].data["text/plain"] == "'the end'"

    assert (bad.status, bad.reason) == ("error", "ZeroDivisionError: division by zero")
    assert "train.ipynb, cell 4" in bad.error
    assert ("loss 0" in executed(bad)[2].outputs[0].text, executed(bad)[-1].outputs) == (True, [])
    copies = [*Path("expman_runs").rglob("train.ipynb"), *Path("expman_runs").rglob("function.pkl")]
    assert {path.stat().st_mode & 0o077 for path in copies} == {0}

    with pytest.raises(expman.ExpmanError, match="never assigns rate"):
        run.extend({"rate": [1]})


def test_a_block_that_does_overwrite_a_parameter_fails_the_trial(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    write_notebook("n.ipynb", "lr = 1\nif lr_is_fixed := True:\n    lr = 2\nprint(lr)")
    (trial,) = expman.run(expman.script("n.ipynb"), {"lr": 3}).trials
    assert (trial.status, "overwrites the parameter lr" in trial.reason) == ("error", True)


def test_a_script_that_fails_in_a_cell_fails_the_trial(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    write({"fit.py": "import sys\nprint('loss 1')\n1 / int(sys.argv[1])"})
    lines = "!no-such-tool\n!{sys.executable} fit.py {a}\n%run fit.py {b}"
    write_notebook("n.ipynb", "import sys\na, b = 1, 1", lines)
    run = expman.run(expman.script("n.ipynb"), {"a": [0, 1], "b": [0, 1]}, where="a or b")
    in_the_shell, in_the_kernel, good = (trial.reason or trial.status for trial in run.trials)
    assert "exited with code 1" in in_the_shell
    assert (in_the_kernel, good) == ("ZeroDivisionError: division by zero", "complete")


def test_exit_fails_the_trial_with_its_code(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    write_notebook("n.ipynb", "print('no data')\nexit(3)\nprint('went on')")
    assert shell("run n.ipynb").trials[0].reason == "The notebook exited with code 3. no data"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            ["é = 'é'; lr: float = (\n  1 + 2)  # why\nlr"],
            ["é = 'é'; lr: float = (\n  7)  # why\nlr"],
        ),
        (["a = lr = 1; b = lr"], ["a = lr = 1; lr = 7; b = lr"]),
        (
            ["\n!echo a \\\n b\nlr = !ls\n!echo {lr}"],
            ["\n!echo a \\\n b\nlr = !ls\nlr = 7\n!echo {lr}"],
        ),
        (["lr = 1", ("lr = 2", "parameters"), "lr"], ["lr = 1", "lr = 7", "lr"]),
        (["lr = 1\ndef f(): return lr\nf()\nlr = 2"], ["lr = 7\ndef f(): return lr\nf()\nlr = 2"]),
        (["lr = 1\nf(lr)", "n, lr = 2, 1\ng(lr)"], ["lr = 7\nf(lr)", "n, lr = 2, 7\ng(lr)"]),
        (["%time lr = find()\nf(lr)"], ["%time lr = find()\nlr = 7\nf(lr)"]),
        (["pip install x", "lr = 1\nawait f(lr)"], ["pip install x", "lr = 7\nawait f(lr)"]),
        (
            [
                "lr = 1\nif lr:\n  %expman run \\\n x\nr = expman.run(\n  expman.script('n.ipynb'))\nr.best"
            ],
            [
                "lr = 7\nif lr:\n  SKIP\n\nSKIP\n\nSKIP".replace(
                    "SKIP", "pass  # A trial skips this."
                )
            ],
        ),
    ],
)
def test_a_value_replaces_the_one_that_the_notebook_assigns(before, after):
    assert filled(*before, lr=7) == after


@pytest.mark.parametrize(
    "rest",
    [
        "history = fit(lr)\nlosses = history['loss']\nlr = range(len(losses))\nplot(lr)",
        "loader = load(lr)\nfor x, y in loader:\n  lr = len(x)\n  f(lr)",
        "for epoch in range(9):\n  if epoch == 5:\n    lr = 0.1\n  f(lr)",
        "def decay():\n  global lr\n  lr /= 2\ndecay()\nf(lr)",
        "f(lr)\nif big: lr = 2",
    ],
)
def test_a_notebook_may_go_on_from_a_parameter_s_value(rest):
    assert filled(f"lr = 1\n{rest}", lr=7) == [f"lr = 7\n{rest}"]


@pytest.mark.parametrize(
    "change",
    [
        "if is_big: lr = 2",
        "from big import *",
        "globals().update(vars(big))",
        "def reset():\n  global lr\n  lr = getattr(big, 'lr', 7)\nreset()",
        "def reset():\n  global lr\n  lr = getattr(big, 'lr', 7)\ndef main(): reset()\nmain()",
        "def fit():\n  global lr\n  if not is_big: return\n  lr = 2\n  print(lr)\nfit()",
    ],
)
def test_a_change_that_only_running_shows_is_looked_for(change, monkeypatch):
    (source,) = filled(f"lr = 1\nprint(lr)\n{change}\nprint(lr)", lr=7)
    monkeypatch.setitem(sys.modules, "big", big := types.ModuleType("big"))
    exec(source, {"is_big": False, "big": big})
    big.lr = 2
    with pytest.raises(AssertionError, match="overwrites the parameter lr"):
        exec(source, {"is_big": True, "big": big})


def test_a_secret_or_an_object_is_not_written_into_the_copy():
    (source,) = filled("api_key = net = 0", api_key="sk-9f8e7d6c5b4a39281706", net=object())
    assert (source.count("current_trial().params["), "sk-" in source) == (2, False)


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["lrs = 1\ndef f():\n  lr = 1"], "never assigns lr .* Did you mean 'lrs'"),
        (["lr = 1", "def f(): return lr", "lr = 2\nf()"], "Cell 3 .* overwrites the parameter lr"),
        (["lr = 1\ndef f(lr): return lr\nf(3)\nfor lr in [2]: f(lr)"], "overwrites"),
        (["lr = 1\nprint(lr)", "lr = 2", "train(lr)"], "Cell 2 .* overwrites"),
        (["lr = 1\ndef f(): return lr\nf()", "lr = 2\nf()"], "Cell 2 .* overwrites"),
        (["lr = 1\nopt = f(lr)", "for lr in rates: f(lr, opt)"], "Cell 2 .* overwrites"),
        (["lr = 1\nprint(lr)\nfrom settings import rate as lr\nf(lr)"], "overwrites"),
        (["lr = 1\nlr *= 2\nif big: lr = 3\nf(lr)"], "overwrites"),
        (["lr = 1", "%time lr = find()", "f(lr)"], "Cell 2 .* overwrites"),
        (["if big: lr = 1\nelse: lr = 2\nf(lr)", "lr = rates\nplot(lr)"], "Cell 1 .* in a block"),
        (["lr = 1", "x = (\n"], "Cell 2 of n.ipynb is not valid Python"),
        (["lr = 1\nold = %expman show other", "old.best"], "Cell 2 .* uses old"),
        ([], "has no code"),
    ],
)
def test_a_notebook_that_would_not_get_its_values_is_refused(sources, cause):
    write_notebook("n.ipynb", *sources)
    with pytest.raises(expman.ExpmanError, match=cause):
        shell("run n.ipynb lr=1,2")
