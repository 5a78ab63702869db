"""The commands about clusters: `clusters`, `check` and `jobs`."""

from __future__ import annotations

import textwrap

import click

from ..clusters import profiles
from ..clusters.schedulers import BATCH
from ..manager.diagnose import diagnose
from ..manager.monitor import holdings
from ..model.errors import ExpmanError
from ..store.project import CONFIG_NAME, Project
from ..views import summary
from ..views.still import aligned

_SHOWN = ("scheduler", "queue", "cores", "memory", "gpus", "walltime")


@click.command()
def clusters() -> None:
    """List the clusters that can be named, and the schedulers' queues.

    \b
    Example:
      expman clusters
    """
    root = Project.find().root
    cells, notes, schedulers = [["cluster", *_SHOWN]], [], set()
    for name in profiles.names(root):
        try:
            profile = profiles.resolve(name, root, {})
        except ExpmanError as error:
            notes.append(str(error))
            continue
        cells.append([name, *(str(getattr(profile, key) or "") for key in _SHOWN)])
        schedulers.add(profile.scheduler)
    print(aligned(cells))
    for scheduler in sorted(schedulers & set(BATCH)):
        try:
            queues = BATCH[scheduler].queues()
        except ExpmanError as error:
            notes.append(f"The queues of {scheduler} are not known: {error}")
            continue
        print(
            f"\n{aligned([[f'{scheduler} queue', 'state', 'longest walltime', 'GPUs'], *map(list, queues)])}"
        )
    print(
        "", *notes, f"Profiles go in {root / CONFIG_NAME}. `expman check NAME` tries one.", sep="\n"
    )


@click.command()
@click.argument("cluster")
@click.option(
    "--pool", type=int, default=1, metavar="N", help="The pool that there should be room for."
)
def check(cluster: str, pool: int) -> None:
    """Try a cluster with a tiny real run, and say which setting mends what fails.

    \b
    Examples:
      expman check slurm
      expman check hpc --pool 8
    """
    problem = None
    for stage in diagnose(
        Project.find(), cluster, pool, lambda note: print(f"…  {note}", flush=True)
    ):
        print(f"{'✕' if stage.problem else '✓'}  {stage.name}", flush=True)
        problem = stage.problem
    if problem:
        raise ExpmanError(
            f"The cluster {cluster!r} does not work yet.\n{textwrap.indent(problem, '  ')}"
        )
    print(f"The cluster {cluster!r} works.")


@click.command()
def jobs() -> None:
    """List your runs that still hold a job or a job folder, in every project.

    \b
    Example:
      expman jobs
    """
    if not (held := holdings()):
        return print("No run holds a job or a job folder.")
    print(
        aligned(
            [
                ["project", "run", "status", "holds"],
                *([h.project, h.run, h.status, summary.holding(h)] for h in held),
            ]
        )
    )
    print(
        *(f"{h.run}: {h.problem}" for h in held if h.problem),
        "Use cancel or cleanup in a run's project.",
        sep="\n",
    )
