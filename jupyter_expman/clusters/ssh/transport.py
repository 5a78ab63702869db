"""A transport through the system's `ssh`."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from ... import files
from ...store.transport import Result, Transport, UnreachableError
from . import calls, logins
from .connection import Connection

PATIENCE_S = 300.0  # longer than the scheduler's commands may take over there
_CHECKSUM_PATIENCE_S = 3600.0  # it may have to read a very large file before it says anything
IDLE_S = 10.0  # sites kill what stays on a login node
_IN_MEMORY_BYTES = 16 << 20


class _Answers:
    """What a rehearsal saw. It goes to disk when it is large."""

    def __init__(self, spool: Any) -> None:
        self._spool = spool
        self._places: dict[bytes, int] = {}
        self.failure: UnreachableError | None = None

    def add(self, call: Any, outcome: Any) -> None:
        self._places[calls.encode(call)[0]] = self._spool.seek(0, 2)
        calls.write(self._spool, outcome)

    def get(self, call: Any) -> Any:
        """Raises `KeyError` for a call that was not rehearsed."""
        if self.failure:
            return self.failure  # or each call would wait for the host again
        self._spool.seek(self._places[calls.encode(call)[0]])
        return calls.read(self._spool)


class Ssh(Transport):
    """Each thread that calls has a connection to itself. One that has lain idle is closed."""

    def __init__(self, host: str, python: str) -> None:
        self.host, self.python = host, python
        self._idle: dict[Connection, threading.Timer] = {}
        self._lock = threading.Lock()
        self._thread = threading.local()

    def call(self, operation: Callable[..., Result], *arguments: Any) -> Result:
        call = [calls.name_of(operation), arguments]
        try:
            outcome = self._thread.answers.get(call)
        except (AttributeError, KeyError):
            patience_s = _CHECKSUM_PATIENCE_S if operation is files.checksum else PATIENCE_S
            outcome = self._ask([*call, False], patience_s)
        if isinstance(outcome, Exception):
            raise outcome
        return cast(Result, outcome)

    @contextmanager
    def ahead(self, rehearsal: Callable[..., object], *arguments: Any) -> Iterator[None]:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            answers = _Answers(spool)
            try:
                self._ask([calls.name_of(rehearsal), arguments, True], PATIENCE_S, answers.add)
            except UnreachableError as error:
                answers.failure = error
            outer, self._thread.answers = getattr(self._thread, "answers", None), answers
            try:
                yield
            finally:
                self._thread.answers = outer

    def _ask(
        self,
        request: list[Any],
        patience_s: float,
        on_unasked: Callable[[Any, Any], None] = lambda *_: None,
    ) -> Any:
        connection = self._take()
        outcome = connection.ask(request, patience_s, on_unasked)
        timer = threading.Timer(IDLE_S, self._retire, [connection])
        timer.daemon = True
        with self._lock:
            self._idle[connection] = timer
        timer.start()
        return outcome

    def _take(self) -> Connection:
        with self._lock:
            while self._idle:
                connection, timer = self._idle.popitem()
                timer.cancel()
                if connection.is_open:
                    return connection
                connection.close()
        # A project can come from anyone, and must not choose what is run under this user's login.
        if not logins.is_trusted(self.host, self.python):
            raise UnreachableError(
                f"You have not yet run {self.python} on {self.host} from this machine. "
                "If you trust this project's profile, allow it with `expman check NAME` or with a dry run."
            )
        return Connection(self.host, self.python)

    def _retire(self, connection: Connection) -> None:
        with self._lock, suppress(KeyError):
            del self._idle[connection]
            connection.close()
