"""Decides when a checkpoint is worth its time."""

from __future__ import annotations

_WORK_PER_CHECKPOINT = 100  # so that checkpoints take at most 1% of the time
_WITHIN_EPOCH_S = 60.0


class Pace:
    def __init__(self, now: float) -> None:
        self._last, self._cost_s = now, 0.0

    def is_due(self, now: float, *, within_epoch: bool) -> bool:
        least_s = _WITHIN_EPOCH_S if within_epoch else 0
        return now - self._last >= max(least_s, self._cost_s * _WORK_PER_CHECKPOINT)

    def took(self, start: float, end: float) -> None:
        self._last, self._cost_s = end, end - start
