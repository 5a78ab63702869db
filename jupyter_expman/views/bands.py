"""The curves of a group of seeds, as their mean with a band of one deviation on each side."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.status import WITH_RESULT, Status
from ..store.run_folder import RunFolder
from . import reply_types as rt
from . import seeds
from .curves import BUCKETS, Buckets, Curves, bucketed, window_of, wire_all

MAX_SEEDS = 100
_DRAWN = WITH_RESULT | {Status.RUNNING}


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


def read(
    source: Curves,
    group: list[int],
    metrics: Collection[str] = (),
    stretch: tuple[float, float] | None = None,
    buckets: int = BUCKETS,
) -> Iterator[tuple[str, Band, bool]]:
    """Yield each metric's band, and whether zooming would show more. A failed seed is left out."""
    trials = source.snapshot.state.trials
    drawn = [number for number in group if trials[number].status in _DRAWN][:MAX_SEEDS]
    lines: dict[str, list[tuple[Buckets, int]]] = {}
    for _, name, series in source.read(drawn, metrics):
        window = window_of(series, "step", *stretch) if stretch else slice(None)
        own = bucketed(series, window, buckets), len(series.step[window])
        lines.setdefault(name, []).append(own)
    for name, found in lines.items():
        parts, points = [line for line, _ in found], max(length for _, length in found)
        merged = points / max(len(line.step) for line in parts)
        yield name, band(parts, 2 * buckets, merged), merged > 1


def as_json(
    run: RunFolder,
    trials: list[int],
    metrics: Collection[str] = (),
    stretch: tuple[float, float] | None = None,
    buckets: int = BUCKETS,
) -> rt.Curves:
    """Each of `trials` stands for its group. The reply is like that of single trials' curves."""
    source = Curves(run, run.snapshot())
    wanted = set(trials)
    groups = [g for g in seeds.groups(run.spec, source.snapshot.state) if wanted.intersection(g)]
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
    problems = [source.problem, f"A band is that of the first {MAX_SEEDS} seeds." * is_cut]
    return {"curves": curves, "problem": " ".join(filter(None, problems)) or None}
