"""The commands that take results elsewhere."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..api import exporting
from ..api import report as reports
from ..api.run import Run
from ..model.errors import ExpmanError
from ..model.terminal import say
from ..store.project import Project
from ..views.text import exports
from .console import Console, pass_console, tell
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
    help="Write the run's table to this .csv, .json or .tex file, or the whole run to this .zip.",
)
@click.option(
    "--points", is_flag=True, help="With --to: write every logged point instead of the table."
)
@click.option(
    "--metrics",
    metavar="NAME,NAME",
    multiple=True,
    help="For a .tex: only these metrics, and the objective.",
)
@click.option("--top", type=int, metavar="N", help="For a .tex: only the best N settings.")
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
    help="For a .zip or a .tex: keep these values or frozen files, although they look private.",
)
@pass_console
def export(
    console: Console,
    /,
    id: str,
    what: str,
    name: str | None,
    to: str | None,
    metrics: tuple[str, ...],
    unmask: tuple[str, ...],
    **options: Any,
) -> None:
    """Load a trial into a variable, or write a run to a file.

    If you name a run and no trial, it loads the best trial.

    \b
    Examples:
      %expman export digits/3:7 --what model
      expman export digits/3 --to results.csv
      expman export digits/3 --to table.tex --metrics accuracy,loss
      expman export digits/3 --to digits-3.zip
      expman export digits/3 --points --to curves.json
    """
    run, trial = run_or_trial(id)
    options |= {"metrics": _names(metrics), "unmask": _names(unmask)}
    if to is not None and trial is None and what == "output":
        return tell(file=to, remarks=exporting.export(run, to, **options))
    path = Path(to or "").expanduser()
    if path.suffix.lower() == ".zip":
        raise ExpmanError(f"An archive holds a whole run. Write: export {run.id} --to {to}")
    is_history = what == "history" and path.suffix.lower() in exporting.OF_RECORDS
    is_narrowed = metrics or unmask or options["top"] is not None or options["points"]
    if is_narrowed or not (options["outputs"] and options["trial_files"]):
        raise ExpmanError(
            "--points, --metrics, --top, --unmask, --no-outputs and --no-files are for writing a whole run "
            f"to a file, as in: export {run.id} --points --to curves.csv"
        )
    if to is not None and not is_history:
        raise ExpmanError(
            f"--to writes a whole run's table as .csv, .json or .tex, as in: export {run.id} --to results.csv. "
            "With --what history, it writes one trial's history as .csv or .json. "
            "For a model, export without --to, and save the model in the cell that you get."
        )
    try:
        chosen = Run(run).best if trial is None else Run(run).trials[trial]
    except ExpmanError as error:
        raise ExpmanError(
            f"{error} To write the whole run to a file, add --to results.csv or --to run.zip."
        ) from None
    tell(trial=chosen.number)
    if to is None:
        return console.offer_code(exports.loading_code(run, chosen.number, what, name))
    exporting.write_records(exports.history(chosen.history()), path)
    tell(file=to, remarks=[])
    say(f"Wrote {to}.")


def _names(option: tuple[str, ...]) -> list[str]:
    return [name for given in option for name in given.split(",") if name]


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="RUN...")
@click.option("--metrics", metavar="NAME,NAME", multiple=True, help="Only these metrics.")
@click.option(
    "--over",
    metavar="NAME,NAME",
    multiple=True,
    help="Draw each setting's mean and band over these parameters, such as seed.",
)
@click.option("--x", metavar="METRIC", help="The metric for the x axis, in place of the step.")
@click.option(
    "--backend",
    type=click.Choice(["plotly", "matplotlib"]),
    help="What draws the figure in a notebook. The default is plotly.",
)
@click.option(
    "--to", metavar="FILE", help="Write the figure to this .pdf, .png, .svg or .html file."
)
@pass_console
def plot(
    console: Console,
    ids: tuple[str, ...],
    metrics: tuple[str, ...],
    over: tuple[str, ...],
    x: str | None,
    backend: str | None,
    to: str | None,
) -> None:
    """Plot curves, in the notebook or to a file.

    \b
    Examples:
      %expman plot digits/3 --over seed --x epoch
      expman plot digits/3 digits/4 --metrics val_loss --over seed --to loss.pdf
    """
    from ..api import plotting

    runs = whole_runs(ids)
    if to is not None:
        backend = plotting.backend_for(Path(to), backend)
    figure = plotting.plot(runs, _names(metrics), backend or "plotly", _names(over), x)
    if to is None:
        return console.show_figure(figure)
    plotting.save(figure, Path(to).expanduser())
    tell(file=to)
    say(f"Wrote {to}.")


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
@click.option("--keep-figures", is_flag=True, help="Keep the best trials' figures at full size.")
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
    names, shown = _names(metrics), _names(unmask)
    if made := reports.make(whole_runs(ids), html, title, names, top, source, shown, keep_figures):
        console.show_report(made)
    tell(file=html)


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
