"""What was submitted: the part of a run that never changes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Scalar = bool | int | float | str | None

# A scalar stands for itself. Any other value is {"show": label, "object": index into the
# run's pickled objects}, with "literal": true where the label is the value's Python literal.
# Such a literal need not have an object.
Param = Scalar | dict[str, Any]

MODES = ("sequential", "simultaneous", "batch-sequential", "batch-simultaneous")


def shown(param: Param) -> Scalar:
    """Return what a table shows for a parameter."""
    label: Scalar = param["show"] if isinstance(param, dict) else param
    return label


@dataclass(frozen=True)
class Objective:
    metric: str
    maximize: bool
    statistic: str = "last"  # or "min", "max"

    @property
    def label(self) -> str:
        return self.metric if self.statistic == "last" else f"{self.metric} ({self.statistic})"


@dataclass(frozen=True)
class RunSpec:
    uid: str
    created: float
    function: str
    grid: dict[str, list[Param]]
    seed: int
    objective: Objective | None = None
    note: str = ""
    output_path: str = ""  # its experiment's; a relative one is inside the project
    ranges: dict[str, str] = field(default_factory=dict)  # what each parameter was drawn from
    drawn: int | None = None  # trials, if they were drawn. Then the nth has each list's nth value.
    fingerprint: str = ""  # of a batch run's code, parameters and options; empty if in doubt
    data: dict[str, str] = field(default_factory=dict)  # a stamp of each file that its code names

    @cached_property
    def size(self) -> int:
        return self.drawn or math.prod(len(values) for values in self.grid.values())

    def params(self, trial: int) -> dict[str, Param]:
        """Return one trial's parameters. The last one changes fastest, as in nested loops."""
        if self.drawn:
            return {name: values[trial % len(values)] for name, values in self.grid.items()}
        chosen = {}
        stride = self.size
        for name, values in self.grid.items():
            stride //= len(values)
            chosen[name] = values[trial // stride % len(values)]
        return chosen

    def trial_seed(self, trial: int) -> int:
        given = shown(self.params(trial).get("seed"))
        if isinstance(given, int) and not isinstance(given, bool):
            return given
        import hashlib

        # 31 bits, since many libraries keep their seed in a signed C int.
        return int(hashlib.sha256(f"{self.seed}:{trial}".encode()).hexdigest()[:8], 16) >> 1
