"""Curves along a metric, such as `epoch` or `tokens`, in place of the step."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...metrics.reader import Series


def along(series: Series, axis: Series, *, is_sorted: bool = False) -> Series | None:
    """Return the points that have a value of `axis`, with that as their step, or None if none has.

    If it `is_sorted`, each value has one point: the mean of those that share it.
    """
    if not (kept := np.isfinite(at := positions(series, axis))).any():
        return None
    placed = Series(*(array[kept] for array in (at, *series.arrays()[1:])))
    return _sorted(placed) if is_sorted else placed


def positions(series: Series, axis: Series) -> NDArray[Any]:
    """Return the value of `axis` at each point of `series`, or NaN."""
    if np.array_equal(series.step, axis.step):
        return axis.value
    if _count_apart(series, axis):
        return _as_logged(series, axis)
    # Of two points at one step, the later stands.
    steps, latest = np.unique(axis.step[::-1], return_index=True)
    found: NDArray[Any] = np.interp(series.step, steps, axis.value[::-1][latest], np.nan, np.nan)
    return found


def _count_apart(series: Series, axis: Series) -> bool:
    """Without `step=` each metric counts its own points. The times show whether the counts agree."""
    if not any(np.array_equal(one.step, np.arange(len(one.step))) for one in (series, axis)):
        return False
    if len(np.unique(axis.time)) == len(axis.time) > 1 and np.isin(series.time, axis.time).all():
        return True  # each point came in one call with its own value of `axis`
    times = np.concatenate([[-np.inf], axis.time, [np.inf]])
    before = times[np.searchsorted(axis.step, series.step, "left")]
    after = times[np.searchsorted(axis.step, series.step, "right") + 1]
    return bool(((series.time < before) | (series.time > after)).any())


def _as_logged(series: Series, axis: Series) -> NDArray[Any]:
    """Return the values from the same call, or else those that open or close each point's stretch."""
    order = np.argsort(axis.time, kind="stable")
    times, values = axis.time[order], np.pad(axis.value[order], 1, constant_values=np.nan)
    # An epoch that is logged at its end has its batches before it, and none follow the last one.
    is_closing = (series.time < times[0]).sum() > (series.time > times[-1]).sum()
    found: NDArray[Any] = values[
        np.searchsorted(times, series.time) + 1
        if is_closing
        else np.searchsorted(times, series.time, "right")
    ]
    return found


def _sorted(series: Series) -> Series:
    at, first, shared = np.unique(series.step, return_index=True, return_inverse=True)
    means = np.bincount(shared, series.value) / np.bincount(shared)
    return Series(at, series.time[first], means, series.place[first])
