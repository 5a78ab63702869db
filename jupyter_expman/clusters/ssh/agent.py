"""The far end of an SSH connection: it calls this package's functions for the near one."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import IO, Any

from ...store.transport import Result, Transport
from . import calls

READY = b"jupyter-expman is ready\n"


class _Recorder(Transport):
    """Sends the outcome of each call along, unasked."""

    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies

    def call(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        outcome = _outcome(operation, *arguments)
        calls.write(self._replies, [[calls.name_of(operation), arguments], outcome])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _outcome(operation: Callable[..., Result], *arguments: Any) -> Result | Exception:
    try:
        return operation(*arguments)
    except Exception as error:
        return error


def _perform(name: str, *arguments: Any) -> Any:
    module, _, function = name.partition(":")
    return getattr(importlib.import_module(module), function)(*arguments)


def serve() -> None:
    """Answer until the connection closes."""
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        # Nothing that is run from here may read a request, or print into a reply.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        replies.write(READY)
        replies.flush()
        while True:
            try:
                name, arguments, is_rehearsal = calls.read(requests)
            except EOFError:
                return
            recorder = [_Recorder(replies)] if is_rehearsal else []
            calls.write(replies, [None, _outcome(_perform, name, *recorder, *arguments)])
