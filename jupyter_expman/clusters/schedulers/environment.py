"""The environment variables that a job inherits."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import psutil

from ...freezing.capture.process_settings import OF_THE_KERNEL
from ...model import events as ev
from ..hardware import GPU_VARIABLES
from .base import SCHEDULERS

# Jupyter's tokens and its inline plotting backend must not reach a job.
_JUPYTER = ("JUPYTER", "JPY_", "MPLBACKEND")
_inherited: ContextVar[Mapping[str, str]] = ContextVar("inherited")


@contextmanager
def inheriting(variables: Mapping[str, str]) -> Iterator[None]:
    """Inside the block, jobs get these in place of this process's own."""
    before = _inherited.set(variables)
    try:
        yield
    finally:
        _inherited.reset(before)


def for_local_job() -> dict[str, str]:
    kept = {
        name: value
        for name, value in _inherited.get(os.environ).items()
        if not (name.startswith(_JUPYTER) or OF_THE_KERNEL.fullmatch(name))
    }
    return {**kept, "MPLBACKEND": "Agg"}


def for_batch_job() -> dict[str, str]:
    """Jupyter, or a driver, may run in a job, whose variables would reshape the jobs it submits."""
    dropped = tuple(prefix for s in SCHEDULERS.values() for prefix in s.job_variables)
    needed = {name for s in SCHEDULERS.values() for name in s.site_variables}
    env = {
        name: value
        for name, value in for_local_job().items()
        if name in needed or not name.startswith(dropped + GPU_VARIABLES)
    }
    if (job_id := enclosing_job()) and job_id in env.get("TMPDIR", ""):
        del env["TMPDIR"]  # it goes when that job ends
    return env


def show_only_own_share(launch: ev.Launched) -> None:
    """In a worker: change the variables by which a library would take the whole job for the trial's."""
    for scheduler in SCHEDULERS.values():
        if scheduler.job_id_variable in os.environ:
            for name, value in scheduler.trial_variables(launch).items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value


def user() -> str:
    """Return this process's user, whatever $USER says."""
    return psutil.Process().username()


def enclosing_job() -> str | None:
    """Return the id of the scheduler's job that this process runs in, if any."""
    return _first_set(os.environ, (s.job_id_variable for s in SCHEDULERS.values()))


def node_scratch(env: Mapping[str, str]) -> str | None:
    """Return the folder on the node's own disk that a scheduler has given this job."""
    return _first_set(env, (s.scratch_variable for s in SCHEDULERS.values()))


def _first_set(env: Mapping[str, str], names: Iterable[str]) -> str | None:
    return next(filter(None, map(env.get, filter(None, names))), None)
