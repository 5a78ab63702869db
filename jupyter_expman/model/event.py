"""What every record of a journal has."""

from __future__ import annotations

from dataclasses import dataclass, field

from . import clock

FORMAT = 3


@dataclass(kw_only=True, eq=False, repr=False)
class Event:
    time: float = field(default_factory=clock.now)

    # Generated for each kind, these two would be compiled at the start of every job.
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"
