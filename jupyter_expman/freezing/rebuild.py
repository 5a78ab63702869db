"""Functions that stored pickles call. Their module and names are part of the storage format."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def cached_function(function: Callable[..., Any], maxsize: int | None, typed: bool) -> Any:
    return functools.lru_cache(maxsize, typed)(function)


def cached_property(function: Callable[..., Any], name: str) -> Any:
    descriptor = functools.cached_property(function)
    descriptor.attrname = name
    return descriptor


def path(text: str) -> Path:
    """A laptop's WindowsPath could not be made on a cluster, nor a PosixPath on the laptop."""
    return Path(text)


def from_notebook(name: str) -> Any:
    """Return the running attempt's own version of a notebook class or function."""
    try:
        return getattr(sys.modules["__main__"], name)
    except AttributeError:
        raise NameError(
            f"The checkpoint holds a {name!r}, which this version of the function does not use. "
            "Restart the trial to begin without the checkpoint."
        ) from None
