"""What pressing Run does."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import jupyter_expman as expman
from jupyter_expman.manager.launch import in_new_process
from jupyter_expman.views.new_run.programs import EXAMPLES

from ...support import inside
from ...support.commands import notebook_text, write

TRAIN = """
import os
from .parts import SCALE
open("imported", "a").write(f"{os.getpid()} {'JUPYTER_TOKEN' in os.environ}\\n")

def train(lr, tag="", layers=()):
    return {"loss": SCALE * lr, "got": repr((tag, layers))}
"""
SCRIPT = """
import argparse, helpers
p = argparse.ArgumentParser()
p.add_argument("action")
p.add_argument("--version", type=str)
a = p.parse_args()
print("it's", a.action, len(a.version))
"""


def submitted(run):
    spec, launch = inside.stored(run).submitted, inside.state(run).launch
    return replace(spec, uid="", created=0, fingerprint=""), launch.options, launch.workdir


def test_the_line_gives_the_run_that_the_button_gives(ask, kernel, monkeypatch):
    monkeypatch.setenv("JUPYTER_TOKEN", "the server's")
    write({"pkg/__init__.py": "", "pkg/parts.py": "SCALE = 2", "pkg/fit.py": TRAIN})
    write({"my scripts/s.py": SCRIPT, "helpers.py": "", "click.py": "raise SystemExit('shadowed')"})
    function = {
        "file": "pkg/fit.py",
        "function": "train",
        "params": {"lr": "loguniform:0.1:1", "tag": "'a b', '1'", "layers": "[8, 8]"},
        "options": {"experiment": "my runs", "minimize": "loss", "note": "-it's $5 {x} # ?"},
        "max_trials": 2,
    }
    script = {
        "file": "my scripts/s.py",
        "params": {"version": "1.10,2"},
        "arguments": "'a fit'",
        "options": {"parse": "it's a fit {size}", "maximize": "size:max", "memory": "1GB"},
    }
    forms = [{**form, "pool": 2, "seed": "7"} for form in (function, script)]
    runs = [expman.get(ask("start", **form)["id"]).wait() for form in forms]
    process, has_token = Path("imported").read_text().split("\n")[0].split()
    assert (int(process) != os.getpid(), has_token) == (True, "False")
    assert (runs[0].id, runs[1].table()["size"].tolist()) == ("my runs/1", [4, 1])

    Path("click.py").unlink()
    kernel.run("%load_ext jupyter_expman")
    for form, run in zip(forms, runs, strict=True):
        first, dashes, rest = ask("plan", **form)["line"].partition(" -- ")
        kernel.run(f"{first} --again{dashes}{rest}")
        same = expman.get(run.id.replace("/1", "/2")).wait()
        assert submitted(same) == submitted(run)
        assert same.table().equals(run.table())

    repeat = ask("start", **forms[1])
    assert (repeat["is_repeat"], len(expman.runs())) == (True, 4)
    assert ask("start", **forms[1], again=True)["id"] == "s/3"

    form = ask("form", run="my runs/1")
    filled = {"params": {name: text for name, text, _ in form["params"]}, "max_trials": 2}
    again = ask("replan", run="my runs/1", **filled, pool=2, seed="7")["line"]
    kernel.run(f"{again} --again")
    assert expman.get("my runs/3").wait().table().equals(runs[0].table())


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_as_it_is_offered_and_as_its_text_says(ask, name):
    program = ask("program", example=name)
    form = {
        "file": program["file"],
        "example": name,
        "function": program["function"],
        "params": {own: text for own, text, _ in program["form"]["params"]},
        "options": {own: text for own, text, _ in program["form"]["options"]},
    }
    line = ask("plan", **form)["line"].removesuffix(" --cluster local")
    assert not Path(name).exists()
    first = {own: text.split(",")[0] for own, text in form["params"].items()}
    run = expman.get(ask("start", **form | {"params": first})["id"]).wait()
    assert line in Path(name).read_text().replace('\\"', '"').replace('"', "'")
    assert (run.best.status, run.best.warnings) == ("complete", [])


def test_a_refusal_names_its_cause_and_leaves_no_run(ask, tmp_path, monkeypatch):
    endless = "import time\ntime.sleep(999)\ndef f(): ..."
    write({"a.py": "import nothing_such", "b.py": "import os\nos._exit(3)", "c.py": endless})
    for file, cause in [("a.py", "Importing a.py failed.*nothing_such"), ("b.py", "exit code 3")]:
        with pytest.raises(expman.ExpmanError, match=cause):
            ask("start", file=file, function="f")

    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    argv = [sys.executable, "-S", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    write({tmp_path / "kernels/bare/kernel.json": json.dumps({"argv": argv, "display_name": "B"})})
    with pytest.raises(expman.ExpmanError, match="lacks jupyter-expman"):
        ask("start", file="a.py", python="bare")
    saved = json.loads(notebook_text("x = 1"))
    saved["metadata"]["kernelspec"] = {"name": "bare", "display_name": "B"}
    write({"n.ipynb": json.dumps(saved)})
    assert ask("program", file="n.ipynb")["python"] == "bare"

    monkeypatch.setattr(in_new_process, "TIMEOUT_S", 3)
    with pytest.raises(expman.ExpmanError, match="was interrupted"):
        ask("start", file="c.py", function="f")
    assert expman.runs() == []
