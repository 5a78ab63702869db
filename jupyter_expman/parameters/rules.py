"""The conditions of `resources`: which of them a trial meets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..model.errors import ExpmanError
from ..model.spec import Param, shown
from .labels import as_typed
from .where import Where

Stored = dict[str, Any]
_OPTION = "A condition of resources"


def stored(
    text: str, values: Mapping[str, Sequence[Param]], defaults: Mapping[str, Param]
) -> Stored:
    """Return all that it takes to read a condition again, whatever the run has grown to by then."""
    grid = {name: [default] for name, default in defaults.items()} | dict(values)
    names = Where(text, grid, _OPTION).names
    if not names:
        raise ExpmanError(
            f"The condition {text!r} of resources names no parameter. "
            "To give all trials the same, use the plain options, such as `gpus`."
        )
    return {
        "where": text,
        # A value may stand in the condition without quotes.
        "words": {
            name: [
                word for word in map(shown, grid[name]) if isinstance(word, str) and word in text
            ]
            for name in names
        },
        "defaults": {name: defaults[name] for name in names if name in defaults},
    }


class Rules:
    def __init__(self, rules: Sequence[Stored]) -> None:
        self._rules = [(Where(r["where"], r["words"], _OPTION), r["defaults"]) for r in rules]

    def met_by(self, params: Mapping[str, Param]) -> int:
        """Return the number of the one rule that a trial meets, from 1, or else 0."""
        met = []
        for number, (where, defaults) in enumerate(self._rules, 1):
            values = {**defaults, **params}
            if all(name in values for name in where.names) and where.passes(values):
                met.append((number, where, values))
        if len(met) > 1:
            (_, first, values), (_, second, others), *_ = met
            names, values = dict.fromkeys([*first.names, *second.names]), values | others
            raise ExpmanError(
                f"The conditions {first.text!r} and {second.text!r} of resources both hold for "
                f"{', '.join(f'{name}={as_typed(values[name])}' for name in names)}. "
                f"Narrow one of them, as in {f'({second.text}) and not ({first.text})'!r}."
            )
        return met[0][0] if met else 0
