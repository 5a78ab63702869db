"""Scores a run's trials with a new function. That is a run of its own, with one trial for each result."""

from __future__ import annotations

import functools
import inspect
import os
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ... import files
from ...clusters import places, profiles, schedulers
from ...control.following import can_sleep_again
from ...freezing.capture import freeze
from ...freezing.capture.fingerprint import Fingerprint
from ...model import events as ev
from ...model import scored
from ...model.errors import ExpmanError, explaining
from ...model.manifest import Manifest
from ...model.names import MAX_NAME_BYTES
from ...model.state import RunState
from ...model.units import plural
from ...options.declarations import LaunchOptions, RunOptions, check
from ...options.resources import Resources
from ...store import changes, evaluations, rows, table, transfer
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from ...trial import finished
from .. import guards, kinds
from ..sync import download
from ..sync.refresh import refresh
from . import duplicate_runs, launch, renamed_clusters, submit


class Begun(NamedTuple):
    run: RunFolder | None  # None if nothing is missing
    missing: int = 0
    done: int = 0  # before, or by a run that is still going
    follower: RunFolder | None = None  # scores the trials that have yet to finish
    remark: str = ""


class _Call(NamedTuple):
    function: Callable[..., Any]
    name: str
    fingerprint: str
    options: dict[str, Any]
    profile: dict[str, Any]


def begin(run: RunFolder, function: Callable[..., Any], given: Mapping[str, Any]) -> Begun:
    """Submit what is missing. If the run is live, that includes the results that are yet to come."""
    options = check(LaunchOptions, given, "evaluate")
    if options.keep_best:
        raise ExpmanError("evaluate has no option 'keep_best'. Give it to run, resume or cleanup.")
    name = _checked_name(function)
    with explaining(f"evaluate {run.id}"), download.safe_from_cleanup(run):
        state = (snapshot := refresh(run)).state
        (kind := kinds.of(run, state)).check("evaluate", state)
        is_live = state.live and kind.has_jobs and not state.is_in_epilogue
        ended, chosen = state.scorable(), _options(run, state, options, is_live=is_live)
        cluster = chosen.get("cluster") or schedulers.DEFAULT.name
        profile = profiles.resolve(cluster, run.store.parent, {}).model_dump(exclude_unset=True)
        hindrance = _why_not_followed(run, state, profile) if is_live else ""
        follows = is_live and not hindrance
        if not ended and not follows:
            raise ExpmanError(
                f"No trial of {run.id} is complete or stopped, so there is nothing to evaluate yet.{_of_thinned(state)} {hindrance}".strip()
            )
        alone = functools.partial(finished.score, function, name, {}, ())
        manifest = freeze.freeze(alone, {scored.SCORED: [0]}, [], options.include).manifest
        call = _Call(
            function, name, _with_its_data(run, snapshot, function, manifest), chosen, profile
        )
        twin, outdated = _followers(run, snapshot, call)
        if twin:
            return Begun(None, follower=twin)
        missing = _missing(run, snapshot, ended, call.fingerprint)
        done = {number: attempt for number, attempt in ended.items() if number not in missing}
        scoring = None
        if missing or follows:
            scoring = _submit(run, snapshot, call, missing, done if follows else None)
    return Begun(
        scoring,
        len(missing),
        len(done),
        scoring if follows else None,
        hindrance or outdated,
    )


def describe(run: RunFolder, begun: Begun) -> str:
    done = f" Already evaluated: {begun.done:,}." * bool(begun.done)
    if begun.run and begun.follower:
        so_far = f" So far, {plural(begun.missing, 'trial')} can be scored." * bool(begun.missing)
        said = (
            f"{begun.run.id}: evaluating each trial of {run.id} when it has finished.{so_far}{done}"
        )
    elif begun.run:
        said = f"{begun.run.id}: evaluating {plural(begun.missing, 'trial')} of {run.id}.{done}"
    elif begun.follower:
        said = (
            f"{begun.follower.id} is already evaluating each trial of {run.id} with this function."
        )
    else:
        said = f"{run.id} has nothing left to evaluate: this function has already scored {plural(begun.done, 'trial')}."
    return f"{said}{_of_thinned(run.snapshot().state)} {begun.remark}".strip()


def _of_thinned(state: RunState) -> str:
    count = sum(map(state.was_thinned, state.thinned))
    return (
        f" It cannot score the {plural(count, 'trial')} whose files keep_best has deleted."
        * bool(count)
    )


def _checked_name(function: Callable[..., Any]) -> str:
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        raise ExpmanError(
            "evaluate needs a function of one argument, the finished trial, as in "
            "lambda t: {'test_acc': score(t.model())}."
        ) from None
    return "evaluated" if (name := freeze.name_of(function)) == "lambda" else name


