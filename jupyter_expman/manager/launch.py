"""Starts a driver: the step that a submission, a resume and a restart have in common."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ..clusters import environment, profiles, resources, runtime
from ..clusters.jobs import NAME_PREFIX, SchedulerError
from ..clusters.schedulers import BATCH, SCHEDULERS
from ..model import events as ev
from ..model.errors import ExpmanError
from ..model.units import parse_duration
from ..store import files, registry, transfer
from ..store.job_folder import JobFolder
from ..store.project import JOBS_DIR, Project
from ..store.run_folder import RunFolder
from .options import LaunchOptions, Resources


@dataclass(frozen=True)
class Plan:
    launch: ev.Launched
    scripts: resources.Scripts


def plan(
    project: Project,
    options: LaunchOptions,
    *,
    uid: str,
    chapter: int,
    python: str,
    workdir: str,
    folder: str | None = None,
    version: int = 1,
) -> Plan:
    """Work out a launch. Nothing is written, and no scheduler is asked."""
    mode, pool = options.mode_and_pool()
    cluster = options.cluster or "local"
    profile = profiles.resolve(cluster, project.root, options.given(Resources))
    timeout = options.trial_timeout
    launch = ev.Launched(
        chapter=chapter,
        # The random part keeps a copy of the project from sharing its jobs' names.
        name=f"{NAME_PREFIX}{uid}-{files.random_name()[:4]}",
        folder=folder or f"{_job_folders(project, profile)}/{uid}-{chapter}",
        version=version,
        mode=mode,
        pool=pool,
        cluster=cluster,
        scheduler=profile.scheduler,
        site="",
        python=python,
        workdir=workdir,
        cores=1,
        env=profile.env,
        retries=options.retries,
        trial_timeout_s=parse_duration("trial_timeout", timeout) if timeout else None,
        options={
            name: value for name, value in options.given(LaunchOptions).items() if name != "include"
        },
        profile=profile.model_dump(exclude_unset=True),
    )
    return Plan(*resources.settle(launch, profile, JobFolder(project.store / launch.folder)))


def approved(planned: Plan) -> Plan:
    """Ask the scheduler whether it would take the jobs, and note whose they will be."""
    scheduler = planned.launch.scheduler
    for role, script in sorted(planned.scripts.items(), reverse=True):
        try:
            BATCH[scheduler].check(script)
        except SchedulerError as error:
            raise resources.refused(role, error, script) from None
    return replace(planned, launch=replace(planned.launch, site=SCHEDULERS[scheduler].site()))


def _job_folders(project: Project, profile: profiles.Profile) -> str:
    if not profile.scratch:
        return JOBS_DIR
    scratch = os.path.expandvars(os.path.expanduser(profile.scratch))
    if "$" in scratch:
        raise ExpmanError(
            f"The profile's scratch ({profile.scratch}) uses a variable that is not set here."
        )
    return (project.root / Path(scratch)).as_posix()


def start(run: RunFolder, planned: Plan) -> None:
    """Fill the job folder and queue the driver. The caller holds the run's submit lease."""
    launch = planned.launch
    folder = run.job_folder(launch)
    folder.mark(run.spec.uid, run.path)
    registry.remember(run)
    for role, script in planned.scripts.items():
        files.write(run.script(launch.chapter, role), script.encode())
    transfer.upload(run, folder, run.snapshot().state)
    files.write(folder.runtime(launch.chapter), runtime.archive())
    folder.job_logs_dir(launch.chapter).mkdir()
    try:
        job_id = SCHEDULERS[launch.scheduler].submit(folder, launch)
    except SchedulerError as error:
        raise (
            resources.refused("driver", error, planned.scripts["driver"])
            if planned.scripts
            else error
        ) from None
    run.extend_chapter(launch.chapter, ev.JobSubmitted(job_id=job_id, role="driver"))


def warnings(run: RunFolder, launch: ev.Launched) -> list[str]:
    found = list(run.manifest(launch.version).warnings)
    job_id = environment.enclosing_job()
    if job_id and launch.scheduler == "local" and launch.mode.startswith("batch"):
        found.append(
            f"This local run lives inside the scheduler's job {job_id}, and ends with that job. "
            "To outlast it, run on a cluster, as with --cluster slurm."
        )
    return found
