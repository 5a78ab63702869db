"""Finds the run that a submission would only repeat, which makes Run All safe."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import files
from ..clusters.places import transport_of
from ..freezing import bytecode, modules, provenance
from ..freezing.data_stamps import stamps
from ..freezing.fingerprint import Fingerprint
from ..freezing.freeze import words_in
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError, NotFoundError
from ..model.manifest import Manifest
from ..model.spec import RunSpec
from ..model.status import FAILED, Status
from ..parameters.grid import Sweep
from ..store.project import Project
from ..store.run_folder import RunFolder
from .options import RunOptions
from .refresh import refresh

_LONGEST_PATH = 300
_LARGEST_SCANNED_BYTES = 1 << 20


def identified(
    spec: RunSpec,
    function: Callable[..., Any],
    sweep: Sweep,
    options: RunOptions,
    manifest: Manifest,
    launch: ev.Launched,
) -> RunSpec:
    """Return the spec with its fingerprint, and the stamps of its data."""
    fingerprint = Fingerprint(words_in(sweep.grid))
    of_values = fingerprint.of([function, sweep.given, sweep.rows, options.setup])
    if not of_values:
        return spec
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
            json.dumps(
                [launch.profile, launch.python, launch.workdir, manifest.python_version],
                sort_keys=True,
            ),
        ]
    )
    paths = {text for text in texts if 0 < len(text) < _LONGEST_PATH and text.isprintable()}
    data = transport_of(launch.profile).call(stamps, launch.workdir, sorted(paths))
    return replace(spec, fingerprint=digest, data=data)


def find(project: Project, experiment: str, spec: RunSpec) -> RunFolder | None:
    """Return the latest live or complete run of the same thing."""
    with suppress(NotFoundError):
        for run in reversed(project.runs(experiment) if spec.fingerprint else []):
            with logged(f"compare the submission with {run.id}", ExpmanError):
                if run.spec.fingerprint == spec.fingerprint and _still_stands(run, spec):
                    return run
    return None


def _still_stands(run: RunFolder, spec: RunSpec) -> bool:
    state, before = refresh(run).state, run.spec.data
    # What its own trials have written is no change to its data, and a live run has not said yet.
    paths = before.keys() if state.live else before.keys() | spec.data.keys()
    same_data = all(
        before.get(path) == spec.data.get(path) or path in state.writers for path in paths
    )
    if state.live:
        stands = not state.asked
    else:  # a run in which all failed is submitted again because something was mended
        stands = state.status is Status.COMPLETE and any(
            t.status not in FAILED for t in state.trials
        )
    # What a notebook imports differs from one Run All to the next, so it is not in the fingerprint.
    frozen = run.manifest(1)
    is_edited = any(modules.is_edited(frozen.modules[name]) for name in frozen.only_imported)
    return stands and state.versions == 1 and same_data and not is_edited
