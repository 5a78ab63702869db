"""Takes out of a report what should stay on this machine: secrets, folders and variables."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from ...manager.masks import Masks
from ...model import secrets
from ...model.status import Status
from ...store.run_folder import RunFolder
from ..protocol import reply_types as rt

T = TypeVar("T")


class Scrubber(Masks):
    def __init__(self, runs: list[RunFolder], unmask: Collection[str] = ()) -> None:
        super().__init__(runs, unmask)
        self._short = {str(Path.home()): "~", str(Path.home().resolve()): "~"}
        for run in runs:
            self._short[str(run.store.parent)] = "."
            if (launch := run.snapshot().state.launch) and (
                "ssh" in launch.profile or not Path(launch.workdir).is_relative_to(run.store.parent)
            ):
                self._short[launch.workdir] = "."
        folders = sorted((f for f in self._short if len(f) > 1), key=len, reverse=True)
        self._folders = re.compile(
            rf"(?<![\w.])(?:{'|'.join(map(re.escape, folders)) or '(?!)'})(?![\w-])"
        )
        self._quoted_variables = secrets.any_of(
            value
            for value, name in self._variables.items()
            if len(value) >= secrets.SHORTEST and name not in unmask
        )

    def account(self) -> list[str]:
        """Say what has been masked so far, if anything."""
        if not (names := sorted(self.masked)):
            return []
        return [
            f"These values look like secrets, and are masked: {', '.join(names)}. "
            f"To show one, make the report with --unmask {names[0]} (unmask={names[0]!r})."
        ]

    def table(self, table: rt.RunTable) -> rt.RunTable:
        names = [column["key"] for column in table["columns"]]
        for row in (*table["trials"], *(table["seeds"]["groups"] if table["seeds"] else ())):
            row["values"] = list(map(self.cell, names, row["values"]))
        return self.json(table)

    def json(self, value: T) -> T:
        """Clean every string in a piece of JSON."""
        cleaned: T = self._cleaned(value)
        return cleaned

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, Status):
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {
                key: item if key == "png" else self._cleaned(item) for key, item in value.items()
            }
        return type(value)(map(self._cleaned, value)) if isinstance(value, list | tuple) else value

    def text(self, text: str) -> str:
        return self._folders.sub(lambda match: self._short[match[0]], super().text(text))

    def message(self, text: str) -> str:
        """What a trial says may quote any variable. In a name or a result, the same word is no leak."""
        return self._quoted_variables.sub(self._mask, super().message(text))
