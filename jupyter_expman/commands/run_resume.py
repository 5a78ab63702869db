"""The commands that start a driver: `run` and `resume`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from ..api import entry
from ..api.run import Run
from ..manager.options import (
    OTHER_NAMES,
    SAME_PARAMETERS,
    LaunchOptions,
    RunOptions,
    no_such_option,
)
from ..model.errors import ExpmanError, suggest
from ..model.spec import MODES
from ..parameters import values
from ..parameters.grid import Crossed
from . import lookup
from .console import Console, pass_console
from .lookup import whole_run

_LAUNCH_OPTIONS = (
    click.option(
        "--cluster",
        metavar="NAME",
        help="Where to run: local, slurm, pbs, or a profile. Returns at once.",
    ),
    click.option(
        "--pool",
        type=int,
        metavar="N",
        help="How many trials run at the same time; in a sequential mode, how many workers share each.",
    ),
    click.option(
        "--mode", metavar="MODE", help=f"One of {', '.join(MODES)}. The batch modes return at once."
    ),
    click.option("--cores", type=int, metavar="N", help="Cores for each worker."),
    click.option("--memory", metavar="SIZE", help="Memory for each worker, such as 16GB."),
    click.option("--gpus", metavar="N", help="GPUs for each worker, such as 1 or a100:2."),
    click.option("--walltime", metavar="TIME", help="Time limit of each job, such as 4h."),
    click.option("--queue", metavar="NAME", help="The scheduler's queue, or partition."),
    click.option("--account", metavar="NAME", help="The account to charge."),
    click.option(
        "--env",
        metavar="NAME=VALUE",
        multiple=True,
        help="Set a variable in the trials. Repeatable.",
    ),
    click.option(
        "--include",
        metavar="PATH",
        multiple=True,
        help="Freeze a file, folder or pattern too. Repeatable.",
    ),
    click.option(
        "--retries", type=int, metavar="N", help="How often to run a failed trial again. Default 0."
    ),
    click.option(
        "--trial-timeout", metavar="TIME", help="End a trial that runs longer, such as 90m."
    ),
    click.option(
        "--max-trials", type=int, metavar="N", help="How many trials a search has in all."
    ),
    click.option("--max-time", metavar="TIME", help="Begin no trial after this long, such as 12h."),
)


class _Starting(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            name = error.option_name.lstrip("-").replace("-", "_")
            if self.name == "resume" and name in RunOptions.model_fields:
                raise no_such_option(LaunchOptions, name) from None
            if name in OTHER_NAMES:
                advice = f"Did you mean --{OTHER_NAMES[name]}?"
            elif suggest(name, RunOptions.model_fields, cutoff=0.7):
                raise  # click names the near ones
            elif self.name == "resume":
                advice = SAME_PARAMETERS
            else:
                advice = f"A parameter has no dashes: {name}=VALUE."
            raise click.UsageError(f"No such option: {error.option_name}. {advice}", ctx) from None


def _launch_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_LAUNCH_OPTIONS):
        command = option(command)
    return command


def _keywords(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if "env" in given:
        if bad := [pair for pair in given["env"] if "=" not in pair]:
            raise ExpmanError(f"--env {bad[0]} has no value. Write --env {bad[0]}=VALUE.")
        given["env"] = dict(pair.split("=", 1) for pair in given["env"])
    return given


@click.command(cls=_Starting)
@click.argument("function")
@click.argument("params", nargs=-1, metavar="[NAME=VALUE,VALUE]...")
@click.option(
    "--params",
    "table",
    metavar="FILE",
    help="Take the trials from the rows of a CSV file, or of a notebook's $table.",
)
@click.option(
    "--maximize", metavar="METRIC", help="Rank trials by this metric; METRIC:max ranks by its peak."
)
@click.option("--minimize", metavar="METRIC", help="Likewise, where lower is better.")
@_launch_options
@click.option(
    "--experiment",
    metavar="NAME",
    help="The group that this run joins. Default: the function's name.",
)
@click.option("--output-path", metavar="FOLDER", help="Where a new experiment's downloads go.")
@click.option("--note", metavar="TEXT", help="A remark to keep with the run.")
@click.option(
    "--seed", type=int, metavar="N", help="The run's seed, from which each trial's is derived."
)
@click.option(
    "--strategy", metavar="NAME", help="grid, random or bayes. A distribution means random."
)
@click.option(
    "--where", metavar="TEST", help="Try only what passes, such as 'hidden >= heads * 8'."
)
@click.option("--prune", metavar="NAME", help="Stop hopeless trials early: median or halving.")
@click.option(
    "--setup", metavar="FUNCTION", help="Run this once, on the cluster. Its result is trial.data."
)
@click.option("--style", metavar="NAME", help="How a script takes parameters: argparse or hydra.")
@click.option("--again", is_flag=True, help="Submit even if the same batch run exists.")
@click.option(
    "--debug",
    is_flag=True,
    help="Run the first trial here, for breakpoints and %debug. Nothing is kept.",
)
@click.option(
    "--dry-run", is_flag=True, help="Print the trials and the job scripts, and submit nothing."
)
@pass_console
def run(
    console: Console,
    /,
    function: str,
    params: tuple[str, ...],
    table: str | None,
    style: str | None,
    setup: str | None,
    debug: bool,
    **options: Any,
) -> Run | None:
    """Run a function or a script for each combination of parameters.

    Commas outside brackets sweep. A value is a Python literal, true, false, a bare word,
    range(5), 0..4, a distribution such as loguniform:1e-4:1e-1, or in a notebook $name for a variable.

    \b
    Examples:
      %expman run train lr=1e-3,1e-2 hidden=32,64 --maximize accuracy
      %expman run train lr=$rates layers=[64,64] seed=0..2 --cluster slurm --pool 4
      expman run train.py:train lr=0.1,0.01 --pool 2
      expman run train.py optim.lr=loguniform:1e-4:1e-1 --max-trials 20
      expman run train.py:train --params trials.csv seed=0..2
    """
    grid: Any = values.parse_params(params, console.namespace)
    if table is not None:
        rows = values.look_up(table[1:], console.namespace) if table.startswith("$") else table
        grid = Crossed(rows, grid)
    if setup is not None:
        options["setup"] = lookup.find(setup, console.namespace)
    if debug:
        options["debug"] = True
    started: Run | None = entry.run(
        lookup.find(function, console.namespace, style), grid, **_keywords(options)
    )
    return started


@click.command(cls=_Starting)
@click.argument("id", metavar="RUN")
@click.argument("function", required=False)
@_launch_options
@pass_console
def resume(console: Console, /, id: str, function: str | None, **options: Any) -> Run:
    """Run again the trials that failed, or were canceled or interrupted; and go on with a search.

    They go on from their checkpoints. Name the function to use today's corrected version of it.

    \b
    Examples:
      expman resume digits/3 --memory 32GB
      %expman resume digits/3 train
    """
    if function and "=" in function:
        raise ExpmanError(f"{function} names no function. {SAME_PARAMETERS}")
    corrected = lookup.find(function, console.namespace) if function else None
    return Run(whole_run(id)).resume(corrected, **_keywords(options))
