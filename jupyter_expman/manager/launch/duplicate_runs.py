"""Finds the run that a submission would only repeat, which makes Run All safe."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.capture import bytecode, modules, provenance
from ...freezing.capture.fingerprint import Fingerprint
from ...freezing.capture.freeze import words_in
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError, NotFoundError
from ...model.manifest import Manifest
from ...model.spec import RunSpec, setting_key, value_key
from ...model.state import RunState
from ...model.status import FAILED, LIVE, Status
from ...model.units import format_duration, plural
from ...options.declarations import RunOptions
from ...parameters import labels
from ...parameters.grid import Sweep
from ...parameters.tables.sheet import Callee
from ...store.project import Project
from ...store.run_folder import RunFolder
from .. import kinds
from ..sync.refresh import refresh
from . import changed_data, variables

_LONGEST_PATH = 300
_RUNS_COMPARED = 10
_LARGEST_SCANNED_BYTES = 1 << 20


def identified(
    spec: RunSpec,
    function: Callable[..., Any],
    sweep: Sweep,
    options: RunOptions,
    manifest: Manifest,
    launch: ev.Launched,
) -> tuple[RunSpec, list[str]]:
    """Return the spec with its fingerprint, and the texts in it that may name data."""
    fingerprint = Fingerprint(words_in(sweep.grid))
    of_values = fingerprint.of([function, sweep.given, sweep.rows, options.setup])
    if not of_values:
        return spec, []
    texts = texts_of(fingerprint, manifest)
    digest = Fingerprint().of(
        [
            of_values,
            repr(
                [
                    manifest.source,
                    manifest.needed_modules,
                    manifest.warnings,
                    manifest.modes,
                    manifest.variables,
                ]
            ),
            repr([(name, os.environ[name]) for name in sorted({*os.environ} & {*texts})]),
            repr(provenance.installed_at(manifest.libraries)),
            {path: files.checksum(Path(path)) for path in manifest.included},
            options.fingerprint_text(),
            repr([spec.guesses, [one for one in options.start_from if isinstance(one, str)]]),
            json.dumps(
                [launch.profile, launch.python, launch.workdir, manifest.python_version],
                sort_keys=True,
            ),
            manifest.fingerprint,
        ]
    )
    return replace(spec, fingerprint=digest), texts


def texts_of(fingerprint: Fingerprint, manifest: Manifest) -> list[str]:
    """Return the short texts in a function, its modules and its configuration. Some name variables or files."""
    texts = list(fingerprint.texts)
    for module in manifest.needed_modules.values():
        with suppress(SyntaxError, ValueError):
            code = compile(module["source"], "", "exec", dont_inherit=True)
            texts += [
                c for part in bytecode.nested(code) for c in part.co_consts if isinstance(c, str)
            ]
    for path in map(Path, manifest.included):
        if files.size_of(path) <= _LARGEST_SCANNED_BYTES and path.suffix != ".py":
            texts += re.findall(r"[^\s\"',:=\[\]{}]+", path.read_text("utf-8", "replace"))[:1000]
    return sorted({text for text in texts if 0 < len(text) < _LONGEST_PATH and text.isprintable()})


def find(project: Project, experiment: str, spec: RunSpec, texts: list[str]) -> RunFolder | None:
    """Return the latest live or complete run of the same thing."""
    with suppress(NotFoundError):
        for run in reversed(project.runs(experiment) if spec.fingerprint else []):
            with logged(f"compare the submission with {run.id}", ExpmanError):
                if run.submitted.fingerprint == spec.fingerprint and _still_stands(run, texts):
                    return run
    return None


def _still_stands(run: RunFolder, texts: list[str]) -> bool:
    state = refresh(run).state
    if state.live:
        stands = not state.asked
    else:  # a run in which all failed is submitted again because something was fixed
        stands = state.status is Status.COMPLETE and any(
            t.status not in FAILED for t in state.trials
        )
    # What a notebook imports differs from one Run All to the next, so it is not in the fingerprint.
    frozen = run.manifest(1)
    is_edited = any(modules.is_edited(frozen.modules[name]) for name in frozen.only_imported)
    return stands and state.versions == 1 and not is_edited and has_same_inputs(run, state, texts)


def has_same_inputs(run: RunFolder, state: RunState, texts: list[str]) -> bool:
    """Tell whether the variables and the data that its trials read are as they were."""
    now = variables.lasting()
    before = variables.stored(run).get("variables", now)
    same_variables = all(before.get(name) == now.get(name) for name in state.conditions.variables)
    is_mixed = len(state.conditions.sets) > 1
    return same_variables and not is_mixed and not changed_data.may_have_changed(run, state, texts)


def widened(project: Project, experiment: str, spec: RunSpec, manifest: Manifest) -> str:
    """Say how much `extend` would save, if the submission has all of an earlier run's trials and more."""
    with suppress(NotFoundError):
        for run in [] if spec.is_search else project.runs(experiment)[: -_RUNS_COMPARED - 1 : -1]:
            with logged(f"compare the submission with {run.id}", ExpmanError):
                if 0 < run.submitted.size < spec.size and (text := _saving(run, spec, manifest)):
                    return text
    return ""


def _saving(run: RunFolder, spec: RunSpec, manifest: Manifest) -> str:
    snapshot = run.snapshot()
    state, old = snapshot.state, snapshot.spec
    before = run.manifest(state.versions or 1)
    is_same = before.fingerprint and before.fingerprint == manifest.fingerprint
    if not is_same or not state.launch or not kinds.of(run, state).is_a_sweep:
        return ""
    given = Callee.frozen("", manifest.parameters).defaults
    defaults = {name: labels.encode(name, [value], [])[0] for name, value in given.items()}
    new = {setting_key(spec.params(number, None), defaults) for number in range(spec.size)}
    had = [
        setting_key(old.params(n, trial.drawn), defaults) for n, trial in enumerate(state.trials)
    ]
    kept = [t for t in state.trials if t.result or t.status in LIVE]
    if not kept or not {*had} < new:
        return ""
    spent_s = sum(end.time - start.time for t in kept for start, end in t.attempts if end)
    more = {
        name: [v for v in values if value_key(v) not in map(value_key, old.values(name))]
        for name, values in spec.grid.items()
    }
    grown = [name for name in more if more[name]]
    # With one parameter grown, its new values say it all.
    words = [
        f"{n}={','.join(map(labels.as_typed, spec.grid[n] if grown[1:] else more[n]))}"
        for n in grown
    ]
    line = shlex.join(["expman", "extend", run.id, *words])
    how = (
        f"`{line}`"
        if words and len(line) < 200 and "<" not in line and spec.strategy == "grid"
        else f"`expman.get({run.id!r}).extend(…)`"
    )
    return (
        f"{len(kept):,} of these {spec.size:,} trials are in {run.id} already, with the same code, and took {format_duration(spent_s)}. "
        f"{how} would run only the {plural(len(new) - len({*had}), 'new trial')}."
    )
