"""The command that lists a trial's figures and texts: `figures`."""

from __future__ import annotations

import click

from ..api.run import Run
from ..api.trial_result import figures_of
from ..manager.masks import Masks
from ..model.errors import ExpmanError
from ..model.terminal import say
from ..views.text.static_table import aligned
from .console import tell
from .lookup import run_or_trial


@click.command()
@click.argument("id")
@click.option("--name", metavar="PATTERN", help="List only this name, such as samples or 'val/*'.")
def figures(id: str, name: str | None) -> None:
    """Copy a trial's figures and texts into the project, and list them.

    If you name a run and no trial, they are those of its best trial.

    \b
    Examples:
      expman figures digits/3:7
      expman figures digits/3 --name samples
    """
    run, number = run_or_trial(id)
    try:
        if number is None:
            number = 0 if len(Run(run).trials) == 1 else Run(run).best.number
    except ExpmanError as error:
        raise ExpmanError(f"{error} Or name a trial, as in: figures {run.id}:0") from None
    found, masked = figures_of(run, number, name), Masks([run]).text
    tell(trial=number, figures=[one._asdict() for one in found])
    cells = [
        [masked(own), "" if step is None else str(step), masked(run.shown(path)) if path else ""]
        for own, step, path in found
    ]
    if cells:
        say(aligned([["name", "step", "path"], *cells]))
    else:
        say(f"{run.id}:{number} has no figures or texts, as of its last refresh.")
