"""A run's curves: every point for analysis, or thinned for plotting."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import files
from ...metrics.reader import Series, read_history
from ...model.status import Status
from ...model.units import first_few
from ...store import usage
from ...store.run_folder import RunFolder, Snapshot
from ..protocol import reply_types as rt
from ..protocol.reply_types import wire
from .axes import along

LOG_FROM_RATIO = 50  # positive values that span this much get a logarithmic axis
PLOTTED_POINTS = 1000
BUCKETS = 400
_USAGE = {
    "cores": ("CPU (cores)", 1),
    "memory_bytes": ("Memory (GB)", 1 << 30),
    "gpu_percent": ("GPU (% busy)", 1),
    "gpu_memory_bytes": ("GPU memory (GB)", 1 << 30),
}


@dataclass
class Curves:
    """Reads one trial at a time, so that memory holds no more than its caller keeps."""

    run: RunFolder
    snapshot: Snapshot
    x: str | None = None  # a metric, whose values then stand in for the steps
    is_sorted: bool = False  # by `x`, as a band needs it
    unplaced: dict[int, None] = field(default_factory=dict)  # the trials that lose a curve to `x`
    incomplete: list[int] = field(default_factory=list)
    began: dict[int, float] = field(default_factory=dict)  # each trial's first point, of any metric

    def read(
        self, trials: Iterable[int] | None = None, metrics: Collection[str] = ()
    ) -> Iterator[tuple[int, str, Series]]:
        known = self.snapshot.state.trials
        only = {*metrics, *filter(None, [self.x])} if metrics else None
        for number in range(len(known)) if trials is None else trials:
            current = known[number].current
            if current is None or known[number].status is Status.DISCARDED:
                continue
            start, end = current
            if end and not end.metrics:
                continue
            history = read_history(self.run, number, start.attempt, only)
            self.began[number] = history.began
            copied = files.size_of(self.run.attempt_file(number, start.attempt, "metrics"))
            if end and (history.damaged or copied < end.sizes.get("metrics", 0)):
                self.incomplete.append(number)
            if self.x is None:
                yield from ((number, name, series) for name, series in history.series.items())
            else:
                yield from self._along(number, history.series, self.x, metrics)

    def _along(
        self, number: int, logged: dict[str, Series], x: str, metrics: Collection[str]
    ) -> Iterator[tuple[int, str, Series]]:
        axis = logged.get(x) if x in metrics else logged.pop(x, None)
        for name, series in logged.items():
            if placed := axis and along(series, axis, is_sorted=self.is_sorted):
                yield number, name, placed
            else:
                self.unplaced[number] = None

    @property
    def problem(self) -> str | None:
        """After `read`, what to say about points that are missing."""
        damaged = (
            f"Some points of {self.run.id} are missing, in trial {first_few(self.incomplete, 10)}. A metrics file is "
            "damaged, or has not arrived yet. A refresh may fetch the missing points. All other points are included."
        )
        unplaced = (
            f"Curves of {self.run.id} are left out, in trial {first_few([*self.unplaced], 10)}. "
            f"They have no value of {self.x!r} at their points."
        )
        said = [damaged] * bool(self.incomplete) + [unplaced] * bool(self.unplaced)
        return " ".join(said) or None


def thinned(values: NDArray[np.float64]) -> NDArray[np.intp]:
    """Choose the points to plot: each bucket's lowest and highest, so that no spike vanishes."""
    count = len(values)
    if count <= PLOTTED_POINTS:
        return np.arange(count)
    width = -(-2 * count // PLOTTED_POINTS)
    starts = np.arange(0, count, width)
    buckets = np.pad(values, (0, len(starts) * width - count), mode="edge").reshape(-1, width)
    finite = np.isfinite(buckets)
    lowest = np.where(finite, buckets, np.inf).argmin(axis=1)
    highest = np.where(finite, buckets, -np.inf).argmax(axis=1)
    gaps = (starts + finite.argmin(axis=1))[~finite.all(axis=1)]
    chosen = np.concatenate([[0, count - 1], starts + lowest, starts + highest, gaps])
    return np.unique(np.minimum(chosen, count - 1)).astype(np.intp)


class Buckets(NamedTuple):
    """A curve to plot. Where points were merged, each bucket has their mean, lowest and highest."""

    step: NDArray[np.int64]
    time: NDArray[np.float64]
    mean: NDArray[np.float64]  # of the finite values; else the bucket's first value
    low: NDArray[np.float64] | None
    high: NDArray[np.float64] | None
    broken: NDArray[np.intp]  # the buckets that hold a NaN or an infinity


def bucketed(series: Series, window: slice, count: int) -> Buckets:
    step, time, value = series.step[window], series.time[window], series.value[window]
    finite = np.isfinite(value)
    if len(value) <= 2 * count:
        return Buckets(step, time, value, None, None, np.flatnonzero(~finite))
    # The first and the last point stay by themselves, so that a curve's ends are exact.
    starts = np.concatenate([[0], np.linspace(1, len(value) - 1, count + 1).astype(np.intp)])
    ends = np.append(starts[1:], len(value))
    middles = (starts + ends - 1) // 2
    with np.errstate(all="ignore"):
        is_whole = np.logical_and.reduceat(finite, starts)
        mean = np.add.reduceat(value, starts) / (ends - starts)
        low, high = np.minimum.reduceat(value, starts), np.maximum.reduceat(value, starts)
        # One bucket at a time, as a masked copy of millions of points would double the memory.
        for n in (broken := np.flatnonzero(~is_whole)):
            rest = value[starts[n] : ends[n]][finite[starts[n] : ends[n]]]
            mean[n], low[n], high[n] = (
                (rest.mean(), rest.min(), rest.max())
                if len(rest)
                else (value[starts[n]], np.nan, np.nan)
            )
        # The rounding of a sum must not move a mean off a constant value.
        mean = np.where(np.isfinite(low), np.clip(mean, low, high), mean)
    return Buckets(step[middles], time[middles], mean, low, high, broken)


def window_of(series: Series, axis: str, low: float, high: float, zero: float = 0) -> slice:
    """Return the points within a stretch of an axis, with one more on each side.

    The axis "relative" counts from the time `zero`. A metric as the axis may fall, or pass several times.
    """
    at, zero = series.step if axis == "step" else series.time, zero * (axis == "relative")
    after, before = at >= low + zero, at <= high + zero
    touching = (after[:-1] | after[1:]) & (before[:-1] | before[1:])  # the lines between the points
    if not touching.any():
        return slice(0, 1)
    return slice(int(touching.argmax()), len(at) - int(touching[::-1].argmax()))


def as_json(
    run: RunFolder,
    trials: list[int],
    metrics: Collection[str] = (),
    stretch: tuple[str, float, float] | None = None,
    buckets: int = BUCKETS,
    x: str | None = None,
) -> rt.Curves:
    """`stretch` is the axis, and the part of it, that a chart is zoomed to."""
    source = Curves(run, run.snapshot(), x)
    lines: list[rt.Curve] = []
    for number, name, series in source.read(trials, metrics):
        started = min(source.began[number], float(series.time[0]))
        window = window_of(series, *stretch, started) if stretch else slice(None)
        drawn = bucketed(series, window, buckets)
        lines.append(
            {
                "trial": number,
                "metric": name,
                "started": started,
                "steps": drawn.step.tolist(),
                "seconds": np.round(drawn.time - started, 6).tolist(),
                "values": wire_all(drawn.mean),
                "lows": None if drawn.low is None else wire_all(drawn.low),
                "highs": None if drawn.high is None else wire_all(drawn.high),
                "merged": round(len(series.step[window]) / max(1, len(drawn.step)), 2),
                "broken": drawn.broken.tolist(),
            }
        )
    return {"curves": lines, "problem": source.problem}


def usage_as_json(run: RunFolder, trials: list[int]) -> rt.UsageCurves:
    known = run.snapshot().state.trials
    lines: list[rt.Curve] = []
    for number in trials:
        samples = usage.samples(run, known[number])
        for name, (title, unit) in _USAGE.items():
            if own := [s for s in samples if not math.isnan(getattr(s.point, name))]:
                lines.append(
                    {
                        "trial": number,
                        "metric": title,
                        "started": own[0].point.time - own[0].seconds,
                        "steps": [],
                        "seconds": [round(sample.seconds, 1) for sample in own],
                        "values": [round(getattr(sample.point, name) / unit, 3) for sample in own],
                        "lows": None,
                        "highs": None,
                        "merged": 1,
                        "broken": [],
                    }
                )
    return {"curves": lines}


def wire_all(values: NDArray[np.float64]) -> list[rt.Value]:
    plain = values.tolist()
    sent: list[rt.Value] = plain if np.isfinite(values).all() else [wire(v) for v in plain]
    return sent
