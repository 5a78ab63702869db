"""The commands that take results elsewhere."""

from __future__ import annotations

import io
from pathlib import Path

import click

from .. import files
from ..api import report as reports
from ..api.run import Run
from ..model.errors import ExpmanError
from ..model.terminal import say
from ..store.project import Project
from ..views import exports
from .console import Console, pass_console
from .lookup import newest_readable, run_or_trial, whole_runs


@click.command()
@click.argument("id")
@click.option(
    "--what",
    metavar="PART",
    default="output",
    help="What a cell loads: model, history or output.",
    shell_complete=lambda *_: list(exports.LOADABLE),
)
@click.option("--name", metavar="VARIABLE", help="What the cell calls it.")
@click.option("--to", metavar="FILE", help="Write the run's table to this .csv or .json file.")
@click.option(
    "--points", is_flag=True, help="With --to: every logged point, in place of the table."
)
@pass_console
def export(
    console: Console, id: str, what: str, name: str | None, to: str | None, points: bool
) -> None:
    """Make a cell that loads a trial, or write a run's results to a file.

    For a cell, a run stands for its best trial.

    \b
    Examples:
      %expman export digits/3:7 --what model
      expman export digits/3 --to results.csv
      expman export digits/3 --points --to curves.json
    """
    run, trial = run_or_trial(id)
    if to is None and not points:
        number = Run(run).best.number if trial is None else trial
        return console.offer_code(exports.loading_code(run, number, what, name))
    path = Path(to or "").expanduser()
    if trial is not None or path.suffix.lower() not in (".csv", ".json"):
        raise ExpmanError(
            f"--to writes a whole run's table as .csv or .json, as in: export {run.id} --to results.csv. "
            "For a model, export without --to, and save it in the cell that you get."
        )
    from ..views.curves import Curves

    curves = Curves(run, run.snapshot())
    is_csv = path.suffix.lower() == ".csv"
    with files.replacing(path) as file:
        # Without the byte-order mark, Excel misreads accents.
        text = io.TextIOWrapper(file, "utf-8-sig" if is_csv else "utf-8", "replace", newline="")
        (exports.write_csv if is_csv else exports.write_json)(
            exports.points(curves) if points else exports.results(run), text
        )
        text.detach()
    say(f"Wrote {to}. {curves.problem or ''}".strip())


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="RUN...")
@click.option("--html", metavar="FILE", help="Write one interactive page that needs nothing else.")
@click.option("--title", metavar="TEXT", help="Its heading.")
@click.option("--metrics", metavar="NAME,NAME", multiple=True, help="Only these metrics.")
@click.option("--top", type=int, metavar="N", help="Only the best N trials of each run.")
@click.option("--source/--no-source", default=True, help="With the function's source, or without.")
@pass_console
def report(
    console: Console,
    ids: tuple[str, ...],
    html: str | None,
    title: str | None,
    metrics: tuple[str, ...],
    top: int | None,
    source: bool,
) -> None:
    """Put a report in the notebook, or write it as a page.

    \b
    Examples:
      %expman report digits/3 digits/4 --top 5 --title "Learning rates"
      expman report digits/3 --html digits.html
    """
    names = [name for given in metrics for name in given.split(",") if name]
    if made := reports.make(whole_runs(ids), html, title, names, top, source):
        console.show_report(made)


@click.command()
@click.argument("experiment")
@pass_console
def tensorboard(console: Console, experiment: str) -> None:
    """Write an experiment's curves as event files, and open TensorBoard on them.

    \b
    Example:
      %expman tensorboard digits
    """
    from ..tensorboard import event_files

    project = Project.find()
    folder = event_files.export(project, experiment)
    console.open_tensorboard(newest_readable(project.runs(experiment)), folder)
