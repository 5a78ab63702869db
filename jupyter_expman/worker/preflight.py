"""Loads a run's function as a trial will, in a fresh process. A program is started as far as its parser."""

from __future__ import annotations

import gc
import importlib.util
import json
import os
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..clusters.preflight import MARK
from ..freezing.capture import provenance
from ..freezing.programs.commands import Command
from ..freezing.programs.placeholders import Example
from ..freezing.programs.scripts import Notebook, Script
from ..freezing.restore import restore
from ..model.errors import ExpmanError, KeptAsTextError, MissingProgramError
from ..model.spec import Param
from ..store.job_folder import JobFolder
from . import config_copy, rehearsals, startup
from .assignment import Assignment


def main(folder: str, chapter: str) -> None:
    """Standard input has the parameters of the trials to try."""
    print(MARK + "null", flush=True)  # a crash after this is the function's
    gc.set_threshold(100_000)  # or it would go through a library's many new objects again and again
    work = replace(Assignment.read(JobFolder(Path(folder)), int(chapter)), runtime=sys.path[0])
    problem, lacks_something, warnings = work.wrong_python(), False, []
    texts: tuple[str, ...] = ()
    try:
        if not problem:
            warnings = _load(work, json.load(sys.stdin))
    except KeptAsTextError as error:
        texts = error.args
    except ExpmanError as error:
        problem, lacks_something = str(error), isinstance(error, MissingProgramError)
    except BaseException as error:
        # A module, a variable or a file that is not there.
        lacks_something = isinstance(error, ImportError | KeyError | OSError)
        problem = _describe(work, error)
    os.write(
        1,
        f"\n{MARK}{json.dumps([problem, lacks_something, warnings, provenance.packages(), texts])}\n".encode(),
    )
    os._exit(0)  # without waiting for threads that a module has started


def _load(work: Assignment, trials: list[dict[str, Param]]) -> list[str]:
    startup.set_up_environment(work, None)
    restore.furnish(work.manifest)
    work.enter()
    os.environ.update(work.variables())
    grid = work.spec.examples()
    # The objects of all trials are in one file, and each parameter's first object loads it.
    objects: dict[str, Param] = {
        name: value for name, values in grid.items() for value in values if isinstance(value, dict)
    }
    objects["trial"] = work.spec.setup
    function, _ = restore.load(work.code.function_file, work.folder.objects_file, objects)
    if isinstance(function, Command):
        function.check_programs(grid)
    imports, warnings = work.manifest.imports, []
    own = [name for name in imports if name.partition(".")[0] in work.manifest.modules]
    for name in (name for name in imports if name not in own):
        warnings += _import(name, is_sure=imports[name])
    given = [work.spec.assembled(restore.values(work.folder.objects_file, own)) for own in trials]
    first_config, may_rehearse = None, True
    if given and (config := config_copy.of_run(work)):
        copies = [config.patched(params, Example) for params in given]
        first_config = config.path.name, copies[0]
        # Away from its neighbours, a parser that reads the file may refuse it for no fault of its own.
        may_rehearse = not config.names_a_neighbour(
            v for own in grid.values() for v in own if isinstance(v, str)
        )
        for params in given:
            for name in config.only_here(function, params):
                del params[name]
    if isinstance(function, Notebook):
        for params in given:
            function.filled(params, Example)
        for name in ("ipykernel", "nbclient"):
            if not importlib.util.find_spec(name):
                raise ModuleNotFoundError(f"No module named {name!r}")
    if isinstance(function, Script | Command) and function.has_parser and trials and may_rehearse:
        rehearsals.rehearse(function, given, first_config)
    for name in own:
        with suppress(*[SystemExit] * work.manifest.is_script):  # it misses its arguments
            warnings += _import(name, is_sure=imports[name])
    return warnings


def _import(name: str, *, is_sure: bool) -> list[str]:
    try:
        importlib.import_module(name)
    except Exception as error:
        if is_sure:
            raise
        return [f"A helper imports {name}, and a trial that calls it will fail: {error}"]
    return []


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
