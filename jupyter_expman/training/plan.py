"""What a function returns in place of writing a loop."""

from __future__ import annotations

from typing import Any, NamedTuple


class Outcome(NamedTuple):
    output: dict[str, Any]
    reason: str = ""  # why it ended before its last epoch, unless the trial was asked to stop
    gave_up: bool = False  # then the trial reads as stopped, and not as complete


class Training:
    def _fit(self, trial: Any) -> Outcome:
        raise NotImplementedError
