"""The curves of a group of seeds, as their mean with a band of one standard deviation on each side."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...metrics.reader import Series
from ...model.state import RunState
from ...model.status import WITH_RESULT, Status
from ...store.run_folder import RunFolder
from ..protocol import reply_types as rt
from . import seeds
from .curves import BUCKETS, Buckets, Curves, bucketed, window_of, wire_all

MAX_SEEDS = 100
_SAMPLED_POINTS = 4096  # of each seed, from which a long curve's deviation is taken
_PLOTTED = WITH_RESULT | {Status.RUNNING}


class Band(NamedTuple):
    step: NDArray[np.int64]
    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]  # 0 where one seed is left
    counts: NDArray[np.int64]  # of the seeds that have a finite value there
    broken: NDArray[np.intp]  # where a seed turns to NaN or an infinity
    merged: float


def band(lines: list[Buckets], limit: int, merged: float = 1) -> Band:
    """A seed counts from its first step to its last. Between its own steps it is a straight line."""
    steps = np.unique(np.concatenate([line.step for line in lines]))
    if len(steps) > limit:
        ends = [end for line in lines for end in (line.step.min(), line.step.max())]
        steps = np.union1d(steps[np.linspace(0, len(steps) - 1, limit).astype(np.intp)], ends)
    values = np.empty((len(lines), len(steps)))
    broken: list[int] = []
    for row, line in zip(values, lines, strict=True):
        # Of two points at one step, the later stands.
        own, places = np.unique(line.step[::-1], return_index=True)
        finite = np.where(np.isfinite(line.mean), line.mean, np.nan)[::-1][places]
        row[:] = np.interp(steps, own, finite, left=np.nan, right=np.nan)
        onsets = line.broken[np.diff(line.broken, prepend=-2) > 1]
        broken += np.searchsorted(steps, line.step[onsets]).tolist()
    counts = np.isfinite(values).sum(axis=0)
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis=0) / counts
        # The rounding of a sum must not move a mean off a constant value.
        mean = np.clip(mean, np.fmin.reduce(values), np.fmax.reduce(values))
        deviation = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / np.maximum(1, counts - 1))
    points = max(len(line.step) for line in lines)
    return Band(
        steps,
        mean,
        deviation,
        counts,
        np.unique(np.array(broken, np.intp)),
        merged * points / len(steps),
    )


class _Sample(NamedTuple):
    """Every `stride`th point of a curve. Strides are powers of 2, so seeds can share their steps."""

    stride: int
    step: NDArray[np.int64]
    value: NDArray[np.float64]

    @classmethod
    def of(cls, series: Series, window: slice) -> _Sample:
        step, value = series.step[window], series.value[window]
        stride = 1 << ((len(step) - 1) // _SAMPLED_POINTS).bit_length()
        return cls(stride, step[::stride].copy(), value[::stride].copy())

    def line(self, stride: int) -> Buckets:
        every = slice(None, None, stride // self.stride)
        return Buckets(
            self.step[every], np.empty(0), self.value[every], None, None, np.empty(0, np.intp)
        )


def _with_deviation_of_points(merged: Band, samples: list[_Sample]) -> Band:
    """Merging averages the noise away. So each bucket gets the mean of its own steps' standard deviations."""
    stride = max(sample.stride for sample in samples)
    fine = band([sample.line(stride) for sample in samples], 2 * _SAMPLED_POINTS)
    is_spread = fine.counts > 1
    nearest = np.searchsorted((merged.step[1:] + merged.step[:-1]) / 2, fine.step[is_spread])
    counts = np.bincount(nearest, minlength=len(merged.step))
    sums = np.bincount(nearest, fine.deviation[is_spread], minlength=len(merged.step))
    if not (known := counts > 0).any():
        return merged
    deviation = np.interp(merged.step, merged.step[known], sums[known] / counts[known])
    return merged._replace(deviation=np.where(merged.counts > 1, deviation, 0.0))


def plotted(state: RunState, group: list[int]) -> list[int]:
    return [number for number in group if state.trials[number].status in _PLOTTED]


def read(
    source: Curves,
    group: list[int],
    metrics: Collection[str] = (),
    stretch: tuple[float, float] | None = None,
    buckets: int = BUCKETS,
    most: int | None = MAX_SEEDS,
) -> Iterator[tuple[str, Band, bool]]:
    """Yield each metric's band, and whether zooming would show more. A failed seed is left out."""
    drawn = plotted(source.snapshot.state, group)[:most]
    lines: dict[str, list[tuple[Buckets, int, _Sample]]] = {}
    for _, name, series in source.read(drawn, metrics):
        window = window_of(series, "step", *stretch) if stretch else slice(None)
        own = (
            bucketed(series, window, buckets),
            len(series.step[window]),
            _Sample.of(series, window),
        )
        lines.setdefault(name, []).append(own)
    for name, found in lines.items():
        parts, points = [line for line, _, _ in found], max(length for _, length, _ in found)
        merged = points / max(len(line.step) for line in parts)
        whole = band(parts, 2 * buckets, merged)
        if merged > 1:
            whole = _with_deviation_of_points(whole, [sample for _, _, sample in found])
        yield name, whole, merged > 1


def as_json(
    run: RunFolder,
    trials: list[int],
    metrics: Collection[str] = (),
    stretch: tuple[float, float] | None = None,
    buckets: int = BUCKETS,
    x: str | None = None,
) -> rt.Curves:
    """Each of `trials` stands for its group. The reply is like that of single trials' curves."""
    source = Curves(run, run.snapshot(), x, is_sorted=True)
    wanted = set(trials)
    groups = [
        g
        for g in seeds.groups(source.snapshot.spec, source.snapshot.state)
        if wanted.intersection(g)
    ]
    curves: list[rt.Curve] = [
        {
            "trial": group[0],
            "metric": name,
            "started": 0,
            "steps": found.step.tolist(),
            "seconds": [],
            "values": wire_all(found.mean),
            "lows": None,
            "highs": None,
            "merged": round(found.merged, 2),
            "broken": found.broken.tolist(),
            "band": {
                "deviations": wire_all(found.deviation),
                "counts": found.counts.tolist(),
                "size": len(group),
                "coarse": is_coarse,
            },
        }
        for group in groups
        for name, found, is_coarse in read(source, group, metrics, stretch, buckets)
    ]
    is_cut = any(len(group) > MAX_SEEDS for group in groups)
    problems = [source.problem, f"Each band uses only the first {MAX_SEEDS} seeds." * is_cut]
    return {"curves": curves, "problem": " ".join(filter(None, problems)) or None}
