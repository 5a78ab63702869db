"""What a worker tells the fork that is to run an attempt."""

from __future__ import annotations

import marshal
import os
from typing import NamedTuple

from ..link.messages import Start
from ..model.spec import Param
from ..ranks import process_group
from ..trial import current
from .assignment import Assignment


class Order(NamedTuple):
    """All that the worker can work out for an attempt. In a fork that would cost many times as much."""

    start: Start
    params: dict[str, Param]
    variables: dict[str, str]
    metrics_file: str

    @classmethod
    def of(cls, work: Assignment, start: Start, flags_path: str) -> Order:
        folder, spec = work.folder, work.spec
        # No parameter can have the name "trial", so the setup goes under that.
        setup = {"trial": spec.setup if start.sets_up else None}
        return cls(
            start,
            spec.params(start.trial, start.drawn) | setup,
            current.variables(work, start, flags_path)
            | process_group.variables(work.launch, start),
            folder.in_trial(start.trial, f"{start.attempt}.metrics"),
        )

    def encode(self) -> bytes:
        data = marshal.dumps((vars(self.start), *self[1:]))
        return len(data).to_bytes(8, "big") + data

    @classmethod
    def read(cls, pipe: int) -> Order:
        size, data = int.from_bytes(os.read(pipe, 8), "big"), b""
        while len(data) < size and (more := os.read(pipe, size - len(data))):
            data += more
        start, *rest = marshal.loads(data)
        return cls(Start(**start), *rest)
