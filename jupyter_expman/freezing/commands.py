"""Any program's command line as the function of a run."""

from __future__ import annotations

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..model.errors import (
    ExpmanError,
    MissingProgramError,
    ProgramKilledError,
    ScriptFailedError,
    suggest,
)
from . import placeholders

INTERPRETER = "${interpreter}"
_STARTS_ANOTHER = re.compile(
    r"python[\d.]*|(ba|z)?sh|Rscript|julia|perl|node|octave|torchrun|srun|mpi(run|exec)|env"
)
# The words of a W&B sweep file that stand for all the parameters.
ALL_PARAMETERS: dict[str, Callable[[Mapping[str, Any]], list[str]]] = {
    "${args}": lambda given: [f"--{name}={value}" for name, value in given.items()],
    "${args_no_hyphens}": lambda given: [f"{name}={value}" for name, value in given.items()],
    "${args_no_equals}": lambda given: [w for n, v in given.items() for w in (f"--{n}", str(v))],
    "${args_no_boolean_flags}": lambda given: [
        f"--{n}" if v is True else f"--{n}={v}" for n, v in given.items() if v is not False
    ],
    "${args_append_hydra}": lambda given: [f"+{name}={value}" for name, value in given.items()],
    "${args_override_hydra}": lambda given: [f"++{name}={value}" for name, value in given.items()],
    "${args_json}": lambda given: [json.dumps(given)],
}


@dataclass(frozen=True)
class Command:
    """Pickles name this class, so it is part of the storage format."""

    words: tuple[str, ...]
    stamps: dict[str, str] = field(
        default_factory=dict, hash=False
    )  # of programs that are not frozen

    @property
    def __name__(self) -> str:
        named = list(self.words[:1])
        if named == [INTERPRETER] or _STARTS_ANOTHER.fullmatch(os.path.basename(named[0])):
            named += [b for a, b in zip(self.words, self.words[1:], strict=False) if a == "-m"]
            named += [word for word in self.words[1:] if os.path.isfile(word)]
        return re.sub(r"[^\w-]+", "", Path(named[min(1, len(named) - 1)]).stem) or "command"

    def line(self, params: Mapping[str, Any], trial: Any) -> list[str]:
        given, line = placeholders.in_params(params, trial), []
        for word in self.words:
            if word in ALL_PARAMETERS:
                line += ALL_PARAMETERS[word](given)
            else:
                line.append(
                    sys.executable
                    if word == INTERPRETER
                    else placeholders.in_word(word, given, trial)
                )
        # A .py file needs no #! line, and gets the workers' Python.
        return [sys.executable, *line] if line[0].endswith(".py") else line

    def __call__(self, trial: Any, **params: Any) -> None:
        line = self.line(params, trial)
        for path, before in self.stamps.items():
            if stamp(path) not in (before, ""):
                trial._warn(
                    f"{path} changed after the run was submitted, and this trial ran the changed file."
                )
        try:
            _check_program(line[0])
            code = subprocess.call(line, env={"PYTHONUNBUFFERED": "1", **os.environ})
        except MissingProgramError as error:
            raise ScriptFailedError(str(error)) from None
        except OSError as error:
            hint = " A script needs a valid #! line." * (
                error.errno in (errno.ENOEXEC, errno.ENOENT)
            )
            raise ScriptFailedError(
                f"{line[0]} could not be started: {error.strerror}.{hint}"
            ) from None
        if code < 0:
            raise ProgramKilledError(-code)
        if code:
            raise ScriptFailedError(f"The command exited with code {code}.")

    def rehearse(self, grid: Mapping[str, Sequence[Any]]) -> None:
        first = {name: values[0] for name, values in grid.items()}
        varied = [{n: v} for n in placeholders.names_in(self.words[0]) for v in grid.get(n, ())]
        for change in [{}, *varied]:
            _check_program(self.line({**first, **change}, placeholders.Example)[0])


def stamp(path: str) -> str:
    return f"{(found := os.stat(path)).st_size} {found.st_mtime_ns}" if os.path.isfile(path) else ""


def _check_program(program: str) -> None:
    if shutil.which(program):
        return
    if os.path.isfile(program):
        remedy = (
            f"Run `chmod +x {program}`."
            if "/" in program
            else f"To run the file in this folder, write ./{program}."
        )
        raise MissingProgramError(f"{program} cannot be run. {remedy}")
    if "/" in program:
        folder, name = os.path.split(program)
        hint = suggest(name, os.listdir(folder) if os.path.isdir(folder) else ())
        raise MissingProgramError(
            f"There is no program {program}, relative to {os.getcwd()}.{hint}"
        )
    raise MissingProgramError(
        f"There is no program {program!r} on the PATH. Give its full path, or load its module in the profile's job_script_prologue."
    )


def command(words: Sequence[str | os.PathLike[str] | float]) -> Command:
    """Describe any program's command line, so that `run` can sweep it. It runs without a shell.

    Args:
        words: The program and its arguments, as a list. `{name}` is replaced by the value of that
            parameter. You can also use `{trial.dir}`, `{trial.number}` and `{trial.seed}`.

    >>> expman.run(expman.command(["./sim", "--k", "{k}"]), {"k": [0.1, 0.2]}, parse="energy = {energy}")
    """
    if (
        isinstance(words, str | os.PathLike)
        or not (given := tuple(map(str, words)))
        or not given[0]
    ):
        raise ExpmanError(
            "Give the command as a list of words, as in command(['./sim', '--k', '{k}'])."
        )
    if operator := next(
        (word for word in given if word in ("|", ">", ">>", "<", "&&", "2>&1")), None
    ):
        raise ExpmanError(
            f"The command runs without a shell, so {given[0]} would get {operator} as a plain argument. "
            "Put the line in a shell script, and sweep that script."
        )
    return Command((os.path.expanduser(given[0]), *given[1:]))
