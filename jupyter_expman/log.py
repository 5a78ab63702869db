"""The package's logger, for the errors that it goes on after."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__package__)
# Outside a job, what is shown is for the host to choose: the user's own code, or Jupyter's server.
logger.addHandler(logging.NullHandler())


@contextmanager
def logged(action: str, *errors: type[BaseException]) -> Iterator[None]:
    """Go on after these errors, as `suppress` does, and log "Could not <action>" with the cause."""
    try:
        yield
    except errors as error:
        logger.warning("Could not %s. %s: %s", action, type(error).__name__, error)


class _WithoutRepeats(logging.Filter):
    """A fault that lasts is met many times a minute. The end of a log must still show the others."""

    def __init__(self) -> None:
        super().__init__()
        self._last = ""

    def filter(self, record: logging.LogRecord) -> bool:
        is_new, self._last = record.getMessage() != self._last, record.getMessage()
        return is_new


def send_to_job_log() -> None:
    """In a job: write to its log, even from an attempt, whose own output goes to the trial's."""
    stream = os.fdopen(
        os.dup(sys.stderr.fileno()), "w", encoding="utf-8", errors="backslashreplace"
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(_WithoutRepeats())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a trial's own logging is the user's
