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

from ...model.errors import (
    ExpmanError,
    MissingProgramError,
    ProgramKilledError,
    ScriptFailedError,
    suggest,
)
from . import placeholders
from .parsers import known, values
from .parsers.delivery import Slot

INTERPRETER = "${interpreter}"
_STARTS_ANOTHER = re.compile(
    r"python[\d.]*|(ba|z)?sh|Rscript|julia|perl|node|octave|torchrun|srun|mpi(run|exec)|env"
)
_ALL_AS_JSON = "${args_json}"
# The words of a W&B sweep file that stand for all the parameters. Each gives the words of one.
_EACH_PARAMETER: dict[str, Callable[[str, Any], list[str]]] = {
    "${args}": lambda name, value: [f"--{name}={value}"],
    "${args_no_hyphens}": lambda name, value: [f"{name}={value}"],
    "${args_no_equals}": lambda name, value: [f"--{name}", str(value)],
    "${args_no_boolean_flags}": lambda name, value: (
        [f"--{name}"] * value if isinstance(value, bool) else [f"--{name}={value}"]
    ),
    "${args_append_hydra}": lambda name, value: [f"+{name}={value}"],
    "${args_override_hydra}": lambda name, value: [f"++{name}={value}"],
}
ALL_PARAMETERS = (*_EACH_PARAMETER, _ALL_AS_JSON)
_KEY_AND_VALUE = re.compile(r"(?:--?)?([+~]*\w[\w./@-]*)=\{([^{}]+)\}")
_FLAG = re.compile(r"--?(\w[\w.-]*)")


@dataclass(frozen=True)
class Command:
    """Pickles name this class, so it is part of the storage format."""

    words: tuple[str, ...]
    stamps: dict[str, str] = field(
        default_factory=dict, hash=False
    )  # of programs that are not frozen
    has_parser: bool = False  # it starts Python code of the user's that imports one that we know

    @property
    def __name__(self) -> str:
        named = list(self.words[:1])
        if named == [INTERPRETER] or _STARTS_ANOTHER.fullmatch(os.path.basename(named[0])):
            named += [b for a, b in zip(self.words, self.words[1:], strict=False) if a == "-m"]
            named += [word for word in self.words[1:] if os.path.isfile(word)]
        return re.sub(r"[^\w-]+", "", Path(named[min(1, len(named) - 1)]).stem) or "command"

    def line(self, params: Mapping[str, Any], trial: Any) -> tuple[list[str], list[Slot]]:
        """Also return the parameters that have a key on the line, which a parser may write again."""
        given = placeholders.in_params(params, trial)
        line: list[str] = []
        slots: list[Slot] = []
        for before, word in zip(("", *self.words), self.words, strict=False):
            if word in _EACH_PARAMETER:
                for name, value in given.items():
                    line += (own := _EACH_PARAMETER[word](name, value))
                    key = "".join(own[:1]).partition(name)[0].strip("-") + name
                    slots.append(Slot(name, key, values.plain(value), own))
            elif word in (_ALL_AS_JSON, INTERPRETER):
                line.append(sys.executable if word == INTERPRETER else json.dumps(given))
            else:
                line.append(placeholders.in_word(word, given, trial))
                if found := _KEY_AND_VALUE.fullmatch(word):
                    key, name, own = found[1], found[2], line[-1:]
                elif (found := _FLAG.fullmatch(before)) and word[:1] + word[-1:] == "{}":
                    key, name, own = found[1], word[1:-1], line[-2:]
                else:
                    continue
                if name in given:
                    slots.append(Slot(name, key, values.plain(given[name]), own, is_ours=False))
        # A .py file needs no #! line, and gets the workers' Python.
        return [sys.executable, *line] if line[0].endswith(".py") else line, slots

    def __call__(self, trial: Any, **params: Any) -> None:
        line, slots = self.line(params, trial)
        for path, before in self.stamps.items():
            if stamp(path) not in (before, ""):
                trial._warn(
                    f"{path} changed after the run was submitted, and this trial ran the changed file."
                )
        try:
            _check_program(line[0])
            variables = known.for_children(slots, str(trial.dir))
            code = subprocess.call(line, env={"PYTHONUNBUFFERED": "1", **os.environ, **variables})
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

    def check_programs(self, grid: Mapping[str, Sequence[Any]]) -> None:
        first = {name: values[0] for name, values in grid.items()}
        varied = [{n: v} for n in placeholders.names_in(self.words[0]) for v in grid.get(n, ())]
        for change in [{}, *varied]:
            _check_program(self.line({**first, **change}, placeholders.Example)[0][0])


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
            parameter. You can also use `{trial.dir}`, `{trial.checkpoint_dir}`, `{trial.number}`,
            `{trial.seed}` and `{trial.config}`.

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
