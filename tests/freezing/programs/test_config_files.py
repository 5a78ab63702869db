"""The keys of a configuration file as parameters."""

import ctypes
import json
import os
import shutil
import time
import zipfile
from pathlib import Path

import pytest
import yaml

import jupyter_expman as expman
from jupyter_expman.freezing.programs.config_files.config_file import ConfigFile
from jupyter_expman.freezing.programs.placeholders import Example

from ...support.commands import shell, write, write_notebook

YAML = """\
# é, a comment
base: &base
  lr: &lr 1e-3  # why
  eps: 1e-8
  note: a, b
same: *lr
alias: *base
merged:
  <<: *base
  no: no
layers:
- {size: 1, act: !act relu}
- !!python/tuple [1, 2]
text: |
  two
  lines
model.name: !!str 5
empty:
"""


def patched(name, text, params, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    (config := ConfigFile(name)).keys_among(lambda: None, params)
    return config.patched(params, Example).decode(encoding)


@pytest.mark.parametrize(
    ("params", "old", "new"),
    [
        ({"base.lr": 1e-5}, "&lr 1e-3", "&lr 1.0e-05"),
        ({"same": None}, "same: *lr", "same: null"),
        ({"alias.lr": 2}, "alias: *base", 'alias: {lr: 2, eps: 1e-8, note: "a, b"}'),
        ({"merged.eps": True}, "  <<", "  eps: true\n  <<"),
        ({"layers.0.act": "no"}, "!act relu", '!act "no"'),
        ({"merged.no": "off"}, "no: no", "no: off"),
        ({"layers.1": (3, 4)}, "[1, 2]", "[3, 4]"),
        (
            {"layers": [{"a": "1e-3"}]},
            YAML[YAML.index("\n- {") : YAML.index("\ntext")],
            ' [{"a": "1e-3"}]',
        ),
        ({"text": "a: #\n"}, "|\n  two\n  lines", '"a: #\\n"'),
        ({"model.name": 7}, "!!str 5", "7"),
        ({"empty": "{trial.dir}"}, "empty:", 'empty: "trial-dir"'),
    ],
)
def test_only_the_named_value_of_a_yaml_file_changes(params, old, new):
    assert patched("c.yaml", YAML, params) == YAML.replace(old, new)


def test_an_alias_that_is_changed_still_follows_its_anchors_other_keys():
    text = patched("c.yml", "a: &a {x: 1, y: 1}\r\nb: *a\r\n", {"b.x": 2, "a.y": 3}, "utf-16")
    assert yaml.safe_load(text) == {"a": {"x": 1, "y": 3}, "b": {"x": 2, "y": 3}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", '{\n\t"eps": 1E-3, "a": {"l": [1, {"k": OLD}], "s": "],"}, "n": 1.10}\n'),
        ("c.toml", "eps = 1e-3 # why\n[[a.l]]\nk = 1\n[[a.l]]\nk = OLD\n[z]\nd = 1979-05-27\n"),
    ],
)
def test_only_the_named_value_of_json_and_toml_changes(name, text):
    after = patched(name, text.replace("OLD", "0"), {"a.l.1.k": 'x"'}, "utf-8-sig")
    assert after == text.replace("OLD", '"x\\""')


@pytest.mark.parametrize(
    ("name", "text", "params", "cause"),
    [
        ("c.yaml", YAML, {"bsae.lr": 1}, "no key bsae.lr. The nearest are: base.lr"),
        ("c.yaml", YAML, {"layers.2": 1}, "no key layers.2"),
        ("c.yaml", YAML, {"base": 1, "base.lr": 1}, "base.lr is inside base"),
        ("c.yaml", YAML, {"same": len}, "cannot hold"),
        ("c.yaml", "a: {b: &b 1}\nc: *b", {"a": 1}, r"alias \*b has no anchor"),
        ("c.yaml", "a: 1\na: 2", {"a": 1}, "more than once"),
        ("c.yaml", "a: 1\n---\na: 2", {}, "2 YAML documents"),
        ("c.yaml", "a: 1\nb: [", {}, "cannot be read.* line 2"),
        ("c.json", '{"a": 1}', {"a": float("nan")}, "JSON cannot hold a=nan"),
        ("c.toml", "a = 1", {"a": None}, "TOML cannot hold a=None"),
        ("c.ini", "", {}, "must end in"),
    ],
)
def test_what_cannot_be_patched_is_refused(name, text, params, cause):
    with pytest.raises(expman.ExpmanError, match=cause):
        patched(name, text, params)


PROGRAM = """
import argparse, json, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--config", type=pathlib.Path)
parser.add_argument("--more", type=int)
given = parser.parse_args()
own = json.loads(given.config.read_text())
base = json.loads((given.config.parent / own["base"]).read_text())
print("score", own["optim"]["lr"] * base["scale"] + given.more)
"""


