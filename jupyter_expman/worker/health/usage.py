"""Turns the looks at an attempt into its usage curves, and into the figures of its exit record."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ...metrics.usage_curves import Point, highest, slot_at
from ...model import clock

_SLOWER = 0.05  # the share of its time that an attempt may lose, if it gets only its level
_STEPS = 20  # to a core, or to a GPU
_SUMMED = ("cpu_s", "peak_memory_bytes", "gpu_memory_bytes")
# These say what one worker needs, so they hold only if every rank has measured them.
_OF_ONE_WORKER = {
    **{key: key for key in ("cores", "gpu_load", "gpu_memory_share")},
    "peak_memory_bytes": "worker_memory_bytes",
}


class Sink(Protocol):
    def add(self, point: Point) -> None: ...
    def flush(self) -> None: ...


class Look(NamedTuple):
    """What was found since the look before. What was not measured is NaN."""

    elapsed_s: float
    cpu_s: float  # since the attempt began
    memory_bytes: float = math.nan
    gpu_percent: float = math.nan
    gpu_memory_bytes: float = math.nan


class Level:
    """How much of a processor some work needs. A short burst may wait, but a long one may not."""

    def __init__(self) -> None:
        self._seconds: dict[int, float] = defaultdict(float)  # by load, in steps

    def add(self, load: float, seconds: float) -> None:
        self._seconds[round(load * _STEPS)] += seconds

    def needed(self) -> float:
        """Return the least with which the work would take only a little longer."""
        loads = self._seconds.items()
        allowed_s = _SLOWER * sum(self._seconds.values())
        level = max(self._seconds, default=0)
        while level > 1 and allowed_s >= sum(
            seconds * (load / (level - 1) - 1) for load, seconds in loads if load >= level
        ):
            level -= 1
        return level / _STEPS


class Recorder:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.cores, self.gpu = Level(), Level()
        self._last = self._closed = Look(0, 0)  # the latter ended the slot before
        self._open: list[Look] = []
        self._time = 0.0

    def see(self, look: Look) -> None:
        seconds, spent_s = look.elapsed_s - self._last.elapsed_s, look.cpu_s - self._last.cpu_s
        if self._open and slot_at(look.elapsed_s) != slot_at(self._last.elapsed_s):
            self._close_slot()
        if spent_s < 0:  # the time of a child that nobody waited for has left the sum
            self._closed = self._closed._replace(cpu_s=self._closed.cpu_s + spent_s)
        elif seconds > 0:
            self.cores.add(spent_s / seconds, seconds)
        if not math.isnan(look.gpu_percent):
            self.gpu.add(look.gpu_percent / 100, seconds)
        self._open.append(look)
        self._last, self._time = look, clock.now()

    def finish(self) -> None:
        if self._open:
            self._close_slot()
        self._sink.flush()

    def _close_slot(self) -> None:
        looks, first, last = self._open, self._closed, self._last
        percents = [look.gpu_percent for look in looks if not math.isnan(look.gpu_percent)]
        self._sink.add(
            Point(
                slot_at(last.elapsed_s),
                self._time,
                (last.cpu_s - first.cpu_s) / (last.elapsed_s - first.elapsed_s),
                highest(look.memory_bytes for look in looks),
                sum(percents) / len(percents) if percents else math.nan,
                highest(look.gpu_memory_bytes for look in looks),
            )
        )
        self._open, self._closed = [], last


def of_ranks(each: Sequence[dict[str, float]]) -> dict[str, float]:
    """Join the figures of a shared attempt's ranks. The first is rank 0's."""
    joined = {key: value for key, value in each[0].items() if key not in _OF_ONE_WORKER.values()}
    for key in joined.keys() & _SUMMED:
        joined[key] = sum(own.get(key, 0) for own in each)
    for key, name in _OF_ONE_WORKER.items():
        if all(key in own for own in each):
            joined[name] = max(own[key] for own in each)
    if children := max(own.get("children", 0) for own in each):
        joined["children"] = children
    return joined
