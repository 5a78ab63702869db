"""Submits a new run."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.capture import checks, freeze
from ...log import logged
from ...model import events as ev
from ...model import thinned
from ...model.errors import ExpmanError, explaining
from ...model.names import check_experiment
from ...model.signatures import Signature
from ...model.spec import RunSpec, is_batch, is_distribution
from ...model.state import RunState
from ...options.declarations import NO_PRUNING, RunOptions, check
from ...parameters import grid as grids
from ...parameters.tables.sheet import Callee
from ...store import leases, registry
from ...store.frozen_code import Code
from ...store.project import Project
from ...store.run_folder import RunFolder
from .. import guards
from . import budget, duplicate_runs, launch, start_from, variables


@dataclass(frozen=True)
class Prepared:
    experiment: str
    spec: RunSpec
    frozen: freeze.Frozen
    planned: launch.Plan
    options: RunOptions
    earlier: RunFolder | None = None  # the run that it repeats, whose added objects it may use
    texts: Sequence[str] = ()  # those in it that may name data
    events: Sequence[ev.Event] = ()  # that follow its launch

    def first_events(self, launched: ev.Launched) -> list[ev.Event]:
        return [launched, *launch.drawn_ahead(self.spec, launched, RunState(0)), *self.events]


def prepare(
    project: Project,
    function: Callable[..., Any],
    params: Any,
    given: Mapping[str, Any],
    workdir: str | None = None,
) -> Prepared:
    """Check and freeze everything. Nothing is written or queued."""
    options = for_optuna(function, check(RunOptions, given))
    seed = options.seed_or_new()
    sweep = sweep_of(project, function, params, options)
    name = freeze.name_of(function)
    experiment = check_experiment(name if options.experiment is None else options.experiment)
    spec = new_spec(project, experiment, name, sweep, seed, options)
    objects = list(sweep.objects)
    if options.setup:
        checks.check_setup(options.setup, label := freeze.name_of(options.setup))
        spec = replace(spec, setup={"show": label, "object": len(objects)})
        objects.append(("setup", options.setup))
    with explaining(f"submit {name}"):
        frozen = freeze.freeze(
            function,
            spec.examples(),
            objects,
            options.include,
            (),
            spec.suggests,
            options.config_file,
        )
        sweep.check_gaps(name, frozen.manifest.parameters)
        spec, doubts = start_from.applied(project, spec, options.start_from, frozen.manifest)
        limit = launch.max_trials(spec, options)
        planned = launch.plan(
            project,
            options,
            frozen.manifest,
            spec,
            chapter=1,
            trials=spec.size or limit,
            max_trials=limit,
            python=sys.executable,
            workdir=workdir or os.getcwd(),
        )
        planned.warnings.extend([*sweep.warnings, *doubts])
        texts: list[str] = []
        if is_batch(planned.launch.mode):
            spec, texts = duplicate_runs.identified(
                spec, function, sweep, options, frozen.manifest, planned.launch
            )
            if not spec.fingerprint:
                planned.warnings.append(
                    "It is not known whether this run repeats an earlier one, because one of its values cannot be compared. "
                    "So running this cell again, for example with Run All, submits a new run."
                )
    return Prepared(experiment, spec, frozen, planned, options, texts=texts)


def for_optuna(function: Callable[..., Any], options: RunOptions) -> RunOptions:
    """An Optuna objective gets what Optuna would give it: a Bayesian search, and median pruning."""
    if not checks.is_optunas(function) or options.strategy == "grid":
        return options
    if not options.objectives() and not options.strategy:
        raise ExpmanError(
            f"{freeze.name_of(function)} is an Optuna objective, so it needs a direction. "
            "Give --minimize result or --maximize result, and --max-trials."
        )
    may_prune = "should_prune" in checks.names_used(function) and len(options.objectives()) == 1
    prune = options.prune or ("median" if may_prune else None)
    return options.model_copy(update={"strategy": options.strategy or "bayes", "prune": prune})


def sweep_of(
    project: Project, function: Callable[..., Any], params: Any, options: RunOptions
) -> grids.Sweep:
    callee = Callee.of(function, freeze.name_of(function))
    if (
        (suggests := checks.is_optunas(function))
        or checks.reads_wandb_config(function)
        or options.config_file
    ):
        callee = replace(callee, takes_any=True)
    sweep = grids.build(
        params, options.strategy, options.where, callee, project.runs, options.only_if
    )
    sweep = for_budget(sweep, options)
    for name in sweep.grid:
        if name in RunOptions.model_fields and not callee.takes(name):
            raise ExpmanError(
                f"{callee.name} has no parameter {name!r}. The option of that name is written "
                f"--{name.replace('_', '-')} on a command line, and as a keyword of run() in Python."
            )
    # Its suggestions may be made by a library, where they cannot be seen.
    has_no_other_space = sweep.strategy == "bayes" and all(
        len(v) == 1 and not is_distribution(v[0]) for v in sweep.grid.values()
    )
    return replace(
        sweep, suggests=suggests or (has_no_other_space and "trial" in Signature.of(function).named)
    )


def new_spec(
    project: Project,
    experiment: str,
    function: str,
    sweep: grids.Sweep,
    seed: int,
    options: RunOptions,
) -> RunSpec:
    objectives = options.objectives()
    is_auto = _is_budgeted_search(sweep, options) and len(objectives) == 1
    prune = "" if options.prune == NO_PRUNING else options.prune or "auto" * is_auto
    if prune and len(objectives) > 1:
        raise ExpmanError(
            "Pruning uses only one objective, so it would stop trials that are good at the other objective. Leave prune out."
        )
    if not objectives and (prune or sweep.strategy == "bayes"):
        raise ExpmanError(
            f"{'Pruning' if prune else 'A Bayesian search'} needs an objective. "
            "Name a metric, as in --maximize val_acc or --minimize loss."
        )
    spec = RunSpec(
        uid=files.random_name(),
        created=time.time(),
        function=function,
        grid=sweep.grid,
        seed=seed,
        note=options.note,
        output_path=_output_path(project, experiment, options.output_path),
        strategy=sweep.strategy,
        rows=sweep.rows,
        where=options.where.strip(),
        only_if=sweep.only_if,
        prune=prune,
        parse=options.parse,
        capture=options.capture,
        nested=sweep.nested,
        suggests=sweep.suggests,
    ).ranked_by(objectives)
    budget.check_confirm(spec, options.confirm)
    thinned.check(spec, options.keep_best)
    return spec


def for_budget(sweep: grids.Sweep, options: RunOptions) -> grids.Sweep:
    is_open = not options.strategy and _is_budgeted_search(sweep, options)
    return replace(sweep, strategy="bayes") if is_open else sweep


def _is_budgeted_search(sweep: grids.Sweep, options: RunOptions) -> bool:
    """Such a run gets the strategy and the pruning that make the most of its hours."""
    has_distribution = any(is_distribution(values[0]) for values in sweep.grid.values())
    return options.has_budget and has_distribution and bool(options.objectives())


def _output_path(project: Project, experiment: str, given: str | None) -> str:
    """A new experiment takes the one that is given. All its later runs use that."""
    known = project.output_path(experiment)
    if given is None:
        return known or ""
    path = Path(given).expanduser().resolve()
    wanted = (
        path.relative_to(project.root) if path.is_relative_to(project.root) else path
    ).as_posix()
    if known is not None and known != wanted:
        raise ExpmanError(
            f"The experiment {experiment!r} keeps its outputs in {known or project.store.name}. "
            "Leave output_path out, or name a new experiment."
        )
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if (
        path.is_relative_to(project.store)
        or not nearest.is_dir()
        or not os.access(nearest, os.W_OK)
    ):
        raise ExpmanError(
            f"output_path={given!r} must be a folder that you can write to, outside {project.store.name}."
        )
    return wanted


def submit(project: Project, prepared: Prepared) -> RunFolder:
    """Store the run and queue its jobs. A failure leaves nothing."""
    spec, frozen = prepared.spec, prepared.frozen
    with explaining(f"submit {spec.function}"):
        planned = launch.approved(prepared.planned)
        with project.staging() as staged, leases.holding(project.store, spec.uid, "submit"):
            staged.write_spec(spec)
            if frozen.objects:
                files.write(staged.objects_file, frozen.objects, durable=True)
            if earlier := prepared.earlier:
                if inherited := variables.stored(earlier):
                    variables.store(staged, inherited)
                for name in files.names_in(earlier.added_objects_dir):
                    pickled = (earlier.added_objects_dir / name).read_bytes()
                    files.write(staged.added_objects_dir / name, pickled, durable=True)
            Code(staged.version_dir(1)).write(frozen.manifest, frozen.function, frozen.copied_from)
            staged.write_chapter(1, prepared.first_events(planned.launch))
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
    with logged(
        f"cancel the jobs of {run.id}", ExpmanError
    ):  # an interrupt may have come just after they were queued
        guards.end_jobs(planned.launch)
    with logged(f"remove the job folder of {run.id}", ExpmanError, OSError):
        guards.folder_of(run, planned.launch).remove(run.submitted.uid)
    registry.forget(run)
    project.withdraw(run)
