"""The commands about clusters: `clusters`, `check`, `usage` and `jobs`."""

from __future__ import annotations

import textwrap

import click

from ..api import usage as run_usage
from ..clusters.check.stages import diagnose
from ..clusters.profile_editing import clusters_of, queues_of
from ..manager.steer.jobs_list import cancel_stray, holdings
from ..manager.sync.refresh import refresh
from ..model.errors import ExpmanError
from ..model.terminal import say
from ..store.project import CONFIG_NAME, Project
from ..store.usage import samples
from ..views.text import summary
from ..views.text.static_table import aligned
from ..views.text.usage import curves_table
from .console import tell
from .lookup import run_or_trial

_SHOWN = ("scheduler", "ssh", "queue", "cores", "memory", "gpus", "walltime")
_SAMPLED = ("cores", "memory_bytes", "gpu_percent", "gpu_memory_bytes")


@click.command()
def clusters() -> None:
    """List the clusters that you can use, and their queues.

    \b
    Example:
      expman clusters
    """
    root = Project.find().root
    listed = clusters_of(root)
    shown = [key for key in _SHOWN if key != "ssh" or any(key in c.settings for c in listed)]
    rows = [
        [c.name, *(str(c.settings.get(key, "")) for key in shown)] for c in listed if not c.problem
    ]
    say(aligned([["cluster", *shown], *rows]))
    notes = [cluster.problem for cluster in listed if cluster.problem]
    tell(
        clusters=[
            {
                "name": c.name,
                **{key: c.settings.get(key) for key in _SHOWN},
                "problem": c.problem or None,
            }
            for c in listed
        ],
        queues=(every_queue := list[object]()),
    )
    for place, queues in queues_of(listed).items():
        if isinstance(queues, ExpmanError):
            notes.append(f"The queues of {place} are not known: {queues}")
        else:
            every_queue += ({"place": place, **queue._asdict()} for queue in queues)
            heading = [f"{place} queue", "state", "longest walltime", "GPUs"]
            say(f"\n{aligned([heading, *map(list, queues)])}")
    advice = f"Profiles go in {root / CONFIG_NAME}. To test one, run `expman check NAME`."
    say("", *notes, advice, sep="\n")


@click.command()
@click.argument("cluster")
@click.option(
    "--pool",
    type=int,
    default=1,
    metavar="N",
    help="Check that the cluster accepts a pool of this size.",
)
def check(cluster: str, pool: int) -> None:
    """Test a cluster with a tiny real run.

    If a stage fails, the command says which setting to change.

    \b
    Examples:
      expman check slurm
      expman check hpc --pool 8
    """
    problem, told, stages = None, {""}, list[object]()
    tell(stages=stages)

    def on_waiting(note: str) -> None:
        if note not in told:
            told.add(note)
            say(f"…  {note}", flush=True)

    for stage in diagnose(Project.find(), cluster, pool, on_waiting):
        stages.append(stage._asdict())
        say(f"{'✕' if stage.problem else '✓'}  {stage.name}", flush=True)
        if stage.advice:
            say(textwrap.indent(stage.advice, "   "), flush=True)
        problem = stage.problem
    if problem:
        raise ExpmanError(
            f"The cluster {cluster!r} does not work yet.\n{textwrap.indent(problem, '  ')}"
        )
    say(f"The cluster {cluster!r} works.")


@click.command()
@click.argument("id", metavar="RUN")
def usage(id: str) -> None:
    """Show what a run's jobs held, and what to ask for next time.

    It ends with the options that would have been enough, and what they would have saved.
    For one trial, it shows the use of CPU, memory and GPU over time.

    \b
    Examples:
      expman usage digits/3
      expman usage digits/3:7
    """
    run, number = run_or_trial(id)
    trials = refresh(run).state.trials
    if number is None:
        used = run_usage.of(run)
        tell(options=used.options, saved=used.saved)
        return say(repr(used))
    nothing = f"{run.id}:{number} has no usage curves. A trial has them once it has run for a few seconds."
    found = samples(run, trials[number])
    tell(
        samples=[
            {
                "attempt": s.attempt,
                "seconds": s.seconds,
                **{n: getattr(s.point, n) for n in _SAMPLED},
            }
            for s in found
        ]
    )
    say("\n".join(curves_table(found)) or nothing)


@click.command()
@click.option(
    "--cancel",
    "key",
    metavar="KEY",
    help="Cancel the jobs of a run whose project was moved or deleted.",
)
def jobs(key: str | None) -> None:
    """List your runs that still have a job or a job folder.

    The list covers all your projects.

    \b
    Example:
      expman jobs
    """
    if key is not None:
        return say(cancel_stray(key))
    held = holdings()
    tell(jobs=[one._asdict() for one in held])
    if not held:
        return say("No run holds a job or a job folder.")
    say(
        aligned(
            [
                ["project", "run", "status", "holds"],
                *([h.project, h.run, h.status, summary.holding(h)] for h in held),
            ]
        )
    )
    say(
        *(f"{h.run}: {h.problem}" for h in held if h.problem),
        "To free these, run `expman cancel` or `expman cleanup` in the run's project.",
        sep="\n",
    )
