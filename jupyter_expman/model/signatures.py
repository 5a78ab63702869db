"""Reads which parameters a function takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple


class Signature(NamedTuple):
    named: dict[str, inspect.Parameter]  # without *args and **kwargs
    takes_any: bool

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Signature:
        try:
            every = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):  # some built-ins do not say
            return cls({}, takes_any=True)
        return cls(
            {p.name: p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)},
            any(p.kind is p.VAR_KEYWORD for p in every),
        )

    @property
    def offered(self) -> list[inspect.Parameter]:
        """Those that a sweep can give values to."""
        return [p for p in self.named.values() if p.name != "trial"]
