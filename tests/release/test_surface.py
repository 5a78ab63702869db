"""A program that was written for a release finds its names, commands and routes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_expman as expman

from ..support.jupyter import Server
from . import compatibility, routes, surface


def test_every_python_name_takes_the_calls_that_it_took(pinned, old_project):
    # These end in `**`, but took no keywords other than their options.
    options = {"run": pinned["options"]["run"], "Run.resume": pinned["options"]["resume"]}
    options["Training"] = []
    now = surface.python()
    assert [
        f"{name}: {line}"
        for name, then in pinned["python"].items()
        for line in compatibility.of_name(then, now.get(name), options.get(name))
    ] == []


def test_every_error_is_caught_by_what_caught_it(pinned):
    now = surface.error_classes()
    lost = {name: {*bases} - {*now.get(name, ())} for name, bases in pinned["errors"].items()}
    assert {name: bases for name, bases in lost.items() if bases} == {}


def test_a_missing_trial_is_an_index_error_and_an_expman_error(old_project):
    with pytest.raises(IndexError) as caught:
        expman.get("train").trials[4]
    assert isinstance(caught.value, expman.ExpmanError)


def test_every_command_takes_the_arguments_and_flags_that_it_took(pinned):
    now = surface.commands()
    assert compatibility.of_each(compatibility.of_command, pinned["commands"], now) == []


def test_the_magic_has_every_command_and_flag(pinned, kernel):
    missing = {}
    for name, command in pinned["commands"].items():
        offered = re.findall(r"--?[\w-]+", kernel.run(f"%{name} --help").printed)
        missing[name] = command["flags"].keys() - offered
    assert {name: flags for name, flags in missing.items() if flags} == {}


@pytest.mark.parametrize(
    "program",
    [[Path(sys.executable).with_name("expman")], [sys.executable, "-m", "jupyter_expman"]],
    ids=["expman", "python -m"],
)
def test_the_shell_reaches_the_commands(program, old_project):
    shown = subprocess.run([*program, "show", "fit/1:0"], capture_output=True, text=True)
    assert (shown.returncode, "warm 1.0 [3, 4] False" in shown.stdout) == (0, True), shown


def test_every_route_takes_its_arguments_and_replies_with_its_fields(pinned, old_project, tmp_path):
    with Server(old_project, tmp_path / "jupyter", "--Expman.max_tensorboards=1") as server:
        now = routes.call_all(server)
    assert compatibility.of_each(compatibility.of_route, pinned["routes"], now) == []
