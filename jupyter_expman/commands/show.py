"""The commands that look at runs: `list`, `show`, `compare` and `refresh`."""

from __future__ import annotations

import click

from ..api.trial_result import TrialResult
from ..manager import attach
from ..manager import refresh as refreshing
from ..model.errors import ExpmanError
from ..model.terminal import say
from ..store.project import Project
from ..store.run_folder import RunFolder
from ..views import summary, trial_details
from ..views.static_table import Still, aligned
from .console import Console, pass_console
from .lookup import no_runs, run_or_trial, whole_run, whole_runs


@click.command("list")
@click.argument("experiment", required=False)
def list_runs(experiment: str | None) -> None:
    """List the project's runs, as of their last refresh.

    \b
    Examples:
      expman list
      expman list digits
    """
    _print_runs(Project.find().runs(experiment))


def _print_runs(runs: list[RunFolder]) -> None:
    if not runs:
        say(no_runs(Project.find()))
        return
    cells = [["run", "status", "trials", "cluster", "job folder", "refreshed"]]
    notes = []
    for run in runs:
        try:
            snapshot = run.snapshot()
        except ExpmanError as error:
            cells.append([run.id, "unreadable", "", "", "", ""])
            notes.append(f"{run.id}: {error}")
            continue
        state, refreshed = snapshot.state, snapshot.refreshed
        cluster, kept = (
            state.launch.cluster if state.launch else "",
            "cleaned up" if state.cleaned else "kept",
        )
        cells.append(
            [
                run.id,
                summary.standing(state),
                summary.tally(state),
                cluster,
                kept,
                summary.format_time(refreshed.time),
            ]
        )
        notes += [
            f"{run.id}: {text}" for text in (summary.reason(snapshot), refreshed.error) if text
        ]
    say(aligned(cells), *notes, sep="\n")


@click.command()
@click.argument("id", required=False)
@click.option("--sidebar", is_flag=True, help="Dock the view beside the notebook.")
@pass_console
def show(console: Console, id: str | None, sidebar: bool) -> None:
    """Show a run's table and curves, or a trial's log, as of the last refresh.

    \b
    Examples:
      %expman show                    the project, open at its newest run
      %expman show digits --sidebar   the latest run of digits
      expman show digits/3:7          one trial
    """
    run, number = run_or_trial(id)
    if number is None:
        return console.show([run], sidebar=sidebar, browse=id is None)
    trial = TrialResult(run, number)
    say(repr(trial).strip("<>"), *filter(None, [trial.reason, *trial.warnings]), sep="\n")
    attempts = run.snapshot().state.trials[number].attempts
    for attempt, (start, end) in zip(trial.attempts, attempts, strict=False):
        say(
            f"Attempt {attempt.number} on {attempt.host}, job {attempt.job_id}: {attempt.status}. {attempt.reason}".strip()
        )
        if used := end and summary.usage(end, end.time - start.time):
            say(f"  Used {used}.")
    say(trial_details.as_on_screen(trial.logs()), end="")
    if number in run.snapshot().state.failed_by_code():
        say(summary.mending(run, trial.reason or ""))


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="RUN...")
@click.option("--sidebar", is_flag=True, help="Dock the view beside the notebook.")
@pass_console
def compare(console: Console, ids: tuple[str, ...], sidebar: bool) -> None:
    """Show runs together, with how their parameters and source differ.

    \b
    Example:
      %expman compare digits/3 digits/4 resnet/1
    """
    console.show(whole_runs(ids), sidebar=sidebar)


@click.command()
@click.argument("id", required=False, metavar="[RUN]")
def refresh(id: str | None) -> None:
    """Fetch what is new from the cluster, for one run or for all.

    \b
    Examples:
      expman refresh
      expman refresh digits/3
    """
    if id is not None:
        refreshing.refresh(run := whole_run(id))
        return say(Still.of(run).text())
    problems = attach.look_for_new(project := Project.find())
    visits = refreshing.refresh_all(runs := project.runs())
    _print_runs(runs)
    refreshing.raise_failures(visits, problems)
