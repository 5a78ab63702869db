"""Names with accents, and our own symbols, where the terminal or the locale lacks them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

C_LOCALE = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
TERMINALS = [
    pytest.param(C_LOCALE, "ascii", id="C"),
    *(pytest.param({"PYTHONIOENCODING": e}, e, id=e) for e in ("ascii", "latin-1", "cp1252")),
]
TRAIN = """
def train(trial, word, n):
    print("said", word)
    trial.log(**{"précision": 1 / n})
    return {"model": [word]}
"""
SCRIPT = """
import sys
import jupyter_expman as expman
from train import train

before = sys.stdout.encoding, sys.stdout.errors
params, options = {"word": "été中", "n": [0, 1]}, {"maximize": "précision", "note": "é中"}
expman.run(train, params, dry_run=True, **options)
run = expman.run(train, params, cluster="local", experiment=NAME, **options).wait()
assert expman.run(train, params, cluster="local", experiment=NAME, **options) == run
run.download()
run.trials[1].discard()
run.resume(mode="sequential")
assert (sys.stdout.encoding, sys.stdout.errors) == before
"""


def python(arguments, variables, encoding, code=0):
    done = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **variables},
        input=b"n\n",
        capture_output=True,
    )
    said = (done.stdout + done.stderr).decode(encoding)
    assert done.returncode == code, said
    assert "Unicode" not in said
    return said


def escaped(text, encoding):
    return text.encode(encoding, "backslashreplace").decode(encoding)


@pytest.mark.parametrize(("variables", "encoding"), TERMINALS)
def test_commands_print_what_the_terminal_can_show(variables, encoding, monkeypatch):
    def shell(line, code=0):
        return python(["-m", "jupyter_expman", *line.split()], variables, encoding, code)

    Path("données").mkdir()
    monkeypatch.chdir("données")
    Path("train.py").write_text(TRAIN, "utf-8")
    name, word = escaped("café中", encoding), escaped("été中", encoding)
    said = shell(
        "run train.py:train word=été中,b n=1,2 --experiment café中 --note é中 --maximize précision"
    )
    assert f"2 values of word {'x' if encoding == 'ascii' else '×'} 2 values of n" in said
    assert "* Best: trial 0" in said
    assert expman.get("café中").trials[0].output() == {"model": ["été中"]}
    assert f"{name}/1" in shell("list")
    assert f"said {word}\n" in shell("show café中/1:0")
    assert f"Permanently delete {name}/1," in shell("delete café中/1")
    assert f"Did you mean '{name}'?" in shell("show cafe中", code=1)


def test_a_check_prints_our_symbols_as_ascii():
    said = python(["-m", "jupyter_expman", "check", "local"], C_LOCALE, "ascii")
    assert "+ " in said
    assert "\\u" not in said


def test_python_that_is_told_twice_to_avoid_utf8_still_runs_the_command():
    said = python(["-X", "utf8=0", "-m", "jupyter_expman", "list"], C_LOCALE, "ascii")
    assert "There are no runs" in said


@pytest.mark.parametrize(("variables", "encoding"), TERMINALS)
def test_a_script_prints_without_failing_and_keeps_its_streams(variables, encoding):
    name = "plain" if variables is C_LOCALE else "café中"
    Path("train.py").write_text(TRAIN, "utf-8")
    Path("script.py").write_text(SCRIPT.replace("NAME", repr(name)), "utf-8")
    said = python(["script.py"], variables, encoding)
    assert escaped("été中", encoding) in said
    assert f"Resumed {escaped(name, encoding)}/1" in said
    assert len(expman.runs()) == 1


def test_a_script_in_an_ascii_locale_steers_a_run_whose_name_has_accents():
    expman.run(lambda: 1, experiment="café")
    code = "import jupyter_expman as e; e.runs()[0].resume()"
    assert "caf\\xe9/1 has nothing to resume" in python(["-c", code], C_LOCALE, "ascii")
