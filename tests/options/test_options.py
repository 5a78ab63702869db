"""Editors, IPython and the commands all show the options that `options/declarations.py` declares."""

import ast
import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import click
import jedi
import pytest

import jupyter_expman as expman
from jupyter_expman.commands import run_resume
from jupyter_expman.options.declarations import (
    LaunchOptions,
    ResumeOptions,
    RunOptions,
)
from jupyter_expman.options.descriptions import declared
from jupyter_expman.options.option import Option

from ..support import inside

CHECKOUT = Path(__file__).parents[2]
CALLS = [("expman.run(f, ", RunOptions), ('expman.get("a").resume(', LaunchOptions)]
FUNCTIONS = [(expman.run, RunOptions), (expman.Run.resume, ResumeOptions)]


class WithLaterOptions(RunOptions):
    later_count: Annotated[int | None, Option("A number.", "N")] = None
    later_switch: Annotated[bool, Option("On by default.")] = True
    later_words: Annotated[list[str], Option("Not part of the result.", in_fingerprint=False)] = []  # noqa: RUF012


@pytest.mark.parametrize(("function", "model"), FUNCTIONS)
def test_the_source_spells_each_option_as_it_is_declared(function, model):
    module = inspect.getmodule(function)
    spelled = max(
        (
            node.args
            for node in ast.walk(ast.parse(inspect.getsource(module)))
            if isinstance(node, ast.FunctionDef) and node.name == function.__name__
        ),
        key=lambda arguments: len(arguments.kwonlyargs),
    )
    types = {a.arg: eval(ast.unparse(a.annotation), vars(module)) for a in spelled.kwonlyargs}
    assert types == {option.name: option.accepts for option in declared(model)}
    assert set(map(ast.unparse, spelled.kw_defaults)) == {"None"}


@pytest.mark.parametrize(("function", "model"), FUNCTIONS)
def test_help_gives_each_option_with_its_type_and_meaning(function, model):
    text = " ".join(pydoc.plain(pydoc.render_doc(function)).split())
    assert list(inspect.signature(function).parameters)[2:] == [o.name for o in declared(model)]
    assert "pool: int | None = None" in text
    assert "mode: One of sequential, simultaneous, " in text
    assert [o.name for o in declared(model) if f"{o.name}: {o.help}" not in text] == []


@pytest.mark.parametrize(("call", "model"), CALLS)
def test_jedi_completes_each_option_from_the_source_alone(call, model):
    script = jedi.Script(
        f"import jupyter_expman.api.entry as expman\n{call}",
        project=jedi.Project(CHECKOUT),
        environment=jedi.InterpreterEnvironment(),
    )
    assert {c.name for c in script.complete()} >= {f"{name}=" for name in model.model_fields}
    assert "pool: int | None=None" in script.get_signatures()[-1].to_string()


def test_ipython_completes_options_and_shows_them_on_shift_tab(kernel):
    kernel.run("import jupyter_expman as expman\nrun = expman.Run(None)")
    for call in ("expman.run(print, ", "run.resume("):
        assert f"{call}trial_timeout=" in kernel.complete(f"{call}trial_t")
        reply = kernel.client.inspect(call, reply=True, timeout=60)
        shown = re.sub(r"\x1b\[[\d;]*m", "", reply["content"]["data"]["text/plain"])
        assert "pool: int | None = None" in shown
        assert "memory: Memory for each worker" in shown


def test_mypy_checks_options_and_knows_the_result(tmp_path):
    expected = {
        'expman.run(print, pool=2, gpus="a100:2", max_time=60, include=["a"], seed=None).id': "",
        "expman.run(print, dry_run=False).resume(memory='1GB', env={'A': 1}).id": "",
        'expman.run(print, pool="x")': "call-overload",
        "expman.run(print, pol=2)": "call-overload",
        "expman.run(print, pool=2, dry_run=True).id": "attr-defined",
        "expman.run(print, debug=True).id": "attr-defined",
        "expman.run(print).nothing": "attr-defined",
        'expman.get("a").resume(pool="x")': "arg-type",
        'expman.get("a").resume(seed=1)': "arg-type",
    }
    (user := tmp_path / "user.py").write_text(
        "\n".join(["import jupyter_expman as expman", *expected])
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", user],
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
    )
    codes = dict(re.findall(r"user\.py:(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.MULTILINE))
    found = {line: codes.get(str(number), "") for number, line in enumerate(expected, 2)}
    assert found == expected, done.stdout + done.stderr


def test_the_docs_list_each_option():
    table = (CHECKOUT / "docs/sweeps.md").read_text("utf-8").partition("## Options")[2]
    first_column = " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_column)) == set(RunOptions.model_fields)


def test_a_declaration_is_all_that_a_flag_needs():
    options = [o for o in declared(WithLaterOptions) if o.name.startswith("later")]
    command = click.Command("run", params=[*map(run_resume.click_option, options)])

    def parsed(line):
        return list(map(command.make_context("run", line.split()).params.get, names))

    names = [option.name for option in options]
    assert parsed("") == [None, None, ()]
    line = "--later-count 4 --no-later-switch --later-words a --later-words b"
    assert parsed(line) == [4, False, ("a", "b")]


def test_a_resume_keeps_what_is_left_out_or_none_and_takes_a_default_that_is_given():
    def launched():
        return inside.stored(run).snapshot().state.launch

    nothing = dict.fromkeys(RunOptions.model_fields)
    run = expman.run(lambda: 1 / 0, **{**nothing, "experiment": "a", "retries": 1})
    run.resume(retries=None, cores=1, mistyped=None)
    assert launched().options == {"retries": 1, "cores": 1}
    run.resume(retries=0)
    assert launched().options == {"retries": 0, "cores": 1}
    with pytest.raises(expman.ExpmanError, match="no option 'memroy'. Did you mean 'memory'"):
        run.resume(memroy="1GB")
