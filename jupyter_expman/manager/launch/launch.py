"""Queues a run's jobs: the step that a submission, a resume and a restart have in common."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ... import files
from ...clusters import places, preflight, profiles, resources, runtime, schedulers
from ...clusters.schedulers import environment
from ...clusters.schedulers.base import NAME_PREFIX, SchedulerError
from ...freezing.programs import placeholders
from ...integrations import launchers
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError, KeptAsTextError
from ...model.manifest import Manifest
from ...model.spec import MAX_TRIALS, Param, RunSpec, is_batch
from ...model.state import RunState
from ...model.units import parse_duration
from ...options.declarations import LaunchOptions
from ...options.resources import Resources
from ...parameters.only_if import OnlyIf
from ...search import sampling
from ...store import evaluations, permissions, private, registry, transfer
from ...store.job_folder import JobFolder
from ...store.project import JOBS_DIR, Project
from ...store.run_folder import RunFolder
from ...store.transport import UnreachableError
from ...worker import exit_status
from .. import guards, kinds
from ..masks import is_given_a_secret
from . import budget, by_rule, first_jobs, variables

_KNOWS_RANKS = re.compile(
    r"rank|distributed|training|trainer|lightning|accelerat|fabric", re.IGNORECASE
)
_SILENCE = "EXPMAN_SILENCE"


@dataclass(frozen=True)
class Plan:
    launch: ev.Launched
    scripts: dict[str, resources.Scripts]  # by size
    warnings: list[str]
    trials: int
    successors: int
    is_tried_first: bool = False
    supply: Callable[[JobFolder], None] | None = None  # puts more into the job folder
    behind: Sequence[str] = ()  # another run's jobs, which its first ones wait for

    @property
    def jobs(self) -> list[tuple[ev.Launched, ev.Role, str]]:
        """The scripts that the scheduler gets. A rank's is run inside a job."""
        return [
            (self.launch.sized(size), role, script)
            for size, scripts in self.scripts.items()
            for role, script in scripts.items()
            if role != "rank"
        ]


def plan(
    project: Project,
    options: LaunchOptions,
    manifest: Manifest,
    spec: RunSpec,
    *,
    max_trials: int,
    chapter: int,
    python: str,
    workdir: str,
    trials: int,
    folder: str | None = None,
    version: int = 1,
    state: RunState | None = None,
    spent: Mapping[str, float] | None = None,
) -> Plan:
    """Work out a launch for this many trials. Nothing is written or queued.

    Unless the run is new, give the `state` in which those trials are queued, and the hours that
    it has `spent`.
    """
    uid = spec.uid
    state, scored = state or RunState(spec.size), evaluations.scored_run(project.store, spec)
    ruled = by_rule.sort(options.resources, spec, state, manifest, trials, scored)
    mode, pool, ranks = options.mode_pool_and_ranks()
    cluster = options.cluster or schedulers.DEFAULT.name
    profile = profiles.resolve(cluster, project.root, options.given(Resources))
    settings = profile.model_dump(exclude_unset=True, exclude={"unused"})
    transport = places.trusted_transport_of(settings)
    there = transport.call(places.locate, settings, python, workdir, str(project.root))
    in_store = f"{there['workdir']}/{project.store.name}/" if transport.host else ""
    job_folders = Path(there["scratch"] or in_store + JOBS_DIR).as_posix()
    timeout = options.trial_timeout
    launch = ev.Launched(
        chapter=chapter,
        # The random part keeps a copy of the project from sharing its jobs' names.
        name=f"{NAME_PREFIX}{uid}-{files.random_name()[:4]}",
        folder=folder or f"{job_folders}/{uid}-{chapter}",
        version=version,
        reads_format=ev.FORMAT,
        mode=mode,
        pool=pool,
        ranks=ranks,
        cluster=cluster,
        scheduler=profile.scheduler,
        site="",
        python=there["python"],
        worker_python=there["worker_python"],
        workdir=there["workdir"],
        cores=1,
        env=profile.env,
        retries=options.retries,
        trial_timeout_s=parse_duration("trial_timeout", timeout) if timeout else None,
        silence_s=parse_duration(
            _SILENCE, profile.env.get(_SILENCE) or os.environ.get(_SILENCE, "10m")
        ),
        max_trials=max_trials,
        max_time_s=parse_duration("max_time", options.max_time) if options.max_time else None,
        confirm=options.confirm or 0,
        options={
            name: value for name, value in options.given(LaunchOptions).items() if name != "include"
        },
        profile=settings,
        rules=ruled.rules,
    )
    job_folder = JobFolder.of(launch, project.store, transport)
    launch, scripts, found = transport.call(resources.settle, launch, job_folder, ruled.trials)
    if options.has_budget:
        may_lag = schedulers.of(launch).spans_hosts and job_folder.may_lag()
        launch = budget.applied(replace(launch, may_lag=may_lag), trials, spent or {})
    found += ruled.warnings
    found += _misfits(manifest, launch)
    if profile.unused:
        found.append(
            f"The profile's {', '.join(profile.unused)} applies only to Dask's own workers, and has no effect here. You can remove it."
        )
    return Plan(
        launch,
        scripts,
        found,
        trials,
        first_jobs.successors(launch),
        manifest.is_tried_first,
    )


