"""Several runs, seen together."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..model.errors import ExpmanError
from ..store.run_folder import RunFolder
from . import report as reports
from .best import best_of
from .entry import get
from .run import Run
from .trial_result import TrialResult

if TYPE_CHECKING:
    import pandas as pd


class Comparison:
    """Several runs side by side, as of their last refresh. `expman.compare` returns one."""

    def __init__(self, runs: list[RunFolder]) -> None:
        self._runs = runs

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(run.id for run in self._runs)}>"

    def table(self) -> pd.DataFrame:
        """Return a DataFrame with one row for each trial, indexed by run and trial."""
        import pandas as pd

        from . import dataframes

        return pd.concat({run.id: dataframes.results(run) for run in self._runs}, names=["run"])

    @property
    def best(self) -> TrialResult:
        """The best trial of all these runs. The runs must have the same objective."""
        return best_of(self._runs)

    def summary(self, over: str | Sequence[str] = "seed") -> pd.DataFrame:
        """Return each metric's mean, standard deviation and count, for each run and setting.

        Args:
            over: The parameter to average over, or a list of them, as in `Run.summary`.
        """
        from . import dataframes

        return dataframes.summaries(self._runs, over)

    def curves(self, *metrics: str) -> pd.DataFrame:
        """Return a DataFrame of all logged points: run, trial, metric, step, time and value.

        Args:
            metrics: The names of the metrics to include. By default, all are included.
        """
        import pandas as pd

        from . import dataframes

        readers = dataframes.curves_of(self._runs, metrics)
        parts = {reader.run.id: dataframes.points(reader, metrics) for reader in readers}
        dataframes.warn_if_incomplete(*readers)
        return pd.concat(parts, names=["run"]).reset_index("run").reset_index(drop=True)

    def plot(self, *metrics: str, backend: str = "plotly") -> Any:
        """Return a figure with one chart for each metric. Each chart has the curves of all runs.

        Args:
            metrics: The names of the metrics to plot. By default, all are plotted.
            backend: "plotly" or "matplotlib".
        """
        from . import dataframes

        return dataframes.plot(self._runs, metrics, backend)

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
        """Return one report on all these runs. When displayed, it is saved with the notebook.

        Args:
            html: Write the report to this file as one HTML page, and return None.
            title: The report's heading.
            metrics: Include only these metrics, and the objective.
            top: Include only this many of the best trials of each run, up to 50.
            source: Whether to include the source code.
            unmask: Show the values of these names, although the names look like secrets.
            keep_figures: Include the best trial's figures in full, however large they are.
        """
        return reports.make(self._runs, html, title, metrics, top, source, unmask, keep_figures)


def compare(*ids: str | Run) -> Comparison:
    """Return a `Comparison` of runs, from one experiment or from several.

    Args:
        ids: The runs. Each is a `Run`, or an id such as "digits/3".

    >>> expman.compare("digits/3", "digits/4").table()
    """
    if not ids or not all(isinstance(given, str | Run) for given in ids):
        raise ExpmanError(
            "Give each run as its own argument, as in compare('digits/1', 'digits/2')."
        )
    runs = dict.fromkeys(given if isinstance(given, Run) else get(given) for given in ids)
    return Comparison([run._folder for run in runs])
