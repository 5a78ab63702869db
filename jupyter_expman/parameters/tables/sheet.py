"""A table of trials between its source and the sweep, and the function that it is read for."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ...model.signatures import Signature
from .. import labels

EMPTY: Any = object()  # a cell that leaves its parameter to the function's default


class Text(str):
    """A file's cell that has yet to be read as a value."""


@dataclass(frozen=True)
class Unreadable:
    """A workbook's cell that is refused, unless its row or column is left out."""

    what: str  # goes on from "lr is "
    advice: str

    def __str__(self) -> str:
        return self.what


@dataclass
class Sheet:
    name: str  # "trials.csv", "the DataFrame"
    columns: dict[str, list[Any]]
    places: list[str]  # of each row, as its author would look for it: "row 4"
    delimiter: str = ""  # of a CSV file
    warnings: list[str] = field(default_factory=list)
    is_typed_in: bool = False  # a CSV file or a workbook, and not a program's own values

    def place(self, row: int) -> str:
        return f"{self.places[row]} of {self.name}"

    def without_repeats(self) -> Sheet:
        """Rows that differed only in a column that is gone are now one."""
        places = [labels.distinct(cells, EMPTY).places for cells in self.columns.values()]
        firsts = {tuple(p[row] for p in places): row for row in reversed(range(len(self.places)))}
        kept = sorted(firsts.values())
        columns = {name: [cells[row] for row in kept] for name, cells in self.columns.items()}
        return replace(self, columns=columns, places=[self.places[row] for row in kept])


@dataclass(frozen=True)
class Callee:
    """What is known of the function before it is frozen. Of a script, that is only its name."""

    name: str = "the function"
    names: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    takes_any: bool = True
    kinds: Mapping[str, type] = field(default_factory=dict)  # by annotation, or else by default

    @classmethod
    def of(cls, function: Callable[..., Any], name: str) -> Callee:
        offered = (signature := Signature.of(function)).offered
        defaults = {p.name: p.default for p in offered if p.default is not p.empty}
        kinds = {p.name: _kind(p) for p in offered}
        return cls(name, tuple(kinds), defaults, signature.takes_any, kinds)

    @classmethod
    def frozen(cls, name: str, parameters: Mapping[str, str | None]) -> Callee:
        """From a manifest, which has each default as text."""
        defaults = {}
        for parameter, text in parameters.items():
            with suppress(ValueError, SyntaxError):
                if text and "..." not in text:  # which marks a long one that was cut
                    defaults[parameter] = ast.literal_eval(text)
        return cls(name, tuple(p for p in parameters if p != "**"), defaults, "**" in parameters)

    def takes(self, name: str) -> bool:
        return self.takes_any or name in self.names or name == "seed"

    def spelling(self, heading: str) -> str | None:
        """Return the parameter that a heading such as "Batch Size" stands for."""
        if heading in self.names:
            return heading
        plain = re.sub(r"[\s-]+", "_", heading).lower()
        return next((name for name in (*self.names, "seed") if name.lower() == plain), None)


def _kind(parameter: inspect.Parameter) -> type:
    """An annotation is read as text, as it is only text under `from __future__ import annotations`."""
    written = inspect.formatannotation(parameter.annotation).strip("'")
    needed = re.sub(r"\w+\.|Optional\[|None \| | \| None|\]", "", written)
    kinds = {"int": int, "float": float, "list": list, "tuple": tuple, "sequence": list}
    return kinds.get(needed.partition("[")[0].lower(), type(parameter.default))
