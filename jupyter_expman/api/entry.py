"""The package's functions: start a run, or find one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..manager.submit import submit
from ..model.errors import ExpmanError, explaining
from ..model.names import parse_address
from ..search import grid
from ..store.project import Project
from .run import Run, follow


def run(
    function: Callable[..., Any], params: Mapping[str, Any] | None = None, **options: Any
) -> Run:
    """Run a function once for each combination of parameters.

    In `params`, a list, range or 1-d array is swept, and anything else is a constant. The call
    waits and shows progress, unless `cluster` or a batch mode is given: then it returns at once.

    >>> run = expman.run(train, {"lr": [1e-3, 1e-2], "hidden": 64}, maximize="accuracy")
    >>> run = expman.run(train, {"lr": [1e-3, 1e-2]}, cluster="slurm", pool=2, gpus=1)

    Options:
        experiment, note, maximize, minimize, seed, include: what is run, and how it is ranked.
        mode, cluster, pool: where, and how many trials at a time.
        cores, memory, gpus, walltime, queue, account, env: for each worker, over the profile.
        retries, trial_timeout: what happens to a trial that fails or hangs.
    """
    folder = submit(Project.find(), function, params, options)
    print(f"{folder.id}: {grid.describe(folder.spec.grid)}", flush=True)
    follow(folder)
    return Run(folder)


def get(id: str) -> Run:
    """Return a run as of its last refresh. An experiment's name stands for its latest run.

    >>> expman.get("digits/3"), expman.get("digits")
    """
    address = parse_address(id)
    if address.trial is not None:
        whole = id.rpartition(":")[0]
        raise ExpmanError(f"{id} is a trial. Use expman.get({whole!r}).trials[{address.trial}].")
    with explaining("read the project"):
        folder = Project.find().run(address)
        folder.snapshot()  # says now if the run cannot be read
    return Run(folder)


def runs(experiment: str | None = None) -> list[Run]:
    """Return the project's runs, or one experiment's, each experiment's oldest first.

    >>> [run.id for run in expman.runs("digits")]
    """
    with explaining("read the project"):
        return [Run(folder) for folder in Project.find().runs(experiment)]
