"""Gives an ended run a new driver, for the trials that have no result."""

from __future__ import annotations

import os
import platform
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ... import files
from ...control import run_endings
from ...files import remove_tree
from ...freezing.capture import freeze, modules
from ...log import logged
from ...model import costs, thinned
from ...model import events as ev
from ...model.errors import ExpmanError, explaining
from ...model.manifest import Manifest, minor
from ...model.spec import RunSpec, note_in, shares_trials
from ...model.state import RunState
from ...model.status import RESUMABLE, Cause
from ...model.units import format_duration, parse_duration, plural
from ...options.declarations import LaunchOptions, check
from ...search import confirming, sampling
from ...store import leases, transfer, usage
from ...store.frozen_code import Code
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from ...store.transport import UnreachableError
from .. import guards, kinds
from ..sync.refresh import refresh
from . import budget, changed_data, launch, renamed_clusters


class Resumed(NamedTuple):
    again: int = 0  # trials
    draws: bool = False  # the search goes on
    same_code: bool = False  # runs trials that failed by its fault
    confirms: bool = False  # the leading settings lack seeds


def resume(
    run: RunFolder,
    function: Callable[..., Any] | None,
    given: Mapping[str, Any],
    again: bool = False,
) -> Resumed:
    """Queue the canceled, failed and interrupted trials again, and let a search go on."""
    changes = check(LaunchOptions, given, "resume")
    if changes.include and function is None:
        raise ExpmanError(
            "include is frozen with the function. Give the function too, as in resume(train, include=…)."
        )
    snapshot = refresh(run, verify=True)
    (kind := kinds.of(run, snapshot.state)).check("resume", snapshot.state)
    if function:
        kind.check_new_function()
    guards.check_ended(run, snapshot, "resumed")
    state = snapshot.state
    options = _merged(guards.launch_of(run, state), state.scaled_to, changes)
    if changes.max_trials and not (
        run.submitted.is_search and changes.max_trials >= state.sampled_count
    ):
        raise ExpmanError(
            f"max_trials is the total for the whole search, and {run.id} already has {state.sampled_count:,}. Give a higher number."
            if run.submitted.is_search
            else f"max_trials applies only to a search, but {run.id} is a {snapshot.spec.strategy}. Submit a new run."
        )
    has_time = not options.max_time or state.spent_s() < parse_duration("", options.max_time)
    trials = [
        number
        for number, trial in enumerate(state.trials)
        if trial.latest.status in RESUMABLE
        and (has_time or trial.attempts or note_in(trial.drawn, "whole"))
    ]
    limit = launch.max_trials(run.submitted, options) if has_time else 0
    same_code = not function and bool(state.failed_by_code())
    timed_out = _given_more_time(state, options)
    budget.check_confirm(snapshot.spec, changes.confirm)
    submitted = run.submitted.ranked_by(snapshot.spec.objectives)
    confirms = bool(options.confirm and _lacks_reruns(submitted, state, options.confirm))
    resumed = Resumed(
        len(trials) + len(timed_out), limit > state.sampled_count, same_code, confirms
    )
    if _is_spent(state) and not (function or changes.given(LaunchOptions)):
        return Resumed()
    marks = changed_data.check(run, state, "resume", again=again) if any(resumed) else []
    if any(resumed) and not relaunch(
        run,
        snapshot,
        ev.Requeued(trials=trials, timed_out=timed_out),
        changes,
        function,
        limit,
        marks,
    ):
        raise ExpmanError(
            f"{run.id} was resumed or changed from somewhere else just now. Refresh to see it."
        )
    return resumed


def _is_spent(state: RunState) -> bool:
    return bool(state.search_end and state.search_end.is_spent)


def _lacks_reruns(submitted: RunSpec, state: RunState, confirm: int) -> bool:
    """A small budget may have paid for one leader less, and that is no work left undone."""
    leaders = confirming.LEADERS - bool(state.launch and state.launch.budget)
    return bool(confirming.reruns(submitted, state, confirm, leaders))