def test_each_trial_of_a_command_reads_and_keeps_its_own_copy_of_the_frozen_file():
    original = '{"base": "../base.json", "optim": {"lr": 0, "eps": 1e-8}}'
    write({"fit.py": PROGRAM, "in/c.json": original, "base.json": '{"scale": 10}'})
    os.chmod("in/c.json", 0o600)
    line = "run optim.lr=1,2 more=5 --parse 'score {score}' --config-file in/c.json -- fit.py --more {more}"
    run = shell(line + " --config {trial.config}")
    assert (os.listdir("in"), Path("in/c.json").read_text()) == (["c.json"], original)
    write({"in/c.json": "{}", "base.json": "{}"})
    with pytest.raises(expman.ExpmanError, match="no key optim.rate"):
        run.extend({"optim.rate": [3]})
    run.extend({"optim.lr": [3]})
    assert [trial.metrics["score"] for trial in run.trials] == [15, 25, 35]
    (kept,) = run.trials[1].files()
    assert (kept.read_text(), kept.stat().st_mode & 0o077) == (original.replace(": 0", ": 2"), 0)
    shell("export fit --to out.zip")
    assert not [name for name in zipfile.ZipFile("out.zip").namelist() if "c.json" in name]


def test_a_trial_gets_its_values_under_the_file_s_own_path_or_else_it_fails():
    write(
        {
            "c.json": (original := '{"lr": 0}'),
            "show.sh": "cat $1 >/dev/null; cat c.json",
        }
    )

    def fit(trial, way):
        import subprocess
        import sys

        def printed(*words):
            return json.loads(subprocess.check_output(words))["lr"]

        if way == "rewrites":
            Path("new").write_text(Path("c.json").read_text())
            os.replace("new", "c.json")
            Path("c.json").write_text(Path("c.json").read_text().replace("7", "8"))
            return json.loads(Path("c.json").read_text())["lr"] - 1
        if way == "records":
            ctypes.CDLL(shutil.copy(yaml._yaml.__file__, "./libgit2.so"))
            os.close(os.open("c.json", os.O_RDONLY))
            return json.loads(trial.config.read_text())["lr"]
        if way == "is stopped":
            trial.log(score=1)
            while not trial.should_stop:
                time.sleep(0.05)
            return 0
        return {
            "path": lambda: json.loads(Path("c.json").read_text())["lr"],
            "child": lambda: printed(sys.executable, "-c", "print(open('c.json').read())"),
            "argument": lambda: printed("cat", "c.json"),
            "script": lambda: printed("sh", "show.sh", trial.config),
            "never": lambda: 0,
        }[way]()

    good, bad = ["path", "child", "argument", "rewrites", "records"], ["script", "never"]
    run = expman.run(fit, {"lr": 7, "way": good + bad}, config_file=Path("c.json"))
    assert [t.output() if t.status == "complete" else t.reason for t in run.trials[:5]] == [7] * 5
    assert [t.status for t in run.trials[5:]] == ["error"] * 2
    assert ("reads c.json itself" in run.trials[5].reason, run.trials[5].warnings) == (True, [])
    assert "never opened its copy of c.json" in run.trials[6].reason
    assert Path("c.json").read_text() == original
    run = expman.run(fit, {"lr": 7, "way": "is stopped"}, config_file="c.json", trial_timeout="2s")
    assert "never opened its copy of c.json" in run.trials[0].reason


def test_a_module_that_reads_the_file_as_it_is_imported_gets_the_trial_s_values():
    code = "import json\nLR = json.load(open('c.json'))['lr']\ndef fit(): return LR"
    write({"c.json": '{"lr": 0}', "fitting.py": code})
    run = shell("run fitting.py:fit lr=1,2 --config-file c.json")
    assert [trial.output() for trial in run.trials] == [1, 2]


def test_a_later_attempt_finds_the_folder_that_the_program_names_after_its_copy():
    def fit(trial):
        folder = Path("runs", trial.config.stem)
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "last").exists():
            (folder / "last").write_text(trial.config.read_text())
            raise RuntimeError("cut short")
        return json.loads((folder / "last").read_text())["lr"]

    write({"c.json": '{"lr": 0, "base": "base.json"}', "base.json": "{}"})
    run = expman.run(fit, {"lr": [1, 2]}, config_file="c.json", retries=1)
    assert [trial.output() for trial in run.trials] == [1, 2]


def test_only_values_that_every_program_reads_alike_are_taken_for_defaults():
    more = "rest: [010, 1_0, 2027-01-04, '7', True, '${x}', adam]\napi_keys: [hunter2hunter2X9]\n"
    write({"c.yaml": YAML + more})
    assert ConfigFile("c.yaml").values_beside({"alias": 0, "merged.lr": 0, "base.eps": 0}) == {
        "base.lr": 0.001,
        "base.note": "a, b",
        "same": 0.001,
        "text": "two\nlines\n",
        "merged.eps": 1e-8,
        "merged.note": "a, b",
        "layers.0.size": 1,
        "layers.1.0": 1,
        "layers.1.1": 2,
        "rest.3": "7",
        "rest.4": True,
        "rest.6": "adam",
    }


def test_earlier_rows_show_what_the_file_and_the_notebook_had_for_a_new_parameter():
    write({"c.yaml": "optim: {lr: 1, max-epochs: 3}\n"})
    write_notebook("n.ipynb", "width = 8\nprint(width, open('c.yaml').read())")
    run = expman.run(expman.script("n.ipynb"), {"optim.lr": 2}, config_file="c.yaml")
    table = run.extend([{"optim.max-epochs": 3}, {"optim.max-epochs": 9, "width": 4}]).table()
    assert table[["optim.max-epochs", "width"]].values.tolist() == [[3, 8], [9, 4]]
