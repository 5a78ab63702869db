"""Turns a W&B sweep, in a file or a dict, into the function, the parameters and the options of a run."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...freezing.programs import commands, placeholders
from ...freezing.programs.script_reading import ScriptReading
from ...freezing.programs.scripts import script
from ...model.errors import ExpmanError
from ...model.terminal import say
from ...parameters.grid import Crossed

_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_DEFAULT_COMMAND = ["${env}", commands.INTERPRETER, "${program}", "${args}"]
# A script gets its parameters as its own parser takes them, which is what each of these is for.
_STYLES = {
    "${args}": "argparse",
    "${args_no_boolean_flags}": "argparse",
    "${args_no_equals}": "argparse",
}


def applied(
    function: Callable[..., Any] | None, params: Any, options: dict[str, Any]
) -> tuple[Callable[..., Any], Any, dict[str, Any]]:
    """What is given beside the file wins over it. Without such a file, nothing changes."""
    source, more = params if isinstance(params, Crossed) else (params, {})
    is_file = isinstance(source, str | os.PathLike) and str(source).lower().endswith(
        (".yaml", ".yml")
    )
    if not (is_file or is_sweep(source)):
        if function is None:
            raise ExpmanError(
                "Name a function or a script to run, as in run(train, {'lr': [0.1, 0.01]})."
            )
        return function, params, options
    from ...parameters import wandb_sweeps  # which imports PyYAML

    path = Path(source).expanduser() if is_file else Path("the sweep's dict")
    sweep = wandb_sweeps.read(path) if is_file else wandb_sweeps.of(dict(source), path.name)
    command = [word for word in sweep.command or _DEFAULT_COMMAND if word != "${env}"]
    while command and (variable := _VARIABLE.fullmatch(_with_variables(command[0]))):
        sweep.options["env"][variable[1]] = variable[2]
        del command[0]
    given = {name: value for name, value in options.items() if value is not None}
    dropped = ("maximize", "minimize") if given.keys() & {"maximize", "minimize"} else ()
    own = {name: value for name, value in sweep.options.items() if value and name not in dropped}
    if "env" in own and isinstance(given.get("env"), dict):
        given["env"] = {**own["env"], **given["env"]}
    function = function or _program(sweep.program, command, path)
    for warning in sweep.warnings:
        say(f"Warning: {warning}", file=sys.stderr)
    return function, {**sweep.params, **more}, {**own, **given}


def is_sweep(params: Any) -> bool:
    """Tell a dict for `wandb.sweep` from one of parameters, of which one may be called `parameters` too."""
    inside = params.get("parameters") if isinstance(params, Mapping) else None
    if not isinstance(inside, dict) or not inside:
        return False
    keys = {"value", "values", "min", "max", "distribution", "parameters"}
    return any(isinstance(one, dict) and one.keys() & keys for one in inside.values())


def _with_variables(word: str) -> str:
    return re.sub(r"\$\{envvar:(\w+)\}", lambda m: os.environ.get(m[1], m[0]), word)


def _program(program: str, command: list[str], path: Path) -> Callable[..., Any]:
    if not command or (not program and "${program}" in " ".join(command)):
        raise ExpmanError(
            f"{path.name} names no program. Add one, or name a function or a script before --params."
        )
    beside = path.parent / program
    program = str(beside) if not os.path.exists(program) and beside.is_file() else program
    words = [_with_variables(word.replace("${program}", program)) for word in command]
    for word in words:
        if re.search(r"\$\{(args|envvar:|interpreter)", word) and word not in (
            *commands.ALL_PARAMETERS,
            commands.INTERPRETER,
        ):
            raise ExpmanError(
                f"In {path.name}, {word} in command is not supported. "
                f"You can use: {', '.join(commands.ALL_PARAMETERS)}, and ${{envvar:NAME}} for a variable that is set."
            )
    if words[0] in ("python", "python3"):
        words[0] = commands.INTERPRETER
    is_script = words[0] == commands.INTERPRETER and len(words) > 2 and words[1].endswith(".py")
    if is_script and not {*commands.ALL_PARAMETERS} & {*words[2:-1]}:
        if words[-1] in _STYLES:
            return script(words[1], _STYLES[words[-1]], words[2:-1])
        if words[-1] == "${args_no_hyphens}" and ScriptReading(script(words[1])).uses_hydra:
            return script(words[1], "hydra", words[2:-1])
    return commands.command([placeholders.escaped(word) for word in words])
