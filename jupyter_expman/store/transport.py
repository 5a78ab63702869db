"""The way to the machine that holds a job folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..model.errors import ExpmanError

Result = TypeVar("Result")


class Transport:
    """Calls this package's functions on that machine. This base class stands for the present one."""

    host = ""

    def call(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        return operation(*arguments)

    @contextmanager
    def ahead(self, rehearsal: Callable[..., object], *arguments: Any) -> Iterator[None]:
        """Save round trips: have `rehearsal(transport, *arguments)` make its calls over there.

        Inside the block, those same calls are answered from what it saw.
        """
        yield


HERE = Transport()


class UnreachableError(ExpmanError):
    """The other machine did not answer. What it was asked to do may or may not have been done."""
