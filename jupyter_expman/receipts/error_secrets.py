"""Finds the secrets that an exception may quote, in the variables of the code that raised it."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from itertools import islice
from types import ModuleType, SimpleNamespace
from typing import Any

from ..model import secrets

_MAX_LENGTH = 4000
_MAX_ENTRIES = 500  # of a dict, which may be a vocabulary
_MAX_CHAIN = 10


def around(error: BaseException) -> set[str]:
    """Only the attempt's process knows them: a report never sees a variable's value."""
    scopes: dict[int, Any] = {}
    for raised in islice(_chain(error), _MAX_CHAIN):
        for frame, _ in traceback.walk_tb(raised.__traceback__):
            if "-packages/" not in frame.f_code.co_filename:
                scopes |= {id(frame): frame.f_locals, id(frame.f_globals): frame.f_globals}
    return {
        secret
        for scope in scopes.values()
        for name, text in _texts(dict(scope), depth=2)
        # A short `token` is a tokenizer's, and the error is about it.
        if len(text) >= secrets.SHORTEST or not name.lower().endswith("token")
        for secret in secrets.values_in(name, text)
    }


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _texts(scope: dict[Any, Any], depth: int) -> Iterator[tuple[str, str]]:
    """It reads only what runs no code of the user's."""
    for name, value in list(islice(scope.items(), _MAX_ENTRIES)):
        if type(name) is not str or name.startswith("__"):
            continue
        if type(value) is str and len(value) <= _MAX_LENGTH:
            yield name, value
        elif depth and (inner := _entries(value)):
            yield from _texts(inner, depth - 1)


def _entries(value: Any) -> dict[Any, Any] | None:
    kind = type(value)
    if kind is dict:
        return value  # type: ignore[no-any-return]
    if kind is ModuleType:
        path = vars(value).get("__file__") or "/lib/python"
        return None if "-packages/" in path or "/lib/python" in path else vars(value)
    is_settings = kind is SimpleNamespace or kind.__name__ == "Namespace"
    has_fields = is_settings or "__dataclass_fields__" in vars(kind)
    return getattr(value, "__dict__", None) if has_fields else None
