"""Gives an ended run a new driver, for the trials that have no result."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..freezing import freeze
from ..model import events as ev
from ..model.errors import ExpmanError, explaining
from ..model.manifest import Manifest
from ..model.status import RESUMABLE, Status
from ..model.units import plural
from ..store import files, leases, transfer
from ..store.job_folder import remove_tree
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot
from ..store.transport import UnreachableError
from . import guards, launch
from .options import LaunchOptions, check
from .refresh import refresh


def resume(
    run: RunFolder, function: Callable[..., Any] | None, given: Mapping[str, Any]
) -> list[int]:
    """Queue the canceled, failed and interrupted trials again, and return their numbers."""
    changes = check(LaunchOptions, given)
    if changes.include and function is None:
        raise ExpmanError(
            "include is frozen with the function. Give the function too, as in resume(train, include=…)."
        )
    snapshot = refresh(run, verify=True)
    guards.check_ended(run, snapshot, "resumed")
    trials = [
        number for number, trial in enumerate(snapshot.state.trials) if trial.status in RESUMABLE
    ]
    if trials and not relaunch(run, snapshot, ev.Requeued(trials=trials), changes, function):
        raise ExpmanError(
            f"{run.id} was resumed or changed from somewhere else just now. Refresh to see it."
        )
    return trials


def describe(run: RunFolder, trials: list[int]) -> str:
    if not trials:
        return f"{run.id} has nothing to resume: every trial is complete, stopped or discarded. To run those with changed code, submit a new run."
    return f"Resumed {run.id}: {plural(len(trials), 'trial')} will run again."


def relaunch(
    run: RunFolder,
    snapshot: Snapshot,
    requeue: ev.Event,
    changes: LaunchOptions,
    function: Callable[..., Any] | None = None,
) -> bool:
    """Start a driver on an ended run. Return False if someone else acted on the run first."""
    state, chapter = snapshot.state, snapshot.chapter + 1
    last = guards.launch_of(run, state)
    with explaining(f"resume {run.id}"):
        guards.own_folder(run, state)
        one_at_a_time = {"pool": None} if (changes.mode or "").endswith("sequential") else {}
        options = check(
            LaunchOptions, {**last.options, **one_at_a_time, **changes.given(LaunchOptions)}
        )
        frozen = _freeze_again(run, last, function, changes.include) if function else None
        manifest = frozen.manifest if frozen else run.manifest(last.version)
        planned = launch.plan(
            Project(run.store.parent),
            options,
            manifest,
            uid=run.spec.uid,
            chapter=chapter,
            trials=len(requeue.trials) if isinstance(requeue, ev.Requeued) else 1,
            python=sys.executable if frozen else interpreter(run, last, manifest),
            workdir=workdir(run, manifest),
            folder=None if state.cleaned else last.folder,
            version=last.version,
        )
        if not state.cleaned and planned.launch.profile.get("ssh") != last.profile.get("ssh"):
            raise ExpmanError(
                f"The job folder of {run.id} is {guards.folder_of(run, last)}, which the cluster "
                f"{planned.launch.cluster!r} does not reach. Download the run and clean it up, then resume it."
            )
        planned = launch.approved(planned)
        guards.end_leftover_jobs(run, state)
        with leases.holding(run.store, run.spec.uid, "submit"):
            if frozen:
                version = run.add_version(frozen.manifest, frozen.function)
                planned = replace(planned, launch=replace(planned.launch, version=version))
            if not run.add_chapter(chapter, [*snapshot.verdict, planned.launch, requeue]):
                if frozen:
                    remove_tree(run.version_dir(planned.launch.version))
                return False
            _start(run, planned)
    return True


def _start(run: RunFolder, planned: launch.Plan) -> None:
    try:
        launch.start(run, planned)
    except launch.MaybeQueuedError:
        raise
    except (ExpmanError, OSError) as error:
        reason = f"It could not be resumed. {str(error).partition(chr(10))[0]}"
        with suppress(OSError, UnreachableError):
            run.extend_chapter(
                planned.launch.chapter, ev.RunEnded(status=Status.ERROR, reason=reason)
            )
            transfer.upload_chapters(run, guards.folder_of(run, planned.launch))
        raise


def _freeze_again(
    run: RunFolder, last: ev.Launched, function: Callable[..., Any], include: list[str]
) -> freeze.Frozen:
    carried: list[str] = []
    with suppress(files.DamagedError):
        before = run.manifest(last.version)
        include = [*filter(os.path.exists, before.included), *include]
        if run.objects_file.exists():  # the parameters may need modules that the function does not
            carried = [*before.modules, *before.libraries]
    return freeze.freeze(function, run.spec.grid, [], include, carried)


def workdir(run: RunFolder, manifest: Manifest) -> str:
    return manifest.workdir if os.path.isdir(manifest.workdir) else str(run.store.parent)


def interpreter(run: RunFolder, last: ev.Launched, manifest: Manifest) -> str:
    """Return the Python that froze the function, or else one that can stand in for it."""
    python = manifest.python or last.python
    if os.path.exists(python):
        return python
    if manifest.has_code and manifest.python_version.split(".")[:2] != list(
        platform.python_version_tuple()[:2]
    ):
        raise ExpmanError(
            f"{run.id} was frozen by Python {manifest.python_version} at {python}, which is gone. "
            "Give the function again, as in resume(train)."
        )
    return sys.executable
