"""Decides when a checkpoint is worth its time."""

from __future__ import annotations


class Pace:
    def __init__(self, now: float, *, share: float = 0.01, within_epoch_s: float = 60) -> None:
        """Checkpoints get this `share` of the time. Inside an epoch they are at least so far apart."""
        self._share, self._within_epoch_s = share, within_epoch_s
        self._last, self._cost_s = now, 0.0

    def is_due(self, now: float, *, within_epoch: bool) -> bool:
        least_s = self._within_epoch_s if within_epoch else 0
        return now - self._last >= max(least_s, self._cost_s / self._share)

    def took(self, start: float, end: float) -> None:
        self._last, self._cost_s = end, end - start
