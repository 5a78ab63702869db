"""Submits a new run."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..freezing import freeze
from ..model.errors import ExpmanError, explaining
from ..model.names import check_experiment
from ..model.spec import RunSpec
from ..search import grid as grids
from ..store import files, leases, registry
from ..store.code import Code
from ..store.project import Project
from ..store.run_folder import RunFolder
from . import guards, launch, sameness
from .options import RunOptions, check


@dataclass(frozen=True)
class Prepared:
    experiment: str
    spec: RunSpec
    frozen: freeze.Frozen
    planned: launch.Plan
    options: RunOptions


def prepare(
    project: Project,
    function: Callable[..., Any],
    params: Mapping[str, Any] | None,
    given: Mapping[str, Any],
    workdir: str | None = None,
) -> Prepared:
    """Check and freeze everything. Nothing is written, and no scheduler is asked."""
    options = check(RunOptions, given)
    seed = int.from_bytes(os.urandom(4), "big") if options.seed is None else options.seed
    sweep = grids.build(params, options.strategy, options.max_trials, seed)
    name = freeze.name_of(function)
    experiment = check_experiment(name if options.experiment is None else options.experiment)
    spec = RunSpec(
        files.random_name(),
        time.time(),
        name,
        sweep.grid,
        seed,
        options.objective(),
        options.note,
        sweep.drawn,
    )
    with explaining(f"submit {name}"):
        frozen = freeze.freeze(function, sweep.grid, sweep.objects, options.include)
        planned = launch.plan(
            project,
            options,
            frozen.manifest,
            uid=spec.uid,
            chapter=1,
            trials=spec.size,
            python=sys.executable,
            workdir=workdir or os.getcwd(),
        )
        planned.warnings.extend(sweep.warnings)
        if planned.launch.mode.startswith("batch"):
            spec = sameness.identified(
                spec, function, sweep, options, frozen.manifest, planned.launch
            )
    return Prepared(experiment, spec, frozen, planned, options)


def submit(project: Project, prepared: Prepared) -> RunFolder:
    """Store the run and queue its driver. A failure leaves nothing."""
    spec, frozen = prepared.spec, prepared.frozen
    with explaining(f"submit {spec.function}"):
        planned = launch.approved(prepared.planned)
        with project.staging() as staged, leases.holding(project.store, spec.uid, "submit"):
            staged.write_spec(spec)
            if frozen.objects:
                files.write(staged.objects_file, frozen.objects, durable=True)
            Code(staged.version_dir(1)).write(frozen.manifest, frozen.function)
            staged.write_chapter(1, [planned.launch])
            run = project.add_run(staged, prepared.experiment)
            try:
                launch.start(run, planned)
            except launch.MaybeQueuedError:
                raise
            except BaseException:
                _withdraw(project, run, planned)
                raise
    return run


def _withdraw(project: Project, run: RunFolder, planned: launch.Plan) -> None:
    with suppress(ExpmanError):  # an interrupt may have come just after the driver was queued
        guards.end_jobs(planned.launch)
    with suppress(ExpmanError, OSError):
        guards.folder_of(run, planned.launch).remove(run.spec.uid)
    registry.forget(run)
    project.withdraw(run)