def _misfits(manifest: Manifest, launch: ev.Launched) -> Iterator[str]:
    """Yield warnings about what the function has brought along to this cluster, or raise."""
    if words := launch.options.get("resume_args"):
        if not (manifest.is_script or manifest.is_command):
            raise ExpmanError(
                f"resume_args is for a script or a command, and {manifest.name} is a function. "
                "Let it call trial.restore(), or look for its files in trial.dir."
            )
        placeholders.check_values([words])
    if manifest.is_command and (launcher := launchers.find(shlex.split(manifest.source))):
        if not launch.sizes:  # or else each trial checks its own
            launchers.check(launcher, launch.ranks, launch.gpus)
    remedy = "Use trial.device inside the function. It is the GPU whenever the trial has one."
    sizes = [launch, *map(launch.sized, launch.sizes)]
    for variable, kind in manifest.devices.items():
        if kind == "cpu" and any(own.gpus and "gpus" in own.profile for own in sizes):
            raise ExpmanError(
                f"{variable} is the CPU, because it was chosen on this machine. "
                "The trials would not use their GPUs. "
                f"{remedy} If you do want the CPU, give the variable a name without 'device'."
            )
        if kind == "cuda" and not any(own.gpus for own in sizes):
            yield f"{variable} is a GPU, but `gpus` asks for none. {remedy}"
    if (
        launch.ranks > 1
        and not manifest.is_command
        and not any(map(_KNOWS_RANKS.search, [*manifest.texts, *manifest.libraries]))
    ):
        yield exit_status.IGNORED_RANK
    notify = launch.options.get("notify")
    if notify and "ssh" not in launch.profile and not shutil.which(os.path.expanduser(notify[0])):
        yield f"There is no program {notify[0]!r} here. Unless the nodes have it, notify will fail. It takes a command, such as 'mail -s done me@example.org'."
    if manifest.secrets and "ssh" in launch.profile:
        yield (
            f"{', '.join(manifest.secrets)} may be secret, so it is not sent to {launch.profile['ssh']}. "
            "Set it in your shell's profile on that host, or give it with `env`."
        )


def approved(planned: Plan) -> Plan:
    """Ask the scheduler whether it would take the jobs, and note whose they will be."""
    launch, warned = planned.launch, list(planned.warnings)
    if batch := places.batch_scheduler_of(launch.profile, launch.server):
        for sized, role, script in planned.jobs:
            try:
                warned += filter(None, [batch.check(script)])
            except SchedulerError as error:
                raise resources.refused(sized, role, error, script) from None
    site = places.scheduler_of(launch).site()
    return replace(planned, launch=replace(launch, site=site), warnings=[*dict.fromkeys(warned)])


class MaybeQueuedError(UnreachableError):
    """The connection was lost just as the jobs were being queued."""


def start(run: RunFolder, planned: Plan) -> None:
    """Fill the job folder and queue the jobs. The caller holds the run's submit lease."""
    with variables.of_run(run, planned.launch):
        _start(run, planned)


def _to_try(run: RunFolder, launch: ev.Launched) -> list[dict[str, Param]]:
    """Choose trials for a program's parser. Code that has been launched before was tried then."""
    spec = run.submitted
    if any(
        isinstance(e, ev.Launched) and e.version == launch.version and e.chapter < launch.chapter
        for e in run.read_events()
    ):
        return []
    if spec.rows is None:
        return [*map(OnlyIf(spec.only_if, spec.grid).kept, preflight.of_grid(spec.grid))]
    return preflight.covering(spec.arguments(number, None) for number in range(spec.size))


