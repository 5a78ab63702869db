"""The settings of a launch that may be secret. They are in a file of the owner's, and not in the journal."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import files
from ..model import events as ev
from ..model import secrets

FILE = "private.json"  # in a launch's folder
NOTIFY, LAUNCHER = "notify", "launcher"
_SHELL_LINES = ("job_script_prologue", "job_script_epilogue")
# Any other line of a shell may hold a secret in a form of its own, as `wandb login KEY` does.
_PLAIN_LINE = re.compile(
    r"\s*((module|ml|source|\.|cd|set|ulimit|umask|unset|[\w-]+ (load|activate))"
    r"( +[\w./~:@+${}\"-]+)*|export (?P<name>\w+)=(?P<value>[^\s;&|`(]*)|true|false|)\s*"
)


def shown_line(line: str) -> str:
    """Return a prologue's line if it can hold no secret, and else its first word."""
    plain = _PLAIN_LINE.fullmatch(line)
    if plain and not secrets.is_secret_variable(plain["name"] or "", plain["value"] or line):
        return line
    start = re.match(r"\s*(export \w+=|\w+=|[\w./-]+\s*|)", line)
    return line if start and start[0] == line else f"{start[0] if start else ''}{secrets.MASK}"


def _public_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in variables.items() if not secrets.is_secret_variable(k, str(v))}


def _public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    def public(name: str, value: Any) -> Any:
        if name == "env":
            return _public_variables(value or {})
        if isinstance(value, dict):
            return _public_settings(value)
        if isinstance(value, list | tuple):
            lines = map(shown_line if name in _SHELL_LINES else _public_text, value)
            return type(value)(lines)
        return _public_text(value) if name == LAUNCHER else value

    return {name: public(name, value) for name, value in settings.items()}


def _public_text(text: Any) -> Any:
    return secrets.masked(text, secrets.found_in(text)) if isinstance(text, str) else text


def public(launch: ev.Launched) -> ev.Launched:
    """Return the launch as the journal has it."""
    env, python = _public_variables(launch.env), [*map(_public_text, launch.worker_python)]
    options = {
        name: _public_variables(value or {}) if name == "env" else value
        for name, value in launch.options.items()
        if name != NOTIFY
    }
    withheld = {*launch.withheld, *launch.env, *launch.options} - {*env, *options}
    return replace(
        launch,
        env=env,
        worker_python=python,
        options=options,
        profile=_public_settings(launch.profile),
        withheld=sorted(withheld | ({LAUNCHER} if python != launch.worker_python else set())),
    )


def write(folder: Path, launch: ev.Launched) -> None:
    """Keep what the journal lacks, in the launch's folder."""
    if public(launch).withheld:
        given = {name: launch.options[name] for name in launch.options.keys() & {"env", NOTIFY}}
        fields = {"env": launch.env, "options": given, "worker_python": launch.worker_python}
        files.write_json(folder / FILE, fields, durable=True, mode=files.PRIVATE)


def whole(folder: Path, launch: ev.Launched) -> ev.Launched:
    """Put back what the journal lacks. For anyone but the owner, it stays `withheld`."""
    try:
        fields = files.read_json(folder / FILE) if launch.withheld else None
    except (PermissionError, files.DamagedError):
        return launch
    if not fields:
        return launch
    return replace(
        launch,
        env=fields["env"],
        options=launch.options | fields["options"],
        worker_python=fields["worker_python"],
        withheld=[],
    )


def shown_script(script: str, launch: ev.Launched) -> str:
    """For a dry run, whose user wants to read the prologue: only what looks secret is masked."""
    text = secrets.any_of(secrets.in_variables(launch.env.items())).sub(secrets.MASK, script)
    return secrets.masked(text, secrets.found_in(text))


def is_private_script(script: str, launch: ev.Launched) -> bool:
    """Its prologue may be from jobqueue.yaml, which the launch does not record."""
    if (
        launch.has_prologue
        or launch.has_epilogue
        or launch.profile.get("driver", {}).keys() & {*_SHELL_LINES}
    ):
        return True
    return any(f"{name}=" in script for name in public(launch).withheld) or any(
        secrets.found_in(script)
    )
