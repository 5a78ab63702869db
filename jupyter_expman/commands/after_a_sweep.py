"""The commands that build on a run: `extend`, `evaluate`, `rank`, `pareto` and `note`."""

from __future__ import annotations

from typing import Any

import click

from ..api.run import Run
from ..api.trial_result import TrialResult
from ..manager.masks import Masks
from ..model.terminal import say
from ..options.declarations import LaunchOptions, ResumeOptions
from ..options.descriptions import declared
from ..parameters import values
from . import lookup
from .console import Console, pass_console, tell
from .lookup import run_or_trial, whole_run
from .run_resume import Starting, click_option, keywords, with_table

_WHERE_TO_RUN = [
    option for option in declared(LaunchOptions) if option.name not in ("max_trials", "max_time")
]
_AGAIN = next(option for option in declared(ResumeOptions) if option.name == "again")


@click.command(
    cls=Starting, params=[click_option(o) for o in (*_WHERE_TO_RUN, _AGAIN) if o.name != "include"]
)
@click.argument("id", metavar="RUN")
@click.argument("params", nargs=-1, metavar="[NAME=VALUE,VALUE]...")
@click.option(
    "--top", type=int, metavar="N", help="Add the values only to this many of the best settings."
)
@click.option(
    "--from-checkpoint",
    is_flag=True,
    help="Continue the finished trials from their checkpoints, as new trials that keep their curves.",
)
@click.option(
    "--params",
    "table",
    metavar="FILE",
    help="Add one trial for each row of a CSV or Excel file, or of a notebook's $table.",
)
@pass_console
def extend(
    console: Console,
    /,
    id: str,
    params: tuple[str, ...],
    top: int | None,
    from_checkpoint: bool,
    table: str | None,
    **options: Any,
) -> Run:
    """Add values, seeds or rows to a run. Only the new trials are run.

    \b
    Examples:
      expman extend digits/3 lr=3e-2,1e-1
      expman extend digits/3 seed=0..4 --top 3
      expman extend digits/3 epochs=100 --top 3 --from-checkpoint
    """
    added = with_table(values.parse_params(params, console.namespace), table, console)
    return Run(whole_run(id)).extend(
        added, top=top, from_checkpoint=from_checkpoint, **keywords(options, console)
    )


@click.command(
    cls=Starting,
    params=[click_option(o) for o in _WHERE_TO_RUN if o.name not in ("confirm", "keep_best")],
)
@click.argument("id", metavar="RUN")
@click.argument("function")
@pass_console
def evaluate(console: Console, /, id: str, function: str, **options: Any) -> Run:
    """Score each finished trial with a function.

    The scores become new columns of the run's table. If the run has not ended, the command
    returns at once, and each trial is scored when it has finished.

    \b
    Examples:
      %expman evaluate digits/3 test_scores
      expman evaluate digits/3 scoring.py:test_scores --cluster slurm
    """
    return Run(whole_run(id)).evaluate(
        lookup.find(function, console.namespace), **keywords(options, console)
    )


@click.command()
@click.argument("id", metavar="RUN")
@click.option(
    "--maximize",
    metavar="METRIC",
    multiple=True,
    help="A metric where higher is better. METRIC:max uses its highest value.",
)
@click.option(
    "--minimize",
    metavar="METRIC",
    multiple=True,
    help="A metric where lower is better. METRIC:min uses its lowest value.",
)
def rank(id: str, maximize: tuple[str, ...], minimize: tuple[str, ...]) -> None:
    """Set or change the metric that ranks a run's trials.

    For two objectives, give both options, or one of them twice.

    \b
    Examples:
      expman rank digits/3 --minimize val_loss:min
      expman rank digits/3 --maximize accuracy --minimize size
    """
    Run(whole_run(id)).rank(maximize=maximize, minimize=minimize)


@click.command()
@click.argument("id", metavar="RUN")
def pareto(id: str) -> None:
    """Show the Pareto front of a run with two objectives.

    These are the trials that no other trial beats in both objectives.

    \b
    Example:
      expman pareto digits/3
    """
    front, masks = Run(run := whole_run(id)).pareto(), Masks([run])
    tell(front=front.index.tolist())
    for name in front.columns:
        front[name] = [masks.cell(str(name), value) for value in front[name]]
    say(front.to_string())


@click.command()
@click.argument("id")
@click.argument("text", required=False)
def note(id: str, text: str | None) -> None:
    """Show or change the note on a run or a trial.

    \b
    Examples:
      expman note digits/3 "for the paper"
      expman note digits/3:7
    """
    run, trial = run_or_trial(id)
    noted = Run(run) if trial is None else TrialResult(run, trial)
    if text is None:
        say(noted.note)
    else:
        noted.note = text
