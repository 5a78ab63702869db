"""Takes modules and settings apart into single values, to compare them and to show them."""

from __future__ import annotations

import argparse
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from ....model import secrets
from .. import modules
from ..fingerprint import Fingerprint

Place = tuple[Any, ...]  # a module's or a variable's name, and then attributes and keys

OPAQUE = "?"  # begins the digest of a value that is too large to compare, or cannot be pickled
_DEEPEST = 5
_MOST_MEMBERS = 1000
_COMPARED_BYTES = 16 << 20
_LONGEST_SHOWN = 500


def members(value: Any, module: str) -> Mapping[Any, Any] | None:
    """Return the inside of a dict, of a class of this module, or of an object that holds settings."""
    if isinstance(value, dict):
        is_small = len(value) <= _MOST_MEMBERS and all(type(key) in (str, int) for key in value)
        return value if is_small else None
    if isinstance(value, type):
        return _public(value) if value.__module__ == module else None
    kind = type(value)
    is_own = modules.is_users(getattr(sys.modules.get(kind.__module__), "__dict__", {}))
    is_bare = isinstance(value, argparse.Namespace | types.SimpleNamespace)
    # One that can be called, such as a model, is not a list of settings.
    has_settings = (is_own or is_bare) and not callable(value) and hasattr(value, "__dict__")
    return _public(value) if has_settings else None


def _public(owner: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in list(vars(owner).items())
        if str(name).isidentifier() and not name.startswith(("__", "_abc_"))
    }


def walk(place: Place, value: Any) -> Iterator[tuple[Place, Any, bool]]:
    """Yield each place with its value, and whether what is inside that follows."""
    inside = members(value, place[0]) if len(place) < _DEEPEST else None
    yield place, value, inside is not None
    for key, member in list((inside or {}).items()):
        yield from walk((*place, key), member)


def of_module(module: types.ModuleType) -> Iterator[tuple[Place, Any, bool]]:
    for name, value in _public(module).items():
        yield from walk((module.__name__, name), value)


def digest(value: Any, is_opened: bool) -> str:
    kind = type(value).__qualname__
    if is_opened or isinstance(value, types.ModuleType):
        return f"{kind}:"
    if isinstance(value, types.FunctionType):
        value = [value.__module__, value.__qualname__, value.__defaults__, value.__kwdefaults__]
    elif isinstance(value, staticmethod | classmethod | property):
        return f"{kind}:"
    try:
        return f"{kind}:{Fingerprint(most_bytes=_COMPARED_BYTES).digest(value)}"
    except Exception:  # it runs the user's own __reduce__
        return f"{OPAQUE}{kind}:"


def is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | set | frozenset):
        return len(value) <= _MOST_MEMBERS and all(map(is_plain, value))
    if isinstance(value, dict):
        return len(value) <= _MOST_MEMBERS and all(map(is_plain, value.items()))
    return isinstance(value, int | float | complex | str | PurePath | range | None)


def label(place: Place) -> str:
    return "".join(f".{key}" if str(key).isidentifier() else f"[{key!r}]" for key in place)[1:]


def shown(place: Place, value: Any) -> str:
    """Return a value as text that differs whenever the value does. A secret is left out."""
    is_named = any(secrets.is_secret(str(key), value) for key in place[:-1])
    if is_plain(value) and (is_named or secrets.values_in(str(place[-1]), value)):
        return secrets.MASK
    if is_plain(value) or getattr(value, "ndim", None) == 0:
        text = repr(value)
        if isinstance(value, set | frozenset):
            text = f"{{{', '.join(sorted(map(repr, value)))}}}"
        if len(text) <= _LONGEST_SHOWN:
            return secrets.redacted(text)
    name = getattr(value, "__qualname__", None) if callable(value) else None
    return f"<{name or type(value).__name__} #{Fingerprint().of(value)[:8]}>"
