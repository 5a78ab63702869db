"""Turns the forms in which an option may be given into the one that is checked and stored."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from ..metrics.patterns import Pattern
from ..model.errors import ExpmanError

_SIGNALS = ("TERM", "USR1", "USR2", "INT", "HUP", "QUIT", "ALRM", "XCPU")
_EXAMPLE = "\"size == 'large': gpus=4 memory=64GB\""
# The last colon after which there are only settings. A walltime and a GPU's kind have colons too.
_LINE = re.compile(r"(?s)(.+):\s*((?:[A-Za-z_-]+\s*=\s*[^\s=]+\s*)+)")
_CONDITION = re.compile(r"(?s)\s*([^\s:=]+)\s*[:=](?!=)\s*(.+)")
_SETTING = re.compile(r"([A-Za-z_-]+)\s*=\s*([^\s=]+)")


def path(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def paths(value: object) -> object:
    values = [value] if isinstance(value, str | os.PathLike) else value
    if isinstance(values, list | tuple):
        return [path(item) for item in values]
    return values


def patterns(value: object) -> object:
    if isinstance(texts := listed(value), list | tuple):
        return [Pattern(text).text if isinstance(text, str) else text for text in texts]
    return texts


def command(value: object) -> object:
    """Text is split as a shell would split it. No shell runs it."""
    return shlex.split(value) if isinstance(value, str) else paths(value)


def signal_name(value: object) -> object:
    """Take "usr1", "SIGUSR1" and signal.SIGUSR1 alike."""
    given = getattr(value, "name", value)
    name = given.upper().removeprefix("SIG") if isinstance(given, str) else given
    if name not in _SIGNALS:
        raise ExpmanError(f"signal={value!r} cannot be sent. Choose from: {', '.join(_SIGNALS)}.")
    return name


def seconds_or_text(value: object) -> object:
    return f"{value:f}s" if isinstance(value, int | float) else value


def rules(given: object) -> object:
    """Take `resources` in one line of text, or several, as the mapping that Python gives."""
    if not isinstance(lines := listed(given), list | tuple):
        return dict(given) if isinstance(given, Mapping) else given
    by_condition: dict[str, Any] = {}
    for line in lines:
        if not (found := isinstance(line, str) and _LINE.fullmatch(line.strip())):
            raise ExpmanError(
                f"resources={line!r} cannot be read. Write a condition, a colon and what its trials get, as in {_EXAMPLE}."
            )
        if (where := found[1].strip()) in by_condition:
            raise ExpmanError(f"resources has the condition {where!r} twice. Join the two.")
        settings = _SETTING.findall(found[2])
        by_condition[where] = {key: value.rstrip(",") for key, value in settings}
    return by_condition


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def conditions(given: object) -> object:
    """Take `only_if` in one line of text, or several, as the mapping that Python gives."""
    if not isinstance(lines := listed(given), list | tuple):
        return dict(given) if isinstance(given, Mapping) else given
    by_name: dict[str, str] = {}
    for line in lines:
        if not (found := isinstance(line, str) and _CONDITION.fullmatch(line)):
            raise ExpmanError(
                f"only_if={line!r} cannot be read. Write a parameter, a colon and a condition, as in \"momentum: opt == 'sgd'\"."
            )
        if found[1] in by_name:
            raise ExpmanError(f"only_if names {found[1]} twice. Join the conditions with `and`.")
        by_name[found[1]] = found[2]
    return by_name


def starts(given: object) -> object:
    """A run stands for its id."""
    every = given if isinstance(given, list | tuple) else [given]
    return [dict(one) if isinstance(one, Mapping) else getattr(one, "id", one) for one in every]


def hours(given: object) -> object:
    """A duration such as "90m" would not say how many cores or GPUs it is for."""
    if isinstance(given, bool) or (isinstance(given, str) and given.strip()[-1:].isalpha()):
        raise ValueError("give a number of hours, such as 200 or 0.5")
    return given
