"""What one run and a comparison of several present alike: a plot, and a report."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..store.run_folder import RunFolder
from . import report as reports


class Presentable(ABC):
    @abstractmethod
    def _folders(self) -> list[RunFolder]: ...

    def plot(
        self,
        *metrics: str,
        backend: str = "plotly",
        over: str | Sequence[str] | None = None,
        x: str | None = None,
    ) -> Any:
        """Return a figure with one chart for each metric.

        Args:
            metrics: The names of the metrics to plot. By default, all are plotted.
            backend: "plotly" or "matplotlib".
            over: The parameter to average over, such as "seed", or a list of them. Each setting
                then has one curve: its mean, with a band of one standard deviation on each side.
            x: The metric for the x axis, such as "epoch" or "tokens". By default, it is the step.

        >>> run.plot("loss", over="seed", x="epoch", backend="matplotlib").savefig("loss.pdf")
        """
        from . import plotting

        return plotting.plot(self._folders(), metrics, backend, over, x)

    def report(
        self,
        html: str | os.PathLike[str] | None = None,
        *,
        title: str | None = None,
        metrics: str | Sequence[str] = (),
        top: int | None = None,
        source: bool = True,
        unmask: str | Sequence[str] = (),
        keep_figures: bool = False,
    ) -> reports.Report | None:
        """Return a report. When displayed, it is saved with the notebook.

        Args:
            html: Write the report to this file as one HTML page, and return None.
            title: The report's heading.
            metrics: Include only these metrics, and the objective.
            top: Include only this many of the best trials of each run, up to 50.
            source: Whether to include the source code.
            unmask: Show the values of these names, although the names look like secrets.
            keep_figures: Include the best trials' figures in full, however large they are.

        >>> run.report(title="Learning rates", top=5)
        """
        return reports.make(
            self._folders(), html, title, metrics, top, source, unmask, keep_figures
        )
