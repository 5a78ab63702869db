"""The commands that start training: `run`, `resume` and `track`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import click

from ..api import entry
from ..api.run import Run
from ..freezing.programs.commands import command
from ..freezing.programs.scripts import STYLES, Script
from ..manager.launch import sweep_files
from ..model.errors import ExpmanError, KeptAsTextError, UsageError, suggest
from ..options.declarations import (
    ON_PARAMETERS,
    LaunchOptions,
    ResumeOptions,
    RunOptions,
    no_such_option,
)
from ..options.descriptions import Declared, declared
from ..options.resources import OTHER_NAMES
from ..parameters import values
from ..parameters.grid import Crossed, fixed
from . import lookup
from .console import Console, pass_console, tell
from .lookup import whole_run

_AFTER_DASHES = "expman.after_dashes"
_SETTING = re.compile(r"[^-=\s][^=\s]*=")


class Starting(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.name in ("run", "track") and "--" in args:
            args, ctx.meta[_AFTER_DASHES] = args[: args.index("--")], args[args.index("--") + 1 :]
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name = error.option_name.lstrip("-").replace("-", "_")
            if self.name in ("resume", "extend", "evaluate") and name in RunOptions.model_fields:
                raise UsageError(no_such_option(LaunchOptions, name, self.name)) from None
            if name in ("m", "multirun"):
                advice = "This option is not needed. Values with commas are always swept, as in lr=0.1,0.01."
            elif name in OTHER_NAMES:
                advice = f"Did you mean --{OTHER_NAMES[name]}?"
            elif suggest(name, RunOptions.model_fields, cutoff=0.7):
                raise  # click names the near ones
            elif self.name in ("resume", "evaluate"):
                advice = ON_PARAMETERS[self.name]
            else:
                advice = f"A parameter has no dashes: {name}=VALUE. A script's fixed arguments go last, after --."
            raise click.UsageError(f"No such option: {error.option_name}. {advice}", ctx) from None


def click_option(option: Declared) -> click.Option:
    """An option that is not on the line comes as None, or as () if it can be repeated."""
    flag = option.name.replace("_", "-")
    if option.kind is bool:
        names = f"--{flag}/--no-{flag}" if option.default else f"--{flag}"
        return click.Option([names], is_flag=True, default=None, help=option.help)
    repeatable = option.kind in (list, dict)
    return click.Option(
        [f"--{flag}"],
        type=option.kind if option.kind in (int, float) else str,
        multiple=repeatable,
        metavar=option.metavar,
        help=f"{option.help} Repeatable." if repeatable else option.help,
        shell_complete=lambda *_: list(option.choices),
    )


def keywords(options: dict[str, Any], console: Console) -> dict[str, Any]:
    """Turn what click has parsed into the keywords of a Python call."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    for option in declared(RunOptions):
        if option.name in given and option.metavar == "NAME=VALUE":
            given[option.name] = _pairs(option.name, given[option.name])
        elif option.name in given and option.kind is Callable:
            given[option.name] = lookup.find(given[option.name], console.namespace)
    return given


def _pairs(name: str, words: tuple[str, ...]) -> dict[str, str]:
    if bad := [word for word in words if "=" not in word]:
        raise ExpmanError(f"--{name} {bad[0]} has no value. Write --{name} {bad[0]}=VALUE.")
    return dict(word.split("=", 1) for word in words)


def _target(
    words: list[str], tail: list[str], style: str | None, console: Console, has_table: bool
) -> tuple[Callable[..., Any] | None, list[str]]:
    """Return what is to be run, and the words that are its parameters. `tail` came after --."""
    # A plain -- may also just end the options.
    names_function = not words and tail and re.search(r"\.(py|ipynb)$|^[\w./]+:\w+$", tail[0])
    if all(map(_SETTING.match, tail[1:] if names_function else tail)):
        words, tail = [*words, *tail], []
    if not words or _SETTING.match(words[0]):
        if tail or has_table:
            return command(tail) if tail else None, words
        if not words:
            raise click.UsageError(
                "Name a function or a script, or give a command after --.",
                click.get_current_context(),
            )
    target = lookup.find(words[0], console.namespace, style)
    removed = [
        word for word in words[1:] if word.startswith("~") and "=" not in word
    ]  # as Hydra has it
    if not isinstance(target, Script):
        if tail:
            raise ExpmanError(
                f"The words after -- are for a script, and {words[0]} is a function. Give it parameters, as in lr=0.1."
            )
        return target, words[1:]
    return replace(target, args=(*tail, *removed)), [
        word for word in words[1:] if word not in removed
    ]


def with_table(grid: dict[str, list[Any]], table: str | None, console: Console) -> Any:
    if table is None:
        return grid
    given: Any = values.look_up(table[1:], console.namespace) if table.startswith("$") else table
    is_grid = isinstance(given, Mapping) and not sweep_files.is_sweep(given)
    return {**given, **grid} if is_grid else Crossed(given, grid)


