"""How many trials and jobs a filled form makes, as far as is known without asking a cluster."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ...clusters import job_sizes, profiles, schedulers
from ...clusters.schedulers.batch import Site
from ...manager.launch import first_jobs, launch
from ...model import costs
from ...model import events as ev
from ...model.spec import MAX_TRIALS, RunSpec
from ...model.units import parse_duration, plural
from ...options.declarations import RunOptions
from ...options.resources import Resources
from ...parameters import grid


def describe(root: Path, spec: RunSpec, options: RunOptions) -> tuple[str, str]:
    """Return a sentence on the trials, and one on the jobs."""
    limit = launch.max_trials(spec, options)
    mode, pool, ranks = options.mode_pool_and_ranks()
    cluster = options.cluster or schedulers.DEFAULT.name
    profile = profiles.resolve(cluster, root, options.given(Resources))
    given = options.given(RunOptions)
    draft = ev.Launched(
        **dict.fromkeys(("name", "folder", "site", "python", "workdir"), ""),  # type: ignore[arg-type]
        chapter=1,
        version=1,
        cores=1,
        mode=mode,
        pool=pool,
        ranks=ranks,
        cluster=cluster,
        scheduler=profile.scheduler,
        profile=profile.model_dump(exclude_unset=True, exclude={"unused"}),
        options=given,
        max_trials=limit,
        max_time_s=parse_duration("max_time", options.max_time) if options.max_time else None,
        budget=costs.ceilings(given),
        confirm=options.confirm or 0,
    )
    trials = grid.describe(spec, draft)
    return f"{trials[0].upper()}{trials[1:]}.", _jobs(draft, spec.size or limit or MAX_TRIALS)


def _jobs(draft: ev.Launched, trials: int) -> str:
    has_queue, is_single = schedulers.of(draft).has_queue, schedulers.is_single(draft)
    if has_queue:
        wish = job_sizes.Wish(draft.pool, draft.pool_may_grow, trials, draft.ranks, is_single)
        settings = {"cores": 1, "gpus": 0, **draft.profile}
        size = job_sizes.size(settings, Site(), wish, cores_are_given="cores" in draft.profile)
        draft = replace(draft, pool=size.pool, per_job=size.per_job)
    else:
        draft = replace(draft, per_job=draft.profile.get("per_job", 1) if draft.ranks == 1 else 1)
    jobs, at_once = first_jobs.count(draft, trials), plural(min(draft.pool, trials), "trial")
    count = "Jobs" if draft.options.get("resources") else plural(jobs, "job")
    ranks = f", each on {draft.ranks} ranks" * (draft.ranks > 1)
    said = [f"{count} on {draft.cluster}, for {at_once} at a time{ranks}."]
    if has_queue and jobs > 1 and draft.ranks == 1 and "per_job" not in draft.profile:
        said.append("A queue that gives whole nodes needs fewer.")
    if has_queue and not is_single and draft.profile.get("driver", {}).keys() - {"python"}:
        said.append("The driver has a job of its own.")
    if behind := first_jobs.successors(draft):
        said.append(
            f"{plural(behind, 'spare job')} {'waits' if behind == 1 else 'wait'} to take over."
        )
    return " ".join(said)