def _given_more_time(state: RunState, options: LaunchOptions) -> list[int]:
    """Return the trials that stopped at their time limit, if that is now longer."""
    before_s = state.launch.trial_timeout_s if state.launch else None
    limit_s = parse_duration("", options.trial_timeout) if options.trial_timeout else 0
    if not before_s or limit_s <= before_s:
        return []
    return [n for n in _timed_out(state) if not state.trials[n].given_up]


def _timed_out(state: RunState) -> list[int]:
    ends = (trial.result for trial in state.trials)
    return [end.trial for end in ends if end and end.cause == Cause.TIMEOUT]


def describe(run: RunFolder, resumed: Resumed) -> str:
    if any(resumed):
        again = [f"{plural(resumed.again, 'trial')} will run again"] * bool(resumed.again)
        again += ["the search continues"] * resumed.draws
        again += ["the leading settings get new seeds"] * resumed.confirms
        said = f"Resumed {run.id}: {', and '.join(again)}."
        return f"{said}\n{_as_frozen(run)}" if resumed.same_code else said
    state = run.snapshot().state
    if state.launch and _is_spent(state):
        ceilings = costs.ceilings(state.launch.options)
        return (
            f"{run.id} has reached its budget of {costs.in_words(ceilings)}. "
            f"To continue, resume it with a higher {costs.options_of(ceilings)}."
        )
    if state.launch and state.launch.max_time_s and state.spent_s() >= state.launch.max_time_s:
        return (
            f"{run.id} has used {format_duration(state.spent_s())}, which is all of its max_time. "
            "To continue, resume it with a longer max_time."
        )
    if stopped := _timed_out(state):
        return (
            f"{run.id} has nothing to resume, except {plural(len(stopped), 'trial')} that stopped at the trial_timeout. "
            "To let those go on, resume it with a longer trial_timeout."
        )
    if run.submitted.is_search and state.sampled_count >= sampling.most_trials(run.submitted):
        return f"{run.id} has tried every combination. To continue the search, submit a new run with more values."
    advice = (
        "To continue the search, resume it with a higher max_trials."
        if run.submitted.is_search
        else "To add values, extend it. To run the same trials with changed code, submit a new run."
    )
    return (
        f"{run.id} has nothing to resume: every trial is complete, stopped or discarded. {advice}"
    )


def _as_frozen(run: RunFolder) -> str:
    manifest = run.manifest(guards.launch_of(run, run.snapshot().state).version)
    edited = [
        os.path.basename(m["path"]) for m in manifest.modules.values() if modules.is_edited(m)
    ]
    without = f", without your changes to {', '.join(edited)}" if edited else ""
    return (
        f"The run uses the code as it was frozen{without}. "
        f"To use fixed code, cancel the run, then name the function: `expman resume {shlex.quote(run.id)} FUNCTION`."
    )


def _merged(last: ev.Launched, scaled_to: int, changes: LaunchOptions) -> LaunchOptions:
    # A pool of separate trials does not turn into one that shares each trial, unless it is given.
    begins_to_share = shares_trials(changes.mode or "") and not shares_trials(last.mode)
    is_replaced = begins_to_share or (changes.ranks and shares_trials(last.mode))
    given = {**({"pool": None} if is_replaced else {}), **changes.given(LaunchOptions)}
    scaled = {"pool": scaled_to} if scaled_to else {}
    return check(LaunchOptions, {**last.options, **scaled, **given})


