"""The curves that a trial gives to other trackers. They make way for its own."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..metrics.format import MAX_METRICS
from ..metrics.writer import MetricsWriter
from .pruning import Pruner


class Captured:
    """A name belongs to the first tracker that logs it, until `trial.log` does."""

    def __init__(
        self, writer: MetricsWriter, pruner: Pruner | None, parsed: Collection[str]
    ) -> None:
        self._writer, self._pruner, self._parsed = writer, pruner, parsed
        self.owners: dict[str, str] = {}
        self.result: Any = None  # of a script's Hydra `main`
        self._stated: set[str] = set()
        self._summarized: dict[str, dict[str, str]] = {}  # by metric, as `summarize` takes them
        self._counts: dict[str, int] = {}
        self._lock = threading.RLock()  # trackers log from threads of their own

    def log(self, tracker: str, values: Mapping[str, float], step: int | None) -> None:
        with self._lock:
            kept = {name: value for name, value in values.items() if self._claim(tracker, name)}
            if kept:
                self._writer.points(kept, step)
            if outdated := self._stated.intersection(values):  # as in the tracker's own summary
                self._stated -= outdated
                self._writer.note(stated=dict.fromkeys(outdated))
        if (pruner := self._pruner) and pruner.metric in kept:
            pruner.logged(kept[pruner.metric], self._writer.steps[pruner.metric] - 1)

    def state(self, values: Mapping[str, float]) -> None:
        """Take values from a tracker's summary. They count as returned ones."""
        with self._lock:
            if values and len(self._stated) < MAX_METRICS // 2:
                self._stated.update(values)
                self._writer.note(stated=values)

    def summarize(self, tracker: str, metric: str, statistics: Mapping[str, str]) -> None:
        """Give the trial a value under each of these names: that statistic of the metric's whole curve."""
        with self._lock:
            if self.owners.get(metric) == tracker:
                self._summarize(metric, statistics)

    def _summarize(self, metric: str, statistics: Mapping[str, str]) -> None:
        if (before := self._summarized.get(metric, {})) != statistics:
            self._summarized[metric] = dict(statistics)
            now = dict.fromkeys(before, "none") | dict(statistics)
            self._writer.note(summarized={name: [metric, how] for name, how in now.items()})

    def only_judge(self, name: str, value: float, step: int) -> None:
        """For a point that the worker copies into the curves."""
        if self._pruner and name == self._pruner.metric and self._claim("tensorboard", name):
            self._pruner.logged(value, step)

    def _claim(self, tracker: str, name: str) -> bool:
        if name not in self.owners:
            is_taken = self._writer.has_logged(name) or name in self._parsed
            if not name or is_taken or len(self.owners) >= MAX_METRICS // 2:
                return False
            self.owners[name], self._counts[name] = tracker, 0
        self._counts[name] += (is_own := self.owners[name] == tracker)
        return is_own

    def rename(self, name: str, new: str) -> None:
        with self._lock:
            if name in self.owners and not self._writer.has_logged(new):
                self.owners[new], self._counts[new] = self.owners.pop(name), self._counts.pop(name)
                self._writer.rename(name, new)

    def make_way(self, names: Iterable[str]) -> None:
        """Give these names to `trial.log`. A tracker's single point is dropped, and a longer curve is renamed."""
        with self._lock:
            for name in self.owners.keys() & names:
                tracker, count = self.owners.pop(name), self._counts.pop(name)
                self._summarize(name, {})
                self._writer.rename(name, f"{name}/{tracker}" if count > 1 else None)
                if self._pruner and name == self._pruner.metric:
                    self._pruner.start_over()
