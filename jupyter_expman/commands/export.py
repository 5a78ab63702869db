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
from ..views.text import exports
from .console import Console, pass_console
from .handover import export_archive
from .lookup import newest_readable, run_or_trial, whole_runs


@click.command()
@click.argument("id")
@click.option(
    "--what",
    metavar="PART",
    default="output",
    help="What the cell loads: model, history or output (the default). With --to, only history.",
    shell_complete=lambda *_: list(exports.LOADABLE),
)
@click.option("--name", metavar="VARIABLE", help="The name of the cell's variable.")
@click.option(
    "--to",
    metavar="FILE",
    help="Write the run's table to this .csv or .json file, or the whole run to this .zip.",
)
@click.option(
    "--points", is_flag=True, help="With --to: write every logged point instead of the table."
)
@click.option(
    "--outputs/--no-outputs",
    default=True,
    help="For a .zip: whether to include the trials' outputs.",
)
@click.option(
    "--files/--no-files",
    "trial_files",
    default=True,
    help="For a .zip: whether to include the trials' files and checkpoints.",
)
@click.option(
    "--unmask",
    metavar="NAME,NAME",
    multiple=True,
    help="For a .zip: keep these values or frozen files, although they look private.",
)
@pass_console
def export(
    console: Console,
    id: str,
    what: str,
    name: str | None,
    to: str | None,
    points: bool,
    outputs: bool,
    trial_files: bool,
    unmask: tuple[str, ...],
) -> None:
    """Load a trial in a new cell, or write a run to a file.

    If you name a run and no trial, the cell loads the best trial.

    \b
    Examples:
      %expman export digits/3:7 --what model
      expman export digits/3 --to results.csv
      expman export digits/3 --to digits-3.zip
      expman export digits/3 --points --to curves.json
    """
    run, trial = run_or_trial(id)
    path = Path(to or "").expanduser()
    if path.suffix.lower() == ".zip":
        if trial is not None or what != "output" or points:
            raise ExpmanError(f"An archive holds a whole run. Write: export {run.id} --to {to}")
        shown = [name for given in unmask for name in given.split(",")]
        return export_archive(run, path, outputs=outputs, trial_files=trial_files, unmask=shown)
    if unmask or not (outputs and trial_files):
        raise ExpmanError(
            "--unmask, --no-outputs and --no-files are for an archive, as in --to run.zip."
        )
    if to is None and not points:
        try:
            number = Run(run).best.number if trial is None else trial
        except ExpmanError as error:
            raise ExpmanError(
                f"{error} To write the whole run to a file, add --to results.csv or --to run.zip."
            ) from None
        return console.offer_code(exports.loading_code(run, number, what, name))
    is_history = what == "history" and not points
    is_of_a_trial = trial is not None or what not in ("output", "history")
    if (is_of_a_trial and not is_history) or path.suffix.lower() not in (".csv", ".json"):
        raise ExpmanError(
            f"--to writes a whole run's table as .csv or .json, as in: export {run.id} --to results.csv. "
            "With --what history, it writes one trial's history. To a .zip file, it writes the whole run. "
            "For a model, export without --to, and save the model in the cell that you get."
        )
    from ..views.analysis.curves import Curves

    curves = Curves(run, run.snapshot())
    if is_history:
        chosen = Run(run).best if trial is None else Run(run).trials[trial]
        records = exports.history(chosen.history())
    else:
        records = exports.points(curves) if points else exports.results(run)
    is_csv = path.suffix.lower() == ".csv"
    with files.replacing(path) as file:
        # Without the byte-order mark, Excel misreads accents.
        text = io.TextIOWrapper(file, "utf-8-sig" if is_csv else "utf-8", "replace", newline="")
        (exports.write_csv if is_csv else exports.write_json)(records, text)
        text.detach()
    say(f"Wrote {to}. {curves.problem or ''}".strip())


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="RUN...")
@click.option("--html", metavar="FILE", help="Write one interactive page that needs nothing else.")
@click.option("--title", metavar="TEXT", help="The report's heading.")
@click.option("--metrics", metavar="NAME,NAME", multiple=True, help="Only these metrics.")
@click.option("--top", type=int, metavar="N", help="Only the best N trials of each run.")
@click.option("--source/--no-source", default=True, help="Whether to include the source code.")
@click.option(
    "--unmask",
    metavar="NAME,NAME",
    multiple=True,
    help="Show these values, although their names look like secrets.",
)
@click.option("--keep-figures", is_flag=True, help="Keep the best trial's figures at full size.")
@pass_console
def report(
    console: Console,
    ids: tuple[str, ...],
    html: str | None,
    title: str | None,
    metrics: tuple[str, ...],
    top: int | None,
    source: bool,
    unmask: tuple[str, ...],
    keep_figures: bool,
) -> None:
    """Put a report in the notebook, or write it as a page.

    \b
    Examples:
      %expman report digits/3 digits/4 --top 5 --title "Learning rates"
      expman report digits/3 --html digits.html
    """
    names, shown = (
        [name for given in option for name in given.split(",") if name]
        for option in (metrics, unmask)
    )
    if made := reports.make(whole_runs(ids), html, title, names, top, source, shown, keep_figures):
        console.show_report(made)


@click.command()
@click.argument("experiment")
@pass_console
def tensorboard(console: Console, experiment: str) -> None:
    """Open TensorBoard on an experiment's curves.

    The curves are first written as event files.

    \b
    Example:
      %expman tensorboard digits
    """
    from ..tensorboard import event_files

    project = Project.find()
    folder = event_files.export(project, experiment)
    console.open_tensorboard(newest_readable(project.runs(experiment)), folder)
