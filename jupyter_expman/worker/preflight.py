"""Loads a run's function as a trial will, in a fresh process, and does not call it."""

from __future__ import annotations

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

from ..clusters.preflight import MARK
from ..freezing import provenance, restore
from ..freezing.commands import Command
from ..freezing.scripts import Script
from ..model.errors import ExpmanError, MissingProgramError
from ..model.spec import Param
from ..store.job_folder import JobFolder
from . import startup
from .assignment import Assignment


def main(folder: str, chapter: str) -> None:
    print(MARK + "null", flush=True)  # a crash after this is the function's
    work = Assignment.read(JobFolder(Path(folder)), int(chapter))
    problem, lacks_something, warnings = work.wrong_python(), False, []
    try:
        if not problem:
            warnings = _load(work)
    except ExpmanError as error:
        problem, lacks_something = str(error), isinstance(error, MissingProgramError)
    except BaseException as error:
        # A module, a variable or a file that is not there.
        lacks_something = isinstance(error, ImportError | KeyError | OSError)
        problem = _describe(work, error)
    os.write(
        1,
        f"\n{MARK}{json.dumps([problem, lacks_something, warnings, provenance.packages()])}\n".encode(),
    )
    os._exit(0)  # without waiting for threads that a module has started


def _load(work: Assignment) -> list[str]:
    startup.set_up_environment(work, None)
    restore.furnish(work.manifest)
    work.enter()
    grid = work.spec.examples()
    # The objects of all trials are in one file, and each parameter's first object loads it.
    objects: dict[str, Param] = {
        name: value for name, values in grid.items() for value in values if isinstance(value, dict)
    }
    objects["trial"] = work.spec.setup
    function, _ = restore.load(work.code.function_file, work.folder.objects_file, objects)
    warnings = []
    for name, is_sure in work.manifest.imports.items():
        try:
            importlib.import_module(name)
        except Exception as error:
            if is_sure:
                raise
            warnings.append(
                f"A helper imports {name}, and a trial that calls it will fail: {error}"
            )
    if isinstance(function, Script | Command):
        function.rehearse(grid)
    return warnings


def _describe(work: Assignment, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    sources = {module["path"] for module in work.manifest.modules.values()}
    theirs = traceback.format_list([frame for frame in frames if frame.filename in sources][-3:])
    said = "".join([*theirs, *traceback.format_exception_only(type(error), error)]).rstrip()
    advice = (
        f"Install it for {sys.executable}. If it is your own code, add it with `include`."
        if isinstance(error, ImportError)
        else "Create the failing object inside the function, or move that code under `if __name__ == '__main__':`."
    )
    return f"{work.manifest.name} does not load in a fresh process, so every trial would fail:\n{said}\n{advice}"
