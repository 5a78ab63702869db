"""The commands that steer a run or a trial: `stop`, `cancel`, `scale`, `restart` and `discard`."""

from __future__ import annotations

import click

from ..api.run import Run
from ..api.trial_result import ask
from .lookup import one_trial, run_or_trial, whole_run


@click.command()
@click.argument("id")
def stop(id: str) -> None:
    """Ask a run or a trial to end early, and keep its results.

    The function must check trial.should_stop and return. Queued trials are canceled.

    \b
    Examples:
      expman stop digits/3
      expman stop digits/3:7
    """
    run, trial = run_or_trial(id)
    ask(run, "stop", trial)


@click.command()
@click.argument("id")
def cancel(id: str) -> None:
    """Kill a run or a trial now. Finished trials are kept.

    \b
    Examples:
      expman cancel digits/3
      expman cancel digits/3:7
    """
    run, trial = run_or_trial(id)
    ask(run, "cancel", trial)


@click.command()
@click.argument("id", metavar="RUN")
@click.option(
    "--pool", type=int, required=True, metavar="N", help="How many trials run at the same time."
)
def scale(id: str, pool: int) -> None:
    """Change how many trials of a run can run at the same time.

    The run must be queued or running. If the pool shrinks, running trials still finish.

    \b
    Example:
      expman scale digits/3 --pool 16
    """
    Run(whole_run(id)).scale(pool)


@click.command()
@click.argument("id", metavar="TRIAL")
def restart(id: str) -> None:
    """Run a trial again from the beginning.

    \b
    Example:
      expman restart digits/3:7
    """
    run, trial = one_trial(id)
    ask(run, "restart", trial)


@click.command()
@click.argument("id", metavar="TRIAL")
def discard(id: str) -> None:
    """Leave a trial out of the results.

    A discarded trial is never the best. `cleanup` deletes its files without asking.

    \b
    Example:
      expman discard digits/3:7
    """
    run, trial = one_trial(id)
    ask(run, "discard", trial)
