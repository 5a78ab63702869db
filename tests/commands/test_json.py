"""`--json` gives one documented object for every command, whatever happens."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

import jupyter_expman as expman
from jupyter_expman.commands.json_output import split
from jupyter_expman.commands.main import expman as group
from jupyter_expman.notebook.magic import arguments_of

from ..support.commands import shell, write
from ..support.examples import CHECKOUT

SECRET = "Xk29fjq0-a7Lw"
SCORED = """
import os, time
def scored(trial, lr, seed, api_key, login):
    print("using", api_key, login)
    trial.log(loss=lr + seed, odd=float("nan"))
    trial.text(f"of {api_key}", "words")
    trial.info(said=f"with {api_key}")
    while lr == 9:
        time.sleep(0.05)
    if lr == 2 and seed:
        raise ValueError(f"{api_key} was refused")
    return {"size": -lr, "model": [lr]}
def score(trial):
    return 1
"""
GIVEN = f"""api_key={SECRET} "login={{'password': '{SECRET[::-1]}'}}" """
# Each line, and the code of its error.
WALK = {
    f"run scored.py:scored lr=1,2 seed=0,1 {GIVEN} --minimize loss": None,
    f"run scored.py:scored lr=1 seed=0 {GIVEN} --dry-run": None,
    f"run scored.py:scored lr=2 seed=1 {GIVEN} --debug": "exception",
    "track plain --parse x={x} -- echo x=1": None,
    f"note scored:0 'it used {SECRET}'": None,
    "list": None,
    "show scored": None,
    "show scored:3": None,
    "show scored/7": "not_found",
    "compare scored plain": None,
    "refresh": None,
    "usage scored": None,
    "usage scored:0": None,
    "evaluate plain scored.py:score": None,
    "rank scored --minimize loss --minimize size": None,
    "pareto scored": None,
    "figures scored:0": None,
    "plot scored --over seed --to a.svg": None,
    "report scored --top 1": None,
    "tensorboard scored": None,
    "export scored:0": None,
    "export scored --to a.zip": None,
    "import a.zip": None,
    "discard scored/1:3": None,
    "resume scored/1": None,
    "download scored/1": None,
    f"run scored.py:scored lr=1,9 seed=0 {GIVEN} --cluster local --experiment live": None,
    "wait live --timeout 1s": "timeout",
    "extend live lr=3": None,
    "scale live --pool 1": None,
    "restart live:7": "not_found",
    "jobs": None,
    "stop live:1": None,
    "cancel live": None,
    "wait live": None,
    "cleanup live/1 --force": None,
    "delete live/1": "needs_confirmation",
    "delete live/1 --force": None,
    "clusters": None,
    "check nowhere": "failed",
    "attach local": "failed",
}


@pytest.fixture
def answer(capsys, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: pytest.fail("a question was asked"))

    def answer(line):
        name, *rest = shlex.split(line)
        with suppress(expman.ExpmanError, ValueError):
            shell(shlex.join([name, "--json", *rest]))
        printed = capsys.readouterr().out
        assert (SECRET in printed, SECRET[::-1] in printed) == (False, False), line
        return json.loads(printed, parse_constant=pytest.fail)

    return answer


def named_in(heading, command=""):
    page = (CHECKOUT / "docs" / "json.md").read_text("utf-8")
    lines = page.partition(f"## {heading}\n")[2].partition("\n## ")[0].splitlines()
    rows = (line for line in lines if line.startswith("|") and command in line.split("|")[1])
    return set(re.findall(r"`(\w+)`", "".join(rows)))


def test_every_command_answers_with_one_documented_object(answer):
    write({"scored.py": SCORED})
    assert {line.split()[0] for line in WALK} == set(group.commands)
    for name in group.commands:
        refused = answer(f"{name} --nonsense")
        assert (refused["command"], refused["error"]["code"]) == (name, "usage")
        assert "--json" in answer(f"{name} --help")["text"]
    replies = {}
    for line, code in WALK.items():
        reply = replies[line] = answer(line)
        assert (reply["error"] and reply["error"]["code"]) == code, (line, reply["error"])
        own = named_in("By command", f"`{reply['command']}`")
        assert own, line
        assert reply.keys() <= own | named_in("In every object"), line
        assert code or reply.keys() & own, line

    first = next(iter(replies.values()))
    run, best = first["run"], first["run"]["best"]
    assert run.keys() <= named_in("A run")
    assert best.keys() == named_in("A trial")
    assert (first["exit_code"], run["counts"]) == (1, {"complete": 3, "error": 1})
    assert (best["scores"], best["metrics"]["odd"]) == ({"loss": 1}, "NaN")
    assert [trial["rank"] for trial in run["trials"]] == [1, 2, 3, None]
    assert run["settings"][1]["metrics"]["loss"] == {"mean": 2, "std": None, "count": 1}
    assert "ValueError: … was refused" in replies["show scored:3"]["traceback"]
    waited = replies["wait live --timeout 1s"]
    assert (waited["exit_code"], waited["run"]["live"]) == (124, True)
    assert replies["delete live/1 --force"]["run"]["status"] == "deleted"
    assert answer("show scored/1")["run"] == expman.get("scored/1").to_dict()


def test_nothing_that_the_users_code_writes_reaches_standard_output():
    code = "import atexit, os\nos.system('echo child')\natexit.register(print, 'late')\ninput('Go on?')"
    write({"noisy.py": code})
    line = [sys.executable, "-m", "jupyter_expman", "--json", "run", "noisy.py:f"]
    done = subprocess.run(line, input="y\n", capture_output=True, text=True, check=False)
    reply = json.loads(done.stdout)
    assert (reply["exit_code"], done.returncode) == (1, 1)
    assert "EOFError" in reply["error"]["message"]
    assert all(word in done.stderr for word in ("child", "late"))


def test_the_option_is_told_from_a_programs_own_words():
    for line in ("run a.py -- --json", "run a.py --resume-args --json"):
        assert split(line.split(), group) == (line.split(), False)
    assert arguments_of("run f --json name='1'")[-1] == "name='1'"
