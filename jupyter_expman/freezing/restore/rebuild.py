"""Functions that stored pickles call. Their module and names are part of the storage format."""

from __future__ import annotations

import functools
import importlib
import logging
import random
import sys
from collections.abc import Callable, MutableMapping, Sequence
from pathlib import Path
from typing import Any


def cached_function(function: Callable[..., Any], maxsize: int | None, typed: bool) -> Any:
    return functools.lru_cache(maxsize, typed)(function)


def dispatcher(registry: dict[type, Callable[..., Any]]) -> Any:
    function = functools.singledispatch(registry[object])
    for kind, implementation in registry.items():
        function.register(kind, implementation)
    return function


def cached_property(function: Callable[..., Any], name: str) -> Any:
    descriptor = functools.cached_property(function)
    descriptor.attrname = name
    return descriptor


def path(text: str) -> Path:
    """A laptop's WindowsPath could not be made on a cluster, nor a PosixPath on the laptop."""
    return Path(text)


def cupy_array(values: Any) -> Any:
    """Where CuPy or a GPU is missing, as on a login node, the values stay a NumPy array."""
    try:
        return importlib.import_module("cupy").array(values)
    except (ImportError, RuntimeError):
        return values


def logger(name: str, level: int, form: str | None, propagate: bool) -> logging.Logger:
    """What it printed, or wrote to a file that all trials would share, goes to the trial's log."""
    found = logging.getLogger(name or None)
    found.setLevel(level)
    found.propagate = propagate
    if form and not found.handlers:
        found.addHandler(handler := logging.StreamHandler())
        style: Any = "%" if "%(" in form else "$" if "$" in form else "{"
        handler.setFormatter(logging.Formatter(form, style=style, validate=False))
    return found


def no_ipython() -> None:
    """Stands for `get_ipython`, in code that asks whether it is in a notebook."""
    raise NameError("name 'get_ipython' is not defined")


def imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def at(place: Sequence[Any]) -> Any:
    """Follow a module's name, and then attributes and keys."""
    found: Any = importlib.import_module(place[0])
    for key in place[1:]:
        found = found[key] if _has_keys(found) else getattr(found, key)
    return found


def _has_keys(owner: Any) -> bool:
    return isinstance(owner, MutableMapping | list)


class Deleted:
    """Stands for a value that the notebook has removed."""


def changed(function: Any, values: Sequence[tuple[Sequence[Any], Any]]) -> Any:
    """Change modules as the notebook has. All are imported first, as they were there."""
    for owner, key, value in [(at(place[:-1]), place[-1], value) for place, value in values]:
        if _has_keys(owner) and value is Deleted:
            owner.pop(key, None)
        elif _has_keys(owner):
            owner[key] = value
        elif value is Deleted:
            delattr(owner, key)
        elif key in getattr(owner, "__dataclass_fields__", ()) and not isinstance(owner, type):
            object.__setattr__(owner, key, value)  # it may be frozen
        else:
            setattr(owner, key, value)
    return function


def shared_generator(module: str) -> Any:
    """Return the generator behind a library's plain functions, which each trial seeds."""
    return importlib.import_module(module).random.__self__


def new_generator(kind: Any) -> Any:
    """Stands for one of NumPy's that nobody seeded. Python's own has the trial's seed by now."""
    return kind(random.getrandbits(128))


def itself(value: Any) -> Any:
    return value


def from_notebook(name: str) -> Any:
    """Return the running attempt's own version of a notebook class or function."""
    try:
        return getattr(sys.modules["__main__"], name)
    except AttributeError:
        raise NameError(
            f"The checkpoint holds a {name!r}, which this version of the function does not use. "
            "Restart the trial to begin without the checkpoint."
        ) from None
