"""The commands that look at runs: `list`, `show`, `compare`, `refresh` and `wait`."""

from __future__ import annotations

from dataclasses import asdict

import click

from ..api.run import Run
from ..api.trial_result import TrialResult
from ..manager.masks import Masks
from ..manager.share import attach
from ..manager.sync import refresh as refreshing
from ..model import thinned
from ..model.spec import parent_of
from ..model.terminal import say
from ..model.units import plural
from ..store.project import Project
from ..views.analysis import time_left
from ..views.protocol import run_list, trial_details
from ..views.text import problems, summary
from ..views.text.static_table import Still, aligned
from .console import Console, pass_console, tell
from .lookup import no_runs, run_or_trial, whole_run, whole_runs

_NOTE_LENGTH = 60


@click.command("list")
@click.argument("experiment", required=False)
@click.option(
    "--since",
    metavar="WHEN",
    help="List only runs since a date, or from a recent period such as 3d.",
)
@click.option(
    "--status",
    "statuses",
    multiple=True,
    metavar="NAME",
    help="List only runs with this status. Repeatable.",
)
@click.option(
    "--search",
    metavar="WORDS",
    help="List only runs that have all these words in their name, notes or parameters.",
)
def list_runs(
    experiment: str | None, since: str | None, statuses: tuple[str, ...], search: str | None
) -> None:
    """List the project's runs, as of their last refresh.

    \b
    Examples:
      expman list
      expman list digits --since 2w --status complete
      expman list --search "paper lr=0.01"
    """
    every = run_list.listed(Project.find(), experiment)
    found = run_list.matching(every, since, statuses, search)
    if every and not found:
        tell(runs=[])
        return say(f"None of the {plural(len(every), 'run')} matches.")
    _print_runs(found)


def _print_runs(runs: list[run_list.Listed]) -> None:
    project = Project.find()
    tell(runs=[project.open(one.experiment, one.number) for one in runs])
    if not runs:
        say(no_runs(project))
        return
    cells = [
        ["run", "status", "trials", "cluster", "job folder", "refreshed", "date", "best", "note"]
    ]
    notes = [f"{one.id}: {text}" for one in runs for text in (one.unreadable, *one.remarks) if text]
    for one in runs:
        facts = [
            ", ".join(filter(None, [one.tally, time_left.text(one.left_s)])),
            one.cluster,
            one.job_folder,
            summary.format_time(one.refreshed_at)[:16],
            summary.format_time(one.created)[:16],
            one.lead.short if one.lead else "",
            one.note if len(one.note) <= _NOTE_LENGTH else one.note[: _NOTE_LENGTH - 1] + "…",
        ]
        cells.append([one.id, one.standing, *([""] * len(facts) if one.unreadable else facts)])
    say(aligned(cells), *notes, sep="\n")


@click.command()
@click.argument("id", required=False)
@click.option("--sidebar", is_flag=True, help="Open the view beside the notebook.")
@pass_console
def show(console: Console, id: str | None, sidebar: bool) -> None:
    """Show a run's table and curves, or a trial's log.

    It shows the state at the last refresh.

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
    masked = Masks([run]).message
    said = map(masked, filter(None, [trial.reason, *trial.warnings]))
    say(repr(trial).strip("<>"), *said, sep="\n")
    state = run.snapshot().state
    if parent := parent_of(state.trials[number].drawn):
        say(f"Its parent is {run.id}:{parent.trial}, whose checkpoint it starts from.")
    if state.was_thinned(number):
        say(str(thinned.gone(state, number, run.id)))
    attempts = state.trials[number].attempts
    had = trial_details.resources(run, number)
    for attempt, (start, end) in zip(trial.attempts, attempts, strict=False):
        say(
            f"Attempt {attempt.number} on {attempt.host}, job {attempt.job_id}: {attempt.status}. {masked(attempt.reason)}".strip()
        )
        if had[start.attempt]:
            say(f"  Had {had[start.attempt]}.")
        if used := end and summary.usage(end, end.time - start.time):
            say(f"  Used {used}.")
    log = trial_details.as_on_screen(trial.logs())
    tell(log=log, traceback=trial.error, attempts=[*map(asdict, trial.attempts)])
    say(masked(log), end="")
    if number in state.failed_by_code():
        say(problems.how_to_fix(run, state, trial.number))


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="RUN...")
@click.option("--sidebar", is_flag=True, help="Open the view beside the notebook.")
@pass_console
def compare(console: Console, ids: tuple[str, ...], sidebar: bool) -> None:
    """Show runs side by side.

    It also shows the differences in their parameters and code.

    \b
    Example:
      %expman compare digits/3 digits/4 resnet/1
    """
    console.show(whole_runs(ids), sidebar=sidebar)


@click.command()
@click.argument("id", required=False, metavar="[RUN]")
def refresh(id: str | None) -> None:
    """Fetch new statuses, metrics and logs.

    Without RUN, all runs are refreshed.

    \b
    Examples:
      expman refresh
      expman refresh digits/3
    """
    if id is not None:
        refreshing.refresh(run := whole_run(id))
        return say(Still.of(run).text())
    problems = attach.look_for_new(Project.find())
    visits = refreshing.refresh_all(Project.find().runs())
    _print_runs(run_list.listed(Project.find()))
    refreshing.raise_failures(visits, problems)


@click.command()
@click.argument("id", metavar="RUN")
@click.option(
    "--timeout", metavar="TIME", help="Stop waiting after this long, such as 2h. The run continues."
)
def wait(id: str, timeout: str | None) -> Run:
    """Wait until a run has ended, then show it.

    The exit code is 0 if the run is complete or stopped. It is 1 if the run or a trial failed,
    3 if the run was canceled, and 124 after the timeout.

    \b
    Example:
      expman wait digits/3 && expman download digits/3
    """
    waited = Run(run := whole_run(id)).wait(timeout)
    say(Still.of(run).text())
    return waited
