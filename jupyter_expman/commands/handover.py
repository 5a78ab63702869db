"""The commands that bring runs from elsewhere: `attach` and `import`."""

from __future__ import annotations

from pathlib import Path

import click

from ..api.live_progress import bytes_bar
from ..manager.share import attach as attaching
from ..manager.share import export_import
from ..manager.sync import refresh as refreshing
from ..model.terminal import say
from ..model.units import plural
from ..store.project import Project
from ..views.text import summary
from .console import tell


@click.command("import")
@click.argument("file", metavar="FILE.zip")
def import_run(file: str) -> None:
    """Add an exported run to this project, under a free id. None of its code is run.

    \b
    Example:
      expman import digits-3.zip
    """
    path = Path(file).expanduser()
    with bytes_bar(f"Importing {path.name}") as progress:
        run, remarks = export_import.import_run(Project.find(), path, progress)
    tell(run=run, remarks=remarks)
    say(
        f"Imported {path.name}: {summary.headline(run, run.snapshot().state)}.",
        *remarks,
        f"The run's packages are listed in {run.shown(run.path / 'requirements.txt')}.",
        "Loading an output or restarting a trial runs the sender's code. Do that only if you trust the sender.",
        sep="\n",
    )


@click.command()
@click.argument("cluster")
@click.option(
    "--off", is_flag=True, help="Stop looking for new runs on the cluster. Attached runs stay."
)
def attach(cluster: str, off: bool) -> None:
    """Show the runs that were started on a cluster itself.

    PROFILE is an SSH profile. Its `workdir` is the project's folder on the cluster.

    \b
    Example:
      expman attach hpc
    """
    project = Project.find()
    if off:
        attaching.detach(project, cluster)
        return say(f"A refresh no longer looks for new runs on {cluster}.")
    new, known, problems = attaching.attach(project, cluster)
    tell(runs=new, remarks=problems)
    refreshing.raise_failures(refreshing.refresh_all(new))
    say(
        f"Attached {plural(len(new), 'run')} from {cluster}."
        + f" {plural(known, 'other run')} had been attached before." * bool(known),
        *(f"  {summary.headline(run, run.snapshot().state)}, from {run.origin}" for run in new),
        *problems,
        "To get the runs that start there later, use `expman refresh` or the sidebar's Refresh.",
        sep="\n",
    )
