"""The errors that users see, with the helpers that word them."""

from __future__ import annotations

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class ExpmanError(Exception):
    """Raised for a mistake or failure outside a trial. The message says what to do next.

    >>> try:
    ...     run.cleanup()
    ... except expman.ExpmanError as error:
    ...     print(error)
    """

    def _render_traceback_(self) -> list[str]:
        # IPython shows these lines in place of a traceback.
        return [f"ExpmanError: {self}"]


class NotFoundError(ExpmanError):
    """No such experiment, run or trial."""


class UsageError(ExpmanError):
    """A command line that cannot be parsed."""


class UnconfirmedError(ExpmanError):
    """It would delete something, and nobody can be asked."""


class WaitTimeoutError(ExpmanError, TimeoutError):
    """The run was still going when the wait ended."""


class ScriptFailedError(Exception):
    """In a trial: its script or its command exited with a failure."""


class ProgramKilledError(Exception):
    """In a trial: its command was ended by a signal, whose number is the argument."""


class MissingProgramError(ExpmanError):
    """A command's program is not there, which a job's prologue may yet change."""


class NameTakenError(ExpmanError):
    """In an evaluation: it returned a column that the table has already."""


class NoCheckpointError(ExpmanError):
    """In a continued trial: what its parent saved cannot be had."""


class KeptAsTextError(ExpmanError):
    """A script keeps these parameters, which are the arguments, as text. They were typed as numbers."""


def suggest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str:
    """Return " Did you mean 'x'?" for the nearest choice, or nothing if none is near."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower[near[0]]!r}?" if near else ""


def no_such_file(given: object, path: Path, pattern: str) -> str:
    """Word a file's absence, with the nearest name in its folder that fits the pattern."""
    return f"There is no file {given}.{suggest(path.name, (p.name for p in path.parent.glob(pattern)))}"


def is_disk_full(error: BaseException | None) -> bool:
    """Tell whether an error, or one that led to it, is a full disk or an exceeded quota."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def describe_os_error(error: OSError) -> str:
    """Word a failed file operation, with its remedy."""
    where = f" at {error.filename}" if error.filename else ""
    if is_disk_full(error):
        return f"the disk or your quota is full{where}. Free some space and try again."
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return (
            f"the folder is read-only or not yours{where}. "
            "Work in a folder that you can write to, or change its permissions."
        )
    return f"{error.strerror or error}{where}."


@contextmanager
def explaining(action: str) -> Iterator[None]:
    """Turn a failed file operation into an `ExpmanError` that starts "Could not <action>"."""
    try:
        yield
    except ExpmanError:
        raise
    except OSError as error:
        raise ExpmanError(f"Could not {action}: {describe_os_error(error)}") from error


def lost_writes(what: str, error: OSError) -> str:
    why = (
        "the disk or your quota was full"
        if is_disk_full(error)
        else f"writing failed ({error.strerror})"
    )
    return f"Some {what} are missing, as {why}."
