"""A run's curves: every point for analysis, or thinned for drawing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..model.status import Status
from ..store import files
from ..store.history import Series, read_history
from ..store.run_folder import RunFolder, Snapshot

# Trial n has colour n modulo their number, in the view too.
COLORS = (
    "#4e79a7",
    "#f28e2b",
    "#59a14f",
    "#e15759",
    "#b07aa1",
    "#17a2b8",
    "#c9a227",
    "#9c755f",
    "#e377c2",
    "#7f7f7f",
)
DRAWN_POINTS = 1000


@dataclass
class Curves:
    """Reads one trial at a time, so that memory holds no more than its caller keeps."""

    run: RunFolder
    snapshot: Snapshot
    incomplete: list[int] = field(default_factory=list)

    def read(
        self, trials: Iterable[int] | None = None, metrics: Collection[str] = ()
    ) -> Iterator[tuple[int, str, Series]]:
        known = self.snapshot.state.trials
        for number in range(len(known)) if trials is None else trials:
            current = known[number].current
            if current is None or known[number].status is Status.DISCARDED:
                continue
            start, end = current
            if end and not end.metrics:
                continue
            history = read_history(self.run, number, start.attempt, set(metrics) or None)
            copied = files.size_of(self.run.attempt_file(number, start.attempt, "metrics"))
            if end and (history.damaged or copied < end.sizes.get("metrics", 0)):
                self.incomplete.append(number)
            yield from ((number, name, series) for name, series in history.series.items())

    @property
    def problem(self) -> str | None:
        """After `read`, what to say about points that are missing."""
        if not self.incomplete:
            return None
        listed = ", ".join(map(str, self.incomplete[:10])) + (
            ", …" if len(self.incomplete) > 10 else ""
        )
        return (
            f"Some points of {self.run.id} are missing, in trial {listed}: a metrics file is "
            "damaged, or has not arrived yet. Refresh may bring them; all the others are here."
        )


def thinned(values: NDArray[np.float64], limit: int = DRAWN_POINTS) -> NDArray[np.intp]:
    """Choose about `limit` points: each bucket's lowest and highest, so that no spike vanishes."""
    count = len(values)
    if count <= limit:
        return np.arange(count)
    width = -(-2 * count // limit)
    starts = np.arange(0, count, width)
    buckets = np.pad(values, (0, len(starts) * width - count), mode="edge").reshape(-1, width)
    finite = np.isfinite(buckets)
    lowest = np.where(finite, buckets, np.inf).argmin(axis=1)
    highest = np.where(finite, buckets, -np.inf).argmax(axis=1)
    gaps = (starts + finite.argmin(axis=1))[~finite.all(axis=1)]
    chosen = np.concatenate([[0, count - 1], starts + lowest, starts + highest, gaps])
    return np.unique(np.minimum(chosen, count - 1)).astype(np.intp)