def relaunch(
    run: RunFolder,
    snapshot: Snapshot,
    requeue: ev.Event,
    changes: LaunchOptions,
    function: Callable[..., Any] | None = None,
    max_trials: int = 0,
    marks: Sequence[ev.DataChanged] = (),
) -> bool:
    """Start a driver on an ended run. Return False if someone else acted on the run first."""
    state, chapter = snapshot.state, snapshot.chapter + 1
    last = guards.launch_of(run, state)
    with explaining(f"resume {run.id}"):
        guards.own_folder(run, state)
        thinned.check(snapshot.spec, changes.keep_best)
        options = _merged(last, state.scaled_to, changes)
        options = renamed_clusters.followed(run.store.parent, last, options)
        frozen = _freeze_again(run, last, function, changes.include) if function else None
        manifest = frozen.manifest if frozen else run.manifest(last.version)
        planned = launch.plan(
            Project(run.store.parent),
            options,
            manifest,
            run.submitted,
            chapter=chapter,
            trials=(len(requeue.trials) if isinstance(requeue, ev.Requeued | ev.Extended) else 1)
            + (len(requeue.timed_out) if isinstance(requeue, ev.Requeued) else 0)
            + max(0, max_trials - state.sampled_count)
            + (options.confirm or 0),
            max_trials=max_trials,
            python=sys.executable if frozen else interpreter(run, last, manifest),
            workdir=workdir(run, manifest),
            folder=None if state.cleaned else last.folder,
            version=last.version,
            state=state.after([last, requeue]),
            spent=usage.total(run) if options.has_budget else None,
        )
        if not state.cleaned and planned.launch.profile.get("ssh") != last.profile.get("ssh"):
            raise ExpmanError(
                f"The job folder of {run.id} is {guards.folder_of(run, last)}, which the cluster "
                f"{planned.launch.cluster!r} does not reach. Download the run and clean it up, then resume it."
            )
        if lost := sorted(set(last.withheld) - {*planned.launch.env, *planned.launch.options}):
            planned.warnings.append(
                f"These settings may be secret, so only the user who submitted the run has them: {', '.join(lost)}. If the trials need one, give it again."
            )
        planned = launch.approved(planned)
        guards.end_leftover_jobs(run, state)
        with leases.holding(run.store, run.submitted.uid, "submit"):
            if frozen:
                version = run.add_version(frozen.manifest, frozen.function)
                planned = replace(planned, launch=replace(planned.launch, version=version))
            drawn = launch.drawn_ahead(run.submitted, planned.launch, state)
            drawn += filter(None, [snapshot.changes.unrecorded_ranking(state)])
            if not run.add_chapter(
                chapter, [*snapshot.verdict, planned.launch, *marks, requeue, *drawn]
            ):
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
        with logged(f"record that {run.id} was not resumed", OSError, UnreachableError):
            run.extend_chapter(planned.launch.chapter, run_endings.resume_failed(error))
            transfer.upload_chapters(run, guards.folder_of(run, planned.launch))
        raise


def _freeze_again(
    run: RunFolder, last: ev.Launched, function: Callable[..., Any], include: list[str]
) -> freeze.Frozen:
    carried: list[str] = []
    config_file = None
    with logged(f"read what was frozen with {run.id}", files.DamagedError):
        before = run.manifest(last.version)
        config_file = before.config_path
        include = [*filter(os.path.exists, before.included), *include]
        if run.objects_file.exists():  # the parameters may need modules that the function does not
            carried = [*before.modules, *before.libraries]
    return freeze.freeze(
        function,
        run.snapshot().spec.examples(),
        [],
        include,
        carried,
        run.submitted.suggests,
        config_file,
    )


def workdir(run: RunFolder, manifest: Manifest) -> str:
    """A run that was copied or moved works in the project where it now is."""
    if guards.was_frozen_here(run, manifest.workdir):
        return manifest.workdir
    return str(run.store.parent)


def interpreter(run: RunFolder, last: ev.Launched, manifest: Manifest) -> str:
    """Return the Python that froze the function, or else one that can stand in for it."""
    if run.origin and not Code(run.version_dir(last.version)).function_file.exists():
        raise ExpmanError(
            f"The frozen function of {run.id} held a secret, so its archive left it out. "
            "Give the function again, as in resume(train)."
        )
    python = manifest.python or ("" if run.origin else last.python)
    if os.path.exists(python):
        return python
    if manifest.has_code and minor(manifest.python_version) != minor(platform.python_version()):
        gone = f" at {python}, which is gone" if python else ", and this is another version"
        raise ExpmanError(
            f"{run.id} was frozen by Python {manifest.python_version}{gone}. "
            "Give the function again, as in resume(train)."
        )
    return sys.executable
