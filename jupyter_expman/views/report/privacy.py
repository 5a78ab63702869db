"""Takes out of a report's texts what should stay on this machine."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from ...model import secrets
from ...model.status import Status
from ...store.run_folder import RunFolder

T = TypeVar("T")

_TELLTALES = re.compile(
    "|".join(
        [
            # A string that is assigned to a name like a secret's, or given for one.
            rf"""((?:{secrets.SECRET.pattern})\w*["'\]]*(?:\s*:\s*str)?\s*[=:,]\s*["'])[^\s"']{{12,}}(?=["'])""",
            r"(\bBearer\s+)[\w.~+/=-]{8,}",
            r"(://[^\s/:@]+:)[^\s/@]+(?=@)",
            r"(\b(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA))[\w-]{16,}",
        ]
    ),
    re.IGNORECASE,
)


def _any_of(texts: Iterable[str], before: str = "", after: str = "") -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.compile(f"{before}(?:{longest_first or '(?!)'}){after}")


class Scrubber:
    def __init__(self, runs: list[RunFolder]) -> None:
        hidden, values = secrets.in_environment(), set()
        self._short = {str(Path.home()): "~", str(Path.home().resolve()): "~"}
        for run in runs:
            self._short[str(run.store.parent)] = "."
            named = [(name, value) for name, given in run.spec.grid.items() for value in given]
            if launch := run.snapshot().state.launch:
                variables = {**run.manifest(launch.version).variables, **launch.env}
                named += variables.items()
                values |= {value for value in variables.values() if len(value) >= secrets.SHORTEST}
                if "ssh" in launch.profile or not Path(launch.workdir).is_relative_to(
                    run.store.parent
                ):
                    self._short[launch.workdir] = "."
            hidden |= {
                value
                for name, value in named
                if isinstance(value, str)
                and len(value) >= 2 * secrets.SHORTEST
                and secrets.SECRET.search(name)
            }
        self._hidden = _any_of(hidden)
        self._folders = _any_of(
            (folder for folder in self._short if len(folder) > 1), r"(?<![\w.])", r"(?![\w-])"
        )
        self._values = _any_of(values, r"(?<![\w-])", r"(?![\w-])")

    def json(self, value: T) -> T:
        """Clean every string in a piece of JSON."""
        cleaned: T = self._cleaned(value)
        return cleaned

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, Status):
            return value
        if isinstance(value, str):
            text = _TELLTALES.sub(_start_of, self._hidden.sub("…", value))
            return self._folders.sub(lambda match: self._short[match[0]], text)
        if isinstance(value, dict):
            return {
                key: item if key == "png" else self._cleaned(item) for key, item in value.items()
            }
        return type(value)(map(self._cleaned, value)) if isinstance(value, list | tuple) else value

    def message(self, text: str) -> str:
        """What a trial says may quote any variable. In a name or a result, the same word is no leak."""
        return self._values.sub("…", self.json(text))


def _start_of(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group) + "…"