def _with_its_data(
    run: RunFolder, snapshot: Snapshot, function: Callable[..., Any], manifest: Manifest
) -> str:
    """Return the function's fingerprint, with a new ending whenever what it reads has changed."""
    own = [
        one
        for one in snapshot.changes.evaluations
        if one.fingerprint.partition("+")[0] == manifest.fingerprint
    ]
    if not (own and manifest.fingerprint):
        return manifest.fingerprint
    (seen := Fingerprint()).of(function)
    texts = duplicate_runs.texts_of(seen, manifest)
    for one in (one for one in own if one.fingerprint == own[-1].fingerprint):
        # Without its own run, nothing says what it read.
        state = refresh(scoring).state if (scoring := evaluations.run_of(run, one)) else None
        if not (scoring and state and duplicate_runs.has_same_inputs(scoring, state, texts)):
            return f"{manifest.fingerprint}+{files.random_name()}"
    return own[-1].fingerprint


def _followers(run: RunFolder, snapshot: Snapshot, call: _Call) -> tuple[RunFolder | None, str]:
    """Return the evaluation that follows the run with this very function, and a remark on any earlier version's."""
    remark = ""
    for one in snapshot.changes.evaluations if snapshot.state.live else ():
        scoring = evaluations.run_of(run, one) if one.is_live else None
        if scoring and scoring.snapshot().state.is_following:
            if call.fingerprint and one.fingerprint == call.fingerprint:
                return scoring, ""
            if one.name == freeze.name_of(call.function):
                remark = f"{one.run} goes on with an earlier version of {one.name}. To end that: expman cancel {shlex.quote(one.run)}"
    return None, remark


def _missing(
    run: RunFolder, snapshot: Snapshot, ended: dict[int, int], fingerprint: str
) -> dict[int, int]:
    """Both have the attempts, by trial."""
    known, going = snapshot.changes, {one.id for one in evaluations.live(run, snapshot.changes)}
    done = {
        (n, cell.attempt) for n, cell in known.cells.get(fingerprint, {}).items() if not cell.error
    }
    for one in known.evaluations:
        if one.run in going and fingerprint and one.fingerprint == fingerprint:
            done |= {(int(number), attempt) for number, attempt in one.attempts.items()}
    return {number: attempt for number, attempt in ended.items() if (number, attempt) not in done}


def _options(
    run: RunFolder, state: RunState, options: LaunchOptions, *, is_live: bool
) -> dict[str, Any]:
    """A run that is live, or behind SSH, is evaluated on its own cluster. There, it passes on its resources."""
    last, given = guards.launch_of(run, state), options.given(LaunchOptions)
    own = renamed_clusters.name_now(run.store.parent, last) or last.cluster
    if not options.cluster and is_live:
        given = {**given, "cluster": own}
    elif not options.cluster and "ssh" in last.profile and not state.cleaned:
        given = {"mode": "simultaneous", **given, "cluster": own}
    if (given.get("cluster") or schedulers.DEFAULT.name) != own:
        return given
    names = [*Resources.model_fields, "max_memory", *["pool"] * (last.ranks == 1)]
    inherited = {name: last.options[name] for name in names if name in last.options}
    # A score is one process's work, and what is given holds for all trials.
    rules = {
        where: kept
        for where, asks in last.options.get("resources", {}).items()
        if (kept := {key: asks[key] for key in asks if key != "ranks" and key not in given})
    }
    return {**inherited, **({"resources": rules} if rules else {}), **given}


def _why_not_followed(run: RunFolder, state: RunState, profile: dict[str, Any]) -> str:
    """Its jobs must see the run's job folder and jobs. If they cost anything, they must be able to wait for those."""
    last = guards.launch_of(run, state)
    guards.own_folder(run, state)
    if profile.get("ssh") == last.profile.get("ssh"):
        batch = places.batch_scheduler_of(profile)
        own = profile["scheduler"], batch.server_in(profile) if batch else ""
        if not batch or own == places.Server.of(last):
            if places.scheduler_of(last).site() == last.site:
                return ""
    return (
        f"Only jobs beside those of {run.id} ({last.cluster}, as {last.site}) can wait for its further trials. "
        "Evaluate it there, or again when it has ended."
    )