def _start(run: RunFolder, planned: Plan) -> None:
    launch = planned.launch
    private.write(run.launch_dir(launch.chapter), launch)
    folder = guards.folder_of(run, launch)
    if run.owns(folder):  # a copy may work in its original's folder, but never gets to delete it
        folder.mark(run.submitted.uid, run.path, **_places_of(run, folder, launch))
        _keep_closed(run, folder, launch)
    registry.remember(run, launch)
    for size, scripts in planned.scripts.items():
        for role, script in scripts.items():
            mode = files.PRIVATE if private.is_private_script(script, launch) else files.OPEN
            files.write(run.script(launch.chapter, role, size), script.encode(), mode=mode)
    transfer.upload(run, folder, state := run.snapshot().state)
    folder.call(runtime.install, folder.runtime(launch.chapter))
    folder.make_launch_folders(launch.chapter)
    if planned.supply:
        planned.supply(folder)
    warned = planned.warnings
    if schedulers.of(launch).has_queue or launch.has_other_python or planned.is_tried_first:
        trials = _to_try(run, launch) if planned.is_tried_first else []
        doubts, packages, texts = folder.call(preflight.load_once, folder, launch, trials)
        if texts and launch.chapter == 1:
            raise KeptAsTextError(*texts)
        warned = warned + doubts
        if packages and launch.has_other_python:
            files.write_json(run.packages_file(launch.chapter), {"packages": packages})
    for text in warned:
        run.extend_chapter(launch.chapter, ev.Warned(text=text))
    pool = launch.pool
    if run.submitted.setup and "successors" not in launch.profile:
        pool = pool if folder.is_set_up(launch.version) else 1  # the others would only hold GPUs
    orders = first_jobs.missing(run.submitted, state, launch, {}, pool)
    if planned.behind:
        orders = [first_jobs.sleepers(launch, planned.behind, planned.trials)]
    kinds.of(run, state).prepare_for_jobs(state)
    try:
        first_jobs.queue(run, folder, launch, orders, planned.successors)
    except SchedulerError as error:
        sized = launch.sized(orders[0].size)
        script = planned.scripts.get(sized.size, {}).get("worker", "")
        raise resources.refused(sized, "worker", error, script) if script else error from None
    except UnreachableError as error:
        raise MaybeQueuedError(
            f"{error}\n{run.id} may or may not have been queued. Refresh it to find out. If it was not queued, resume it."
        ) from None


def _places_of(run: RunFolder, folder: JobFolder, launch: ev.Launched) -> dict[str, str]:
    """Return what the jobs can reach of the project. Through that, runs keep off each other's files."""
    if folder.transport.host:
        return {"store": f"{launch.workdir}/{run.store.name}"}
    return {"store": str(run.store), "downloads": str(run.kept.path)}


def _keep_closed(run: RunFolder, folder: JobFolder, launch: ev.Launched) -> None:
    """A job folder on another disk admits only those whom the project does."""
    with logged(f"close the folders of {run.id} to other users", OSError):
        if is_given_a_secret(run, launch.version):
            permissions.close(run.path)
            folder.call(permissions.close, folder.path)
        elif not run.contains(folder):
            folder.call(permissions.close, folder.path, permissions.admitted_to(run.path))


def warnings(run: RunFolder, state: RunState) -> list[str]:
    launch = guards.launch_of(run, state)
    found = [*run.manifest(launch.version).warnings, *state.warnings]
    job_id = environment.enclosing_job()
    is_here = not schedulers.of(launch).has_queue and "ssh" not in launch.profile
    if job_id and is_here and is_batch(launch.mode):
        found.append(
            f"This local run is inside the scheduler's job {job_id}, and ends when that job ends. "
            "To run for longer, submit to a cluster, for example with --cluster slurm."
        )
    return found


def max_trials(spec: RunSpec, options: LaunchOptions) -> int:
    """Return the number of trials up to which a driver draws. It is 0 unless this is a search."""
    if spec.is_search:
        if not (options.max_trials or options.max_time or options.has_budget):
            raise ExpmanError(
                f"A {spec.strategy} search needs a limit. Give max_trials or max_time, or a budget such as max_gpu_hours. For example: --max-trials 20."
            )
        return min(options.max_trials or MAX_TRIALS, sampling.most_trials(spec))
    if options.max_trials and options.max_trials < spec.size:
        advice = f"To sample {options.max_trials:,} of them, add --strategy random."
        raise ExpmanError(
            f"The {spec.strategy} has {spec.size:,} trials, which is more than max_trials. "
            + (advice if spec.strategy == "grid" else "Leave some rows out.")
        )
    return 0


def drawn_ahead(spec: RunSpec, launch: ev.Launched, state: RunState) -> list[ev.Event]:
    """A random search of a known size is drawn at once, so that its table is whole from the start."""
    wanted = launch.max_trials - state.sampled_count
    if spec.strategy != "random" or launch.max_time_s or launch.budget or wanted <= 0:
        return []
    tried = [sampling.Tried(trial.drawn, None, is_open=False) for trial in state.trials]
    drawn = sampling.suggest(spec, tried, wanted)
    return [ev.Suggested(first=len(tried), trials=drawn)] if drawn else []
