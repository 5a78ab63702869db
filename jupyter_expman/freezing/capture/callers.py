"""Records the code that calls `track`: its cell or file, and the user's own code that this names."""

from __future__ import annotations

import linecache
import os
import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from ...model.manifest import Manifest
from . import bytecode, checks, modules, provenance


def manifest(name: str, code: CodeType, known: Mapping[str, Any]) -> Manifest:
    """`known` has the variables that the code can see. Nothing is pickled."""
    names = dict.fromkeys(
        n for part in bytecode.nested(code) for n in part.co_names + part.co_varnames
    )
    source, named = (
        "".join(linecache.getlines(code.co_filename)),
        [known[n] for n in names if n in known],
    )
    cells, imported = {}, set(bytecode.imports(code))
    for value in named:
        with suppress(Exception):  # the user's objects may answer anything
            imported.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
    # A model that was built in an earlier cell brings the source of its class.
    for function in checks.reachable([*named, *map(type, named)], is_thorough=True):
        imported.add(function.__module__)
        if function.__module__ == "__main__":
            cells[function.__code__.co_filename] = "".join(
                linecache.getlines(function.__code__.co_filename)
            )
    local, installed = modules.collect(name for name in imported if isinstance(name, str))
    return Manifest(
        name=name,
        source=source,
        signature="",
        takes_trial=False,
        takes_seed=False,
        python_version=platform.python_version(),
        python=sys.executable,
        workdir=os.getcwd(),
        sys_path=[],
        has_code=False,
        cells={file: text for file, text in cells.items() if text != source},
        modules=local,
        libraries=installed,
        included=[],
        versions=provenance.versions(installed),
        packages=provenance.packages(),
        git=provenance.git_state(),
        warnings=[],
    )
