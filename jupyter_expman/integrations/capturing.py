"""What all the wrappers around other libraries' calls have in common."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..trial.current import current_trial
from ..trial.trial import Trial

_MAX_WARNINGS = 3  # of one kind; each step may have its own


def capturing() -> Trial | None:
    """Return the trial that takes what this process gives to other libraries, if any does."""
    trial = current_trial()
    # Of the processes that a trial starts for its own GPUs, the first speaks for all.
    is_first = {os.environ.get("RANK", "0"), os.environ.get("LOCAL_RANK", "0")} <= {"0", "-1"}
    return trial if trial and trial._run.captures and is_first else None


@contextmanager
def warning(trial: Trial, library: str, what: str) -> Iterator[None]:
    """A call that cannot be read costs what it has, and not the training."""
    try:
        yield
    except Exception as error:
        start = f"Some {what} that the trial sent to {library} are missing"
        if sum(text.startswith(start) for text in trial._warnings) < _MAX_WARNINGS:
            trial._warn(f"{start}: {error!r}")
