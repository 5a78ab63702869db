"""The names of a chart's lines, short enough for a legend and still different from each other.

The view saves charts where there is no Python, so it has this rule too. Both pass tests/data/legends.json.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

_LONGEST_VALUE = 40
_Row = dict[str, str]


class Label(NamedTuple):
    name: str  # of the trial or the run; it may be empty
    settings: tuple[str, ...] = ()  # such as "lr=0.1"
    note: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.name, ", ".join(self.settings)])) + self.note

    def through(self, change: Callable[[str], str]) -> Label:
        return Label(change(self.name), tuple(map(change, self.settings)), change(self.note))


def fitted(labels: Sequence[Label], room: int) -> list[str]:
    """Return texts of about `room` characters. What tells two lines apart stays, even if it is longer."""
    if all(len(str(label)) <= room for label in labels):
        return [str(label) for label in labels]
    room -= max(len(label.name + label.note) for label in labels) + 2
    rows = [dict(text.partition("=")[::2] for text in label.settings) for label in labels]
    return [
        str(label._replace(settings=tuple(own)))
        for label, own in zip(labels, shortened(rows, room), strict=True)
    ]


def shortened(rows: list[_Row], room: int) -> list[list[str]]:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    names = {key: _short_name(key, keys) for key in keys}
    values = {key: _short_values({row[key] for row in rows if key in row}) for key in keys}

    def kinds(some: list[str]) -> int:
        return len({tuple(map(row.get, some)) for row in rows})

    def texts(some: list[str]) -> list[list[str]]:
        return [
            [f"{names[key]}={values[key][row[key]]}" for key in keys if key in some and key in row]
            + ["…"] * any(key not in some for key in row)
            for row in rows
        ]

    kept: list[str] = []
    while kinds(kept) < kinds(keys):
        kept.append(max(keys, key=lambda key: kinds([*kept, key])))
    for key in sorted(keys, key=lambda key: kinds([key]) == 1):
        if all(len(", ".join(own)) <= room for own in texts([*kept, key])):
            kept.append(key)
    return texts(kept)


def _short_name(key: str, keys: list[str]) -> str:
    """Return the shortest end of a dotted name that no other name has."""
    others = [f".{other}".replace("/", ".") for other in keys if other != key]
    ends = [key[found.end() :] for found in re.finditer(r"[./](?=[^\W\d])", key)]
    is_free = (
        end
        for end in ends[::-1]
        if not any(o.endswith(f".{end.replace('/', '.')}") for o in others)
    )
    return next(is_free, key)


def _short_values(values: set[str]) -> dict[str, str]:
    """Long ones lose the words that they all start with, and then the end that none needs."""
    if max(map(len, values)) <= _LONGEST_VALUE:
        return {value: value for value in values}
    first, last = min(values), max(values)
    shared = next((first[:n] for n in range(len(last)) if first[n : n + 1] != last[n]), "")
    start = max(shared.rfind("/"), shared.rfind(" "), 0)
    end = start + _LONGEST_VALUE
    while len({value[:end] for value in values}) < len(values) or any(
        re.match(r"[\d.e-]{2}", value[end - 1 : end + 1]) for value in values
    ):
        end += 1  # a number without its end would be another number
    return {v: "…" * bool(start) + v[start:end] + "…" * (len(v) > end) for v in values}