def _submit(
    run: RunFolder,
    snapshot: Snapshot,
    call: _Call,
    missing: dict[int, int],
    skips: dict[int, int] | None,
) -> RunFolder:
    """With `skips`, the evaluation follows the run."""
    state, project = snapshot.state, Project(run.store.parent)
    found, lent = _places(run, state, missing, call.profile.get("ssh"))
    trials = [
        scored.trial_for(
            run.id, snapshot.spec, state.trials[n], found[n], rows.row(run, snapshot, n).metrics
        )
        for n in missing
    ]
    to_come = 0 if skips is None else max(1, state.unfinished)
    prepared = _prepare(project, run, snapshot, call, scored.added(0, trials), to_come)
    planned = prepared.planned
    if lent:
        planned = replace(planned, supply=lambda folder: transfer.lend(run, folder, lent))
    if skips is not None:
        last = guards.launch_of(run, state)
        follows = {
            "run": run.id,
            "folder": guards.folder_of(run, last).path.as_posix(),
            "skips": {str(number): attempt for number, attempt in skips.items()},
            "seen": state.results,
        }
        planned = replace(planned, launch=(own := replace(planned.launch, follows=follows)))
        if schedulers.of(own).has_queue and not (missing and can_sleep_again(own)):
            planned = replace(planned, behind=sorted(guards.live_jobs(last)))
    try:
        return submit.submit(project, replace(prepared, planned=planned))
    except launch.MaybeQueuedError:
        raise
    except BaseException:
        changes.forget_evaluation(run.path, prepared.spec.uid)
        kinds.needs_no_more(run, prepared.spec.uid)
        raise


def _taken_names(run: RunFolder, snapshot: Snapshot, name: str) -> set[str]:
    own = rows.rows(run, replace(snapshot, changes=changes.Changes()))
    taken = {"status", "trial", *(column.key for column in table.columns(snapshot.spec, own))}
    return taken.union(*(one.columns for one in snapshot.changes.evaluations if one.name != name))


def _prepare(
    project: Project,
    run: RunFolder,
    snapshot: Snapshot,
    call: _Call,
    first: ev.Extended,
    to_come: int,
) -> submit.Prepared:
    """Its spec has no trial, and its function no trial's record. The journal has each trial's own."""
    taken = _taken_names(run, snapshot, call.name)
    function = functools.partial(finished.score, call.function, call.name, {}, taken)
    experiment = (
        run.experiment.encode()[: MAX_NAME_BYTES - 20].decode(errors="ignore") + ".evaluate"
    )
    called = call.name if call.name == freeze.name_of(call.function) else "a lambda"
    options = check(RunOptions, {**call.options, "note": f"Evaluates {run.id} with {called}."})
    grid = {scored.SCORED: [first.trials[0][scored.SCORED] if first.trials else 0]}
    sweep = replace(submit.sweep_of(project, function, grid, options), rows=[])
    name, seed = freeze.name_of(function), options.seed_or_new()
    about = {
        "run": run.id,
        "uid": run.submitted.uid,
        "name": call.name,
        "fingerprint": call.fingerprint,
    }
    spec = replace(
        submit.new_spec(project, experiment, name, sweep, seed, options), evaluates=about
    )
    frozen = freeze.freeze(function, spec.examples(), [], options.include)
    planned = launch.plan(
        project,
        options,
        frozen.manifest,
        spec,
        chapter=1,
        trials=len(first.trials) + to_come,
        max_trials=launch.max_trials(replace(spec, rows=[[0]] * len(first.trials)), options),
        python=sys.executable,
        workdir=os.getcwd(),
        state=RunState(0).after([first]),
    )
    return submit.Prepared(experiment, spec, frozen, planned, options, events=[first])


def _places(
    run: RunFolder, state: RunState, missing: dict[int, int], host: str | None
) -> tuple[dict[int, tuple[str, str, str]], list[Path]]:
    """Return where a job on this host finds each trial's objects, output and files, and what it must be lent."""
    folder = guards.folder_of(run, last := guards.launch_of(run, state))
    is_there = not state.cleaned and folder.exists()
    # A trial from before a cleanup is in the project, though the run has a job folder again.
    there = [number for number in missing if is_there and not state.was_cleaned(number)]
    found: dict[int, tuple[str, str, str]] = {}
    if there and last.profile.get("ssh") == host:
        found = folder.places_of(there)
    elif there:  # the two machines meet only here
        for kind in ("output", "file"):
            download.download(run, there, kind=kind)
    rest = [number for number in missing if number not in found]
    if not host:
        here = str(run.path), str(run.kept.path), str(run.kept.path)
        return found | dict.fromkeys(rest, here), []
    lent = [run.kept.attempt_file(n, missing[n], "output") for n in rest]
    lent += [place for n in rest for place in transfer.kept_places(run, n, state.trials[n])]
    return found | dict.fromkeys(rest, ("", "", "")), lent
