"""Scores a run's finished trials with a new function. That is a run of its own, with one trial for each."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ... import files
from ...clusters import profiles, schedulers
from ...freezing.capture import freeze
from ...freezing.capture.fingerprint import Fingerprint
from ...model import events as ev
from ...model.errors import ExpmanError, explaining
from ...model.manifest import Manifest
from ...model.names import MAX_NAME_BYTES
from ...model.status import Cause
from ...options.declarations import LaunchOptions, check
from ...options.resources import Resources
from ...store import changes, evaluations, rows, table, transfer
from ...store.job_folder import JobFolder
from ...store.project import Project
from ...store.run_folder import RunFolder, Snapshot
from ...trial import finished
from .. import guards, kinds
from ..sync import download
from ..sync.refresh import refresh
from . import duplicate_runs, submit

_OF_OUTPUT = (
    "attempt",
    "status",
    "output",
    "output_has_code",
    "python_version",
    "returned",
    "warnings",
)


class Begun(NamedTuple):
    run: RunFolder | None  # None if nothing is missing
    missing: int
    done: int  # before, or by a run that is still going


def begin(run: RunFolder, function: Callable[..., Any], given: Mapping[str, Any]) -> Begun:
    """Submit what is missing."""
    options = check(LaunchOptions, given, "evaluate")
    name = _checked_name(function)
    with explaining(f"evaluate {run.id}"):
        snapshot = refresh(run)
        kinds.of(run, snapshot.state).check("evaluate", snapshot.state)
        # A trial that was ended by pruning has no output.
        ended = {
            number: end
            for number, trial in enumerate(snapshot.state.trials)
            if (end := trial.result) and not (end.cause == Cause.PRUNED and end.output == "none")
        }
        if not ended:
            raise ExpmanError(
                f"No trial of {run.id} is complete or stopped, so there is nothing to evaluate yet."
            )
        alone = functools.partial(finished.score, function, name, {}, ())
        manifest = freeze.freeze(alone, {evaluations.SCORED: [0]}, [], options.include).manifest
        fingerprint = _with_its_data(run, snapshot, function, manifest)
        missing = _missing(run, snapshot, ended, fingerprint)
        if not missing:
            return Begun(None, 0, len(ended))
        scoring = _submit(
            run, snapshot, function, missing, _options(run, snapshot, options), fingerprint
        )
        evaluations.hand_over(scoring, scoring.snapshot().state)
    return Begun(scoring, len(missing), len(ended) - len(missing))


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


def _missing(
    run: RunFolder, snapshot: Snapshot, ended: dict[int, ev.AttemptEnded], fingerprint: str
) -> dict[int, ev.AttemptEnded]:
    known, going = snapshot.changes, {one.id for one in evaluations.live(run, snapshot.changes)}
    done = {
        (n, cell.attempt) for n, cell in known.cells.get(fingerprint, {}).items() if not cell.error
    }
    for one in known.evaluations:
        if one.run in going and fingerprint and one.fingerprint == fingerprint:
            done |= {(int(number), attempt) for number, attempt in one.attempts.items()}
    return {number: end for number, end in ended.items() if (number, end.attempt) not in done}


def _options(run: RunFolder, snapshot: Snapshot, options: LaunchOptions) -> dict[str, Any]:
    """On the run's own cluster, an evaluation gets the run's resources. A run behind SSH is evaluated there."""
    last, given = guards.launch_of(run, snapshot.state), options.given(LaunchOptions)
    if not options.cluster and "ssh" in last.profile and not snapshot.state.cleaned:
        given = {"cluster": last.cluster, "mode": "simultaneous", **given}
    if given.get("cluster", schedulers.DEFAULT.name) != last.cluster:
        return given
    inherited = [*Resources.model_fields, "max_memory", *["pool"] * (last.ranks == 1)]
    return {**{name: last.options[name] for name in inherited if name in last.options}, **given}


def _submit(
    run: RunFolder,
    snapshot: Snapshot,
    function: Callable[..., Any],
    missing: dict[int, ev.AttemptEnded],
    options: dict[str, Any],
    fingerprint: str,
) -> RunFolder:
    project, name, known = (
        Project(run.store.parent),
        _checked_name(function),
        rows.rows(run, snapshot),
    )
    host = profiles.resolve(options.get("cluster") or schedulers.DEFAULT.name, project.root, {}).ssh
    places, lent = _places(run, snapshot, missing, host)
    manifest_of: Callable[[int], Manifest] = functools.cache(run.manifest)
    sources = {
        number: finished.Source(
            f"{run.id}:{number}",
            snapshot.spec.params(number, known[number].drawn),
            run.submitted.nested,
            known[number].metrics,
            snapshot.spec.trial_seed(number, known[number].drawn),
            {field: getattr(end, field) for field in _OF_OUTPUT},
            manifest_of(snapshot.state.trials[number].counted[-1].start.version),
            *places[number],
            snapshot.state.trials[number].folder,
            snapshot.state.trials[number].restarts,
            end.sizes.get("files", 0),
        )
        for number, end in missing.items()
    }
    own = rows.rows(run, replace(snapshot, changes=changes.Changes()))
    taken = {"status", "trial", *(column.key for column in table.columns(snapshot.spec, own))}
    others = (one for one in snapshot.changes.evaluations if one.name != name)
    taken |= {column for one in others for values in one.values.values() for column in values}
    experiment = (
        run.experiment.encode()[: MAX_NAME_BYTES - 20].decode(errors="ignore") + ".evaluate"
    )
    called = name if name == freeze.name_of(function) else "a lambda"
    prepared = submit.prepare(
        project,
        functools.partial(finished.score, function, name, sources, taken),
        {evaluations.SCORED: list(missing)},
        {**options, "experiment": experiment, "note": f"Evaluates {run.id} with {called}."},
    )
    about: dict[str, Any] = {
        "run": run.id,
        "uid": run.submitted.uid,
        "name": name,
        "fingerprint": fingerprint,
    }
    about |= {"attempts": {str(number): end.attempt for number, end in missing.items()}}

    def supply(folder: JobFolder) -> None:
        transfer.lend(run, folder, lent)

    return submit.submit(
        project,
        replace(
            prepared,
            spec=replace(prepared.spec, evaluates=about),
            planned=replace(prepared.planned, supply=supply if lent else None),
        ),
    )


def _places(
    run: RunFolder, snapshot: Snapshot, missing: dict[int, ev.AttemptEnded], host: str | None
) -> tuple[dict[int, tuple[str, str, str]], list[Path]]:
    """Return where a job on this host finds each trial's objects, output and files, and what it must be lent."""
    state = snapshot.state
    folder = guards.folder_of(run, last := guards.launch_of(run, state))
    is_there = not state.cleaned and folder.exists()
    # A trial from before a cleanup is in the project, though the run has a job folder again.
    there = [number for number in missing if is_there and not state.was_cleaned(number)]
    places: dict[int, tuple[str, str, str]] = {}
    if there and last.profile.get("ssh") == host:
        homes, top = folder.homes(), folder.path.as_posix()
        places = {n: (top, top, folder.home(homes.get(n, 0)).path.as_posix()) for n in there}
    elif there:  # the two machines meet only here
        for kind in ("output", "file"):
            download.download(run, there, kind=kind)
    rest = [number for number in missing if number not in places]
    if not host:
        here = str(run.path), str(run.kept.path), str(run.kept.path)
        return places | dict.fromkeys(rest, here), []
    lent = [run.kept.attempt_file(n, missing[n].attempt, "output") for n in rest]
    lent += [place for n in rest for place in transfer.kept_places(run, n, state.trials[n])]
    return places | dict.fromkeys(rest, ("", "", "")), lent
