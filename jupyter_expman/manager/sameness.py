"""Finds the run that a submission would only repeat, which makes Run All safe."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ..clusters.places import transport_of
from ..freezing import bytecode
from ..freezing.fingerprint import Fingerprint
from ..freezing.stamps import stamps
from ..model import events as ev
from ..model.errors import ExpmanError, NotFoundError
from ..model.manifest import Manifest
from ..model.spec import RunSpec
from ..model.status import Status
from ..search.grid import Sweep
from ..store import files
from ..store.project import Project
from ..store.run_folder import RunFolder
from .options import RunOptions
from .refresh import refresh

_LONGEST_PATH = 300


def identified(
    spec: RunSpec,
    function: Callable[..., Any],
    sweep: Sweep,
    options: RunOptions,
    manifest: Manifest,
    launch: ev.Launched,
) -> RunSpec:
    """Return the spec with its fingerprint, and the stamps of its data."""
    fingerprint = Fingerprint()
    of_values = fingerprint.of([function, sweep.given])
    if not of_values:
        return spec
    texts = list(fingerprint.texts)
    for module in manifest.modules.values():
        with suppress(SyntaxError, ValueError):
            code = compile(module["source"], "", "exec", dont_inherit=True)
            texts += [
                c for part in bytecode.nested(code) for c in part.co_consts if isinstance(c, str)
            ]
    digest = Fingerprint().of(
        [
            of_values,
            repr([manifest.source, manifest.modules, manifest.modes, manifest.variables]),
            {path: files.checksum(Path(path)) for path in manifest.included},
            options.model_dump_json(exclude={"again", "dry_run", "experiment"}),
            json.dumps(
                [launch.profile, launch.python, launch.workdir, manifest.python_version],
                sort_keys=True,
            ),
        ]
    )
    paths = {text for text in texts if 0 < len(text) < _LONGEST_PATH and text.isprintable()}
    data = transport_of(launch.profile).call(stamps, launch.workdir, sorted(paths))
    return replace(spec, fingerprint=digest, data=data)


def find(project: Project, experiment: str, spec: RunSpec, manifest: Manifest) -> RunFolder | None:
    """Return the latest live or complete run of the same thing."""
    with suppress(NotFoundError):
        for run in reversed(project.runs(experiment) if spec.fingerprint else []):
            with suppress(ExpmanError):  # one that cannot be read is not the same
                if run.spec.fingerprint == spec.fingerprint and _still_stands(run, spec, manifest):
                    return run
    return None


def _still_stands(run: RunFolder, spec: RunSpec, manifest: Manifest) -> bool:
    state = refresh(run).state
    # A library that only the function imports has a version here once the kernel has imported it.
    versions = run.manifest(1).versions.items()
    same_libraries = all(
        manifest.versions.get(name, version) == version for name, version in versions
    )
    changed = [path for path, stamp in run.spec.data.items() if spec.data.get(path) != stamp]
    # What its own trials have written is no change to its data.
    same_data = all(
        any(PurePosixPath(w).is_relative_to(path) for w in state.writers) for path in changed
    )
    goes_on = (state.live and not state.asked) or state.status is Status.COMPLETE
    return goes_on and state.versions == 1 and same_libraries and same_data
