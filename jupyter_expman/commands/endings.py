"""How a command ended, for programs: its exit code, and the code of its error."""

from __future__ import annotations

from ..api.run import Run
from ..manager.launch.changed_data import ChangedDataError
from ..model.errors import (
    ExpmanError,
    NotFoundError,
    UnconfirmedError,
    UsageError,
    WaitTimeoutError,
)
from ..model.status import FAILED, Status
from ..store.transport import UnreachableError

_ERRORS: tuple[tuple[type[BaseException], str, int], ...] = (
    (UsageError, "usage", 1),
    (NotFoundError, "not_found", 1),
    (UnconfirmedError, "needs_confirmation", 1),
    (ChangedDataError, "changed_data", 1),
    (UnreachableError, "unreachable", 1),
    (WaitTimeoutError, "timeout", 124),
    (ExpmanError, "failed", 1),
    (KeyboardInterrupt, "interrupted", 130),
    (BaseException, "exception", 1),
)


def of_error(error: BaseException) -> tuple[str, int]:
    """Return its code, and the exit code."""
    return next((code, number) for kind, code, number in _ERRORS if isinstance(error, kind))


def of_result(command: str | None, result: object) -> int:
    """Return the exit code of a command that raised no error."""
    if not isinstance(result, Run) or (snapshot := result._folder.snapshot()).state.live:
        return 0
    state, cells = snapshot.state, snapshot.changes.cells.values()
    if command == "evaluate":
        return int(any(cell.error for own in cells for cell in own.values()))
    if state.status in FAILED or any(trial.status in FAILED for trial in state.trials):
        return 1
    return 3 if command == "wait" and state.status is Status.CANCELED else 0
