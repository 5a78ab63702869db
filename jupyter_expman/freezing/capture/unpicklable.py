"""Names the variable that keeps a function from being frozen."""

from __future__ import annotations

import io
import os
from typing import Any

from ...model.errors import ExpmanError
from ...model.units import format_size, parse_size
from . import modules, pickling
from .bytecode import variables

RAISE_LIMIT = "To raise the limit: %env EXPMAN_FREEZE_LIMIT=2GB."


def limit_bytes() -> int:
    return parse_size("EXPMAN_FREEZE_LIMIT", os.environ.get("EXPMAN_FREEZE_LIMIT", "256MB"))


class Sink(io.BytesIO):
    """Keeps up to `limit` bytes. Past that it only counts them."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self.size = 0

    def write(self, data: Any, /) -> int:
        count = memoryview(data).nbytes
        self.size += count
        return super().write(data) if self.size <= self._limit else count

    def truncate(self, size: int | None = None, /) -> int:
        self.size = super().truncate(size)
        return self.size


def blame(roots: dict[str, Any], problem: str) -> ExpmanError:
    """Pickle each variable alone, to find one that fails, or else the largest."""
    todo = list(roots.items())
    seen: set[int] = set()
    sizes = []

    def set_aside(definition: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        if not modules.is_users(getattr(definition, "__globals__", {"__name__": "__main__"})):
            return reduced  # a library's inner function, whose variables mean nothing to the user
        if id(definition) not in seen:
            seen.add(id(definition))
            todo.extend((held.label, held.value) for held in variables(definition))
        return tuple, ()

    pickler = pickling.watching(set_aside, pickling.Freezer)
    for label, value in todo:
        sink = Sink(0)
        try:
            pickling.dump(value, sink, pickler)
        except Exception as error:
            return ExpmanError(
                f"{label}, a {type(value).__name__}, cannot be sent to a trial ({error}). "
                "Create it inside the function instead."
            )
        sizes.append((sink.size, label))
    size, label = max(sizes)
    if problem:
        return ExpmanError(f"The function cannot be frozen: {problem}")
    return ExpmanError(
        f"{label} takes {format_size(size)}, but a run can freeze at most {format_size(limit_bytes())} in total. "
        f"Save it to a file, and load the file inside the function. {RAISE_LIMIT}"
    )
