"""Takes out of a report's texts what should stay on this machine."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

from ...model import secrets
from ...model.spec import shown
from ...model.status import Status
from ...store.run_folder import RunFolder
from .. import reply_types as rt

T = TypeVar("T")

MASK = "…"
# A string that is assigned to a name, or that follows it in a call.
_NAMED_STRING = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{1,80})["'\]]*(?:\s*:\s*str)?\s*(?P<sign>[=:,])\s*"""
    r"""(?=[rb]?(?P<quote>["'])(?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,4000})(?P=quote))"""
)
_SHORTEST_ARGUMENT = 12  # after a comma, a shorter string is more likely the next name in a list
_TELLTALES = re.compile(
    "|".join(
        [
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


def _value_of(default: str) -> object:
    try:
        return ast.literal_eval(default)
    except (ValueError, SyntaxError):  # it is an object, or its text was shortened
        return default


class Scrubber:
    def __init__(self, runs: list[RunFolder], unmask: Collection[str] = ()) -> None:
        self._unmask = unmask
        self._masked: set[str] = set()
        self._params: set[str] = set()
        self._short = {str(Path.home()): "~", str(Path.home().resolve()): "~"}
        variables = [pair for pair in os.environ.items() if len(pair[1]) >= secrets.SHORTEST]
        names: dict[str, str] = {}  # of the secrets, by value
        values: set[str] = set()
        for run in runs:
            self._short[str(run.store.parent)] = "."
            for name in run.spec.names:
                for value in map(shown, run.spec.values(name)):
                    if self._is_secret(name, value):
                        self._params.add(name)
                        names[str(value)] = name
            if launch := run.snapshot().state.launch:
                manifest = run.manifest(launch.version)
                # A report of several runs shows the defaults that differ.
                self._params |= {
                    name
                    for name, text in manifest.parameters.items()
                    if text and self._is_secret(name, _value_of(text))
                }
                own = {**manifest.variables, **launch.env}
                variables += own.items()
                values |= {
                    value
                    for name, value in own.items()
                    if len(value) >= secrets.SHORTEST and name not in unmask
                }
                if "ssh" in launch.profile or not Path(launch.workdir).is_relative_to(
                    run.store.parent
                ):
                    self._short[launch.workdir] = "."
        self._names = names | {
            value: name
            for name, value in variables
            if name not in unmask and secrets.is_secret_variable(name, value)
        }
        # A short secret is taken out of messages, and after its name. Elsewhere it may be a result.
        long = {value for value in self._names if len(value) >= secrets.SHORTEST}
        short = self._names.keys() - long
        after_its_name = (
            rf"(?<={re.escape(self._names[value])}=){re.escape(value)}(?![\w-])" for value in short
        )
        self._hidden = re.compile("|".join([_any_of(long).pattern, *after_its_name]))
        self._folders = _any_of(
            (folder for folder in self._short if len(folder) > 1), r"(?<![\w.])", r"(?![\w-])"
        )
        self._values = _any_of(
            values | {value for value in short if len(value) > 2}, r"(?<![\w-])", r"(?![\w-])"
        )

    def _is_secret(self, name: str, value: object) -> bool:
        return name not in self._unmask and secrets.is_secret(name, value)

    def account(self) -> list[str]:
        """Say what has been masked so far, if anything."""
        if not (names := sorted(self._masked)):
            return []
        return [
            f"These values look like secrets, and are masked: {', '.join(names)}. "
            f"To show one, make the report with --unmask {names[0]} (unmask={names[0]!r})."
        ]

    def named(self, name: str, value: T) -> T | str:
        """Mask a parameter's value, however short."""
        if value is None or value == "" or name not in self._params:
            return self.json(value)
        self._masked.add(name)
        return MASK

    def table(self, table: rt.RunTable) -> rt.RunTable:
        def cell(column: Any, value: Any) -> Any:
            name = column["key"]
            if column["kind"] == "param":
                return self.named(name, value) if name in self._params else value
            if isinstance(value, str) and self._is_secret(name, value):
                self._masked.add(name)
                return MASK
            return value

        for row in (*table["trials"], *(table["seeds"]["groups"] if table["seeds"] else ())):
            row["values"] = list(map(cell, table["columns"], row["values"]))
        return self.json(table)

    def json(self, value: T) -> T:
        """Clean every string in a piece of JSON."""
        cleaned: T = self._cleaned(value)
        return cleaned

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, Status):
            return value
        if isinstance(value, str):
            text = self._without_named_strings(self._hidden.sub(self._mask, value))
            text = _TELLTALES.sub(_start_of, text)
            return self._folders.sub(lambda match: self._short[match[0]], text)
        if isinstance(value, dict):
            return {
                key: item if key == "png" else self._cleaned(item) for key, item in value.items()
            }
        return type(value)(map(self._cleaned, value)) if isinstance(value, list | tuple) else value

    def _mask(self, match: re.Match[str]) -> str:
        self._masked.update(filter(None, [self._names.get(match[0])]))
        return MASK

    def _without_named_strings(self, text: str) -> str:
        kept, end = [], 0
        for match in _NAMED_STRING.finditer(text) if "'" in text or '"' in text else ():
            name, value = match["name"].lstrip("-"), match["value"]
            is_given = match["sign"] != "," or len(value) >= _SHORTEST_ARGUMENT
            if match.start() >= end and is_given and self._is_secret(name, value):
                self._masked.add(name)
                kept.append(text[end : match.start("value")] + MASK)
                end = match.end("value")
        return "".join(kept) + text[end:]

    def message(self, text: str) -> str:
        """What a trial says may quote any variable. In a name or a result, the same word is no leak."""
        return self._values.sub(self._mask, self.json(text))


def _start_of(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group) + MASK
