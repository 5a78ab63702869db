"""The package's functions: start a run, or find one."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from ..manager.launch import duplicate_runs, first_jobs, sweep_files
from ..manager.launch.submit import Prepared, prepare, submit
from ..manager.steer import rank
from ..manager.steer.jobs_list import Holding, holdings
from ..model.errors import ExpmanError, explaining
from ..model.names import parse_id
from ..model.secrets import safe
from ..model.spec import shown
from ..model.state import RunState
from ..model.status import FAILED
from ..model.terminal import say
from ..model.units import format_value
from ..options.declarations import FilePath, RunOptions, check
from ..options.descriptions import documented
from ..parameters import grid
from ..store import private, table_cache
from ..store.project import Project
from ..views.text.static_table import MAX_ROWS, aligned
from ..views.text.summary import headline
from .live_progress import follow
from .run import Run

if TYPE_CHECKING:
    import os

    import pandas as pd

    from ..manager.launch.debug import Debugged

Params: TypeAlias = (
    "Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | str | os.PathLike[str] | None"
)


# Editors read the last overload. It repeats the names and types of `RunOptions`, and a test compares them.
@overload
def run(  # type: ignore[overload-overlap]  # a flag that is only known to be a bool gives a Run
    function: Callable[..., Any] | None = None,
    params: Params = None,
    *,
    dry_run: Literal[True],
    **options: Any,
) -> None: ...
@overload
def run(  # type: ignore[overload-overlap]  # a flag that is only known to be a bool gives a Run
    function: Callable[..., Any] | None = None,
    params: Params = None,
    *,
    debug: Literal[True],
    **options: Any,
) -> None: ...
@overload
def run(
    function: Callable[..., Any] | None = None,
    params: Params = None,
    *,
    cluster: str | None = None,
    pool: int | None = None,
    ranks: int | None = None,
    resources: str | Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    max_memory: str | None = None,
    mode: str | None = None,
    retries: int | None = None,
    trial_timeout: str | float | None = None,
    max_trials: int | None = None,
    max_time: str | float | None = None,
    max_gpu_hours: float | None = None,
    max_core_hours: float | None = None,
    confirm: int | None = None,
    keep_best: int | None = None,
    include: FilePath | Sequence[FilePath] | None = None,
    signal: str | None = None,
    resume_args: str | Sequence[str] | None = None,
    shared: FilePath | Sequence[FilePath] | None = None,
    notify: str | Sequence[str] | None = None,
    cores: int | None = None,
    memory: str | None = None,
    gpus: float | str | None = None,
    per_job: int | None = None,
    walltime: str | None = None,
    queue: str | int | None = None,
    account: str | int | None = None,
    env: dict[str, Any] | None = None,
    maximize: str | Sequence[str] | None = None,
    minimize: str | Sequence[str] | None = None,
    experiment: str | None = None,
    output_path: FilePath | None = None,
    note: str | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    where: str | None = None,
    only_if: str | Sequence[str] | Mapping[str, str] | None = None,
    start_from: object | None = None,
    prune: str | None = None,
    parse: str | Sequence[str] | None = None,
    config_file: FilePath | None = None,
    capture: bool | None = None,
    setup: Callable[[], Any] | None = None,
    again: bool | None = None,
    debug: bool | None = None,
    dry_run: bool | None = None,
) -> Run: ...
@documented(RunOptions)
def run(
    function: Callable[..., Any] | None = None, params: Params = None, **options: Any
) -> Run | None:
    """Run a function once for each combination of parameters, and return the `Run`.

    The call waits for the run and shows its progress. With `cluster` or a batch mode, it returns
    at once. With `dry_run` or `debug`, it returns None. An option that is None has its default.

    Args:
        function: The function to call in each trial, or an `expman.script` or `expman.command`.
            You can leave it out if `params` is a W&B sweep file that names its program.
        params: The parameters. In a dict, a list, range or 1-d array is swept, a distribution is
            sampled, and any other value is a constant. A list of dicts, a DataFrame, or the path
            of a CSV or Excel (.xlsx) file gives one trial for each row. The path of a W&B sweep
            file gives the search that the file describes.

    >>> run = expman.run(train, {"lr": [1e-3, 1e-2], "hidden": 64}, maximize="accuracy")
    >>> run = expman.run(train, {"lr": [1e-3, 1e-2]}, cluster="slurm", pool=2, gpus=1)
    """
    project = Project.find()
    function, params, options = sweep_files.applied(function, params, options)
    if (checked := check(RunOptions, options)).debug and not checked.dry_run:
        from ..manager.launch.debug import debug

        say(_after_debugging(debug(project, function, params, checked)))
        return None
    prepared = prepare(project, function, params, options)
    saving = duplicate_runs.widened(
        project, prepared.experiment, prepared.spec, prepared.frozen.manifest
    )
    if prepared.options.dry_run:
        say(*filter(None, [saving, _preview(prepared)]), sep="\n")
        return None
    same = (
        None
        if prepared.options.again
        else duplicate_runs.find(project, prepared.experiment, prepared.spec, [*prepared.texts])
    )
    if same:
        state = same.snapshot().state
        resume = " To run its failed trials again, resume it." * any(
            t.status in FAILED for t in state.trials
        )
        say(
            f"The same code, data, parameters and options were submitted before: {headline(same, state)}.\n"
            f"Nothing new was submitted. For a new run, add --again (again=True).{resume}"
        )
        if rank.as_submitted(same):
            goals = " and ".join(objective.label for objective in same.submitted.objectives)
            say(f"{same.id} is ranked by {goals} again, as this call asks.")
        return Run(same)
    folder = submit(project, prepared)
    say(f"{folder.id}: {grid.describe(folder.submitted, prepared.planned.launch)}", flush=True)
    if saving:
        say(saving, flush=True)
    follow(folder)
    return Run(folder)


def _after_debugging(done: Debugged) -> str:
    values = {**done.params, **done.metrics}
    table = aligned(
        [["trial", *values], ["0", *map(format_value, map(safe, values, values.values()))]]
    )
    return "\n".join(
        [
            table,
            *done.remarks,
            "The first trial ran here, for debugging. Nothing was submitted or kept.",
        ]
    )


def _preview(prepared: Prepared) -> str:
    spec, launch = prepared.spec, prepared.planned.launch
    trials = RunState(spec.size).after(prepared.first_events(launch)).trials
    rows = []
    for number, trial in enumerate(trials[:MAX_ROWS]):
        params = spec.params(number, trial.drawn)
        cells = (
            format_value(safe(name, shown(params[name]))) if name in params else ""
            for name in spec.grid
        )
        rows.append([str(number), *cells])
    by_rule = {"": ""} | {str(n): f" where {r['where']}" for n, r in enumerate(launch.rules, 1)}
    return "\n".join(
        [
            f"{prepared.experiment}: {grid.describe(spec, launch)}, on {launch.cluster} with a pool of {launch.pool}"
            + f", and {launch.ranks} ranks for each trial" * (launch.ranks > 1),
            aligned([["trial", *spec.grid], *rows])
            if rows
            else "The search chooses its trials while it runs.",
            *([f"…and {len(trials) - len(rows):,} more."] if len(trials) > len(rows) else []),
            *(
                [first_jobs.describe(launch, prepared.planned.trials)]
                if prepared.planned.scripts
                else []
            ),
            *(
                f"\nThe {role}'s script{where}:\n{private.shown_script(script, launch)}"
                for size, where in by_rule.items()
                for role, script in sorted(prepared.planned.scripts.get(size, {}).items())
            ),
            *(
                [f"Each worker starts as: {shlex.join(private.public(launch).worker_python)} …"]
                * ("launcher" in launch.profile)
            ),
            *(
                f"Warning: {warning}"
                for warning in (*prepared.frozen.manifest.warnings, *prepared.planned.warnings)
            ),
            "This was a dry run: nothing was submitted.",
        ]
    )


def get(id: str) -> Run:
    """Return a run, as of its last refresh.

    Args:
        id: A run's id, such as "digits/3". An experiment's name gives its latest run.

    >>> expman.get("digits/3"), expman.get("digits")
    """
    named = parse_id(id)
    if named.trial is not None:
        whole = id.rpartition(":")[0]
        raise ExpmanError(f"{id} is a trial. Use expman.get({whole!r}).trials[{named.trial}].")
    with explaining("read the project"):
        folder = Project.find().run(named)
        if not table_cache.read(folder):
            folder.snapshot()  # says now if the run cannot be read
    return Run(folder)


def runs(experiment: str | None = None) -> list[Run]:
    """Return the project's runs. Within each experiment, the oldest run comes first.

    Args:
        experiment: Return only the runs of this experiment.

    >>> [run.id for run in expman.runs("digits")]
    """
    with explaining("read the project"):
        return [Run(folder) for folder in Project.find().runs(experiment)]


def jobs() -> pd.DataFrame:
    """Return a DataFrame of your runs that still have a job or a job folder, in every project.

    The runs are refreshed first.

    >>> expman.jobs()[["project", "run", "status", "size"]]
    """
    import pandas as pd

    return pd.DataFrame(holdings(), columns=list(Holding._fields)).drop(columns="key")
