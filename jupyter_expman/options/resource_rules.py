"""Reads the `resources` option: conditions, each with what its trials get."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..model.errors import ExpmanError

_EXAMPLE = "\"size == 'large': gpus=4 memory=64GB\""
# The last colon after which there are only settings. A walltime and a GPU's kind have colons too.
_LINE = re.compile(r"(?s)(.+):\s*((?:[A-Za-z_-]+\s*=\s*[^\s=]+\s*)+)")
_SETTING = re.compile(r"([A-Za-z_-]+)\s*=\s*([^\s=]+)")


def as_mapping(given: object) -> object:
    """Take one line of text, or several, as the mapping that Python gives."""
    lines = [given] if isinstance(given, str) else given
    if not isinstance(lines, list | tuple):
        return dict(given) if isinstance(given, Mapping) else given
    rules: dict[str, Any] = {}
    for line in lines:
        if not (found := isinstance(line, str) and _LINE.fullmatch(line.strip())):
            raise ExpmanError(
                f"resources={line!r} cannot be read. Write a condition, a colon and what its trials get, as in {_EXAMPLE}."
            )
        if (where := found[1].strip()) in rules:
            raise ExpmanError(f"resources has the condition {where!r} twice. Join the two.")
        settings = _SETTING.findall(found[2])
        rules[where] = {key: value.rstrip(",") for key, value in settings}
    return rules
