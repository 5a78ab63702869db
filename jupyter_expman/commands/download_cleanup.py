"""The commands that keep results or let them go: `download`, `cleanup` and `delete`."""

from __future__ import annotations

import click

from ..api.run import Run
from ..manager.sync.cleanup import WouldLoseError
from ..model.errors import ExpmanError, UnconfirmedError
from ..model.terminal import say
from .console import Console, pass_console, tell
from .lookup import exact_run, run_or_trial


@click.command()
@click.argument("id")
@click.option("--best", is_flag=True, help="Download only the run's best trial.")
@click.option(
    "--files",
    metavar="PATTERN",
    multiple=True,
    help="Download only what matches, such as output or '*.png'. Repeatable.",
)
def download(id: str, best: bool, files: tuple[str, ...]) -> None:
    """Copy outputs, files and checkpoints into the project.

    Each copy is verified.

    \b
    Examples:
      expman download digits/3
      expman download digits/3 --best
      expman download digits/3:7 --files '*.png'
    """
    folder, trial = run_or_trial(id)
    run = Run(folder)
    if best and trial is not None:
        raise ExpmanError(f"Give either a trial or --best, as in: download {run.id} --best")
    run.download(run.refresh().best if best else trial, files or None)


@click.command()
@click.argument("id", metavar="RUN")
@click.option(
    "--force", is_flag=True, help="Also delete results that were not downloaded, without asking."
)
@click.option(
    "--keep-best",
    type=int,
    metavar="N",
    help="Download this many of the best settings. Delete what the others saved, also their downloads.",
)
@pass_console
def cleanup(console: Console, id: str, force: bool, keep_best: int | None) -> None:
    """Delete a run's job folder. The table, curves, logs and downloads are kept.

    If any results were not downloaded, the command lists them and asks you first.

    \b
    Examples:
      expman cleanup digits/3
      expman cleanup digits/3 --keep-best 3
    """
    run = Run(exact_run(id))
    try:
        run.cleanup(force, keep_best=keep_best)
    except WouldLoseError as error:
        say(error.listing)
        tell(losses=[loss._asdict() for loss in error.losses])
        if not _agreed(
            console, "Delete it?", "Download it first, or add --force to delete it anyway."
        ):
            return
        run.cleanup(force=True, keep_best=keep_best)
    if keep_best is None:
        say(f"Cleaned up {run.id}.")


@click.command()
@click.argument("id", metavar="RUN")
@click.option("--force", is_flag=True, help="Delete without asking.")
@pass_console
def delete(console: Console, id: str, force: bool) -> None:
    """Delete a run from the project, with all its results.

    \b
    Example:
      expman delete digits/3
    """
    run = Run(exact_run(id))
    if force or _agreed(
        console, f"Permanently delete {run.id}, with all its results?", "To delete it, add --force."
    ):
        run.delete()
        say(f"Deleted {run.id}.")


def _agreed(console: Console, question: str, otherwise: str) -> bool:
    answer = console.confirm(question)
    if answer is None:
        raise UnconfirmedError(
            f"Nothing was deleted. This needs your confirmation, and there is no way to ask for it here. {otherwise}"
        )
    if not answer:
        say("Nothing was deleted.")
    return answer