@click.command(cls=Starting, params=[*map(click_option, declared(RunOptions))])
@click.argument("function", required=False)
@click.argument("params", nargs=-1, metavar="[NAME=VALUE,VALUE]... [-- WORDS]")
@click.option(
    "--params",
    "table",
    metavar="FILE",
    help="Run one trial for each row of a CSV or Excel (.xlsx) file, or of a notebook's $table. "
    "Or run the search in a W&B sweep file (.yaml), or sweep a notebook's $dict.",
)
@click.option(
    "--style",
    metavar="NAME",
    help=f"How a script with an unknown parser takes parameters: {' or '.join(STYLES)}.",
    shell_complete=lambda *_: list(STYLES),
)
@pass_console
def run(
    console: Console,
    /,
    function: str | None,
    params: tuple[str, ...],
    table: str | None,
    style: str | None,
    **options: Any,
) -> Run | None:
    """Sweep a function, a script, a notebook or a command.

    It runs once for each combination of parameters.

    To sweep a parameter, put commas between its values. Commas inside brackets do not sweep.

    A value can be a Python literal, true, false, a word, a range such as range(5) or 0..4, or a
    distribution such as loguniform:1e-4:1e-1. In a notebook, $name gives the value of a variable.

    After --, give a script's fixed arguments. Or give a whole command there, with {name} where
    each parameter's value goes.

    \b
    Examples:
      %expman run train lr=1e-3,1e-2 hidden=32,64 --maximize accuracy
      %expman run train lr=$rates layers=[64,64] seed=0..2 --cluster slurm --pool 4
      expman run train.py:train lr=0.1,0.01 --pool 2
      expman run train.py optim.lr=loguniform:1e-4:1e-1 --max-trials 20
      expman run train.py:train --params trials.csv seed=0..2
      expman run train.py lr=0.1,0.01 out={trial.dir} --parse "val loss {loss}" -- fit --quiet
      expman run train.ipynb lr=0.1,0.01 --parse "val loss {loss}"
      expman run k=0.1,0.2 --parse "energy = {energy}" -- ./sim --k {k}
      expman run optim.lr=0.1,0.01 --config-file cfg.yaml -- python train.py --config {trial.config}
      expman run --params sweep.yaml
    """
    tail = click.get_current_context().meta.get(_AFTER_DASHES, [])
    target, settings = _target(
        [*filter(None, [function]), *params], tail, style, console, bool(table)
    )
    tell(run=None)
    texts: set[str] = set()
    while True:  # only the script's parser can tell that 1.10 is text
        respelled: list[str] = []
        grid: Any = values.parse_params(settings, console.namespace, texts, respelled)
        if isinstance(target, Script):
            target = replace(target, respelled=tuple(dict.fromkeys(respelled)))
        try:
            started: Run | None = entry.run(
                target, with_table(grid, table, console), **keywords(options, console)
            )
        except KeptAsTextError as error:
            texts.update(error.args)
        else:
            return started


@click.command(cls=Starting, params=[*map(click_option, declared(ResumeOptions))])
@click.argument("id", metavar="RUN")
@click.argument("function", required=False)
@pass_console
def resume(console: Console, /, id: str, function: str | None, **options: Any) -> Run:
    """Run the unfinished trials again, or continue a search.

    Failed, canceled and interrupted trials continue from their checkpoints. They use the frozen
    code. To use corrected code, name the function.

    \b
    Examples:
      expman resume digits/3 --memory 32GB
      %expman resume digits/3 train
    """
    if function and "=" in function:
        raise ExpmanError(f"{function} is not a function's name. {ON_PARAMETERS['resume']}")
    corrected = lookup.find(function, console.namespace) if function else None
    return Run(whole_run(id)).resume(corrected, **keywords(options, console))


@click.command(cls=Starting)
@click.argument("experiment")
@click.argument("params", nargs=-1, metavar="[NAME=VALUE]... [-- COMMAND]")
@click.option(
    "--maximize", metavar="METRIC", help="The metric to rank the run by, where higher is better."
)
@click.option(
    "--minimize", metavar="METRIC", help="The metric to rank the run by, where lower is better."
)
@click.option("--note", metavar="TEXT", help="A note to keep with the run.")
@click.option(
    "--parse",
    metavar="PATTERN",
    multiple=True,
    help="Read metrics from the lines that the command prints. Repeatable.",
)
@pass_console
def track(
    console: Console, /, experiment: str, params: tuple[str, ...], **options: Any
) -> Run | None:
    """Record one training: a command, or a %%expman cell.

    The cell runs in the notebook's own kernel, and can use the variable `trial`.

    \b
    Examples:
      %%expman track baseline lr=0.1
      expman track baseline lr=0.1 --parse "loss {loss}" -- python train.py --lr {lr}
    """
    given = values.parse_params(params, console.namespace)
    if several := [name for name, own in given.items() if len(own) > 1]:
        raise ExpmanError(
            f"track records one training, but {several[0]} has several values. To sweep them, use run."
        )
    settings = {name: own[0] for name, own in given.items()}
    if tail := click.get_current_context().meta.get(_AFTER_DASHES):
        grid = {name: fixed(value) for name, value in settings.items()}
        started: Run = entry.run(
            command(tail), grid, experiment=experiment, **keywords(options, console)
        )
        return started
    if options.pop("parse"):
        raise ExpmanError("--parse works only with a command. In a cell, call trial.log.")
    console.run_tracked(experiment, settings, keywords(options, console))
    return None
