"""The schedulers. Each module owns its commands, directives, variables and job ids."""

from __future__ import annotations

from ...model import events as ev
from ...model.errors import ExpmanError
from . import local, pbs, slurm
from .base import SCHEDULERS, Scheduler, register
from .batch import BatchScheduler

__all__ = ["DEFAULT", "SCHEDULERS", "batch_of", "is_single", "named", "of", "queues_none"]

register(slurm.Slurm())
register(pbs.Pbs(), pbs.Torque())
register(DEFAULT := local.Local())


def named(name: str) -> Scheduler:
    if name not in SCHEDULERS:
        raise ExpmanError(
            f"This jupyter-expman does not know the scheduler {name!r}. Upgrade jupyter-expman."
        )
    return SCHEDULERS[name]


def of(launch: ev.Launched) -> Scheduler:
    """Its commands run on this machine. `places.scheduler_of` also reaches one behind SSH."""
    return named(launch.scheduler).as_for(launch.server, launch.poll_s)


def batch_of(launch: ev.Launched) -> BatchScheduler | None:
    """Return the launch's scheduler if it takes job scripts."""
    return scheduler if isinstance(scheduler := of(launch), BatchScheduler) else None


def queues_none(launch: ev.Launched) -> bool:
    """Tell whether the profile says that jobs submit no jobs."""
    return "successors" in launch.profile or is_single(launch)


def is_single(launch: ev.Launched) -> bool:
    """Tell whether one job holds the whole pool, and submits no other."""
    return launch.profile.get("allocation") == "single" and named(launch.scheduler).has_queue
