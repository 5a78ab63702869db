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
    """Runs of any experiments, as of their last refresh."""

    def __init__(self, runs: list[RunFolder]) -> None:
        self._runs = runs

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(run.id for run in self._runs)}>"

    def table(self) -> pd.DataFrame:
        """Return one row per trial, indexed by run and trial."""
        import pandas as pd

        from . import dataframes

        return pd.concat({run.id: dataframes.results(run) for run in self._runs}, names=["run"])

    @property
    def best(self) -> TrialResult:
        """The best trial of all these runs, which need the same objective."""
        return best_of(self._runs)

    def summary(self, over: str | Sequence[str] = "seed") -> pd.DataFrame:
        """Return each metric's mean, std and count for each run and setting, as `Run.summary` does."""
        from . import dataframes

        return dataframes.summaries(self._runs, over)

    def curves(self, *metrics: str) -> pd.DataFrame:
        """Return every logged point: run, trial, metric, step, time, value."""
        import pandas as pd

        from . import dataframes

        readers = dataframes.curves_of(self._runs, metrics)
        parts = {reader.run.id: dataframes.points(reader, metrics) for reader in readers}
        dataframes.warn_if_incomplete(*readers)
        return pd.concat(parts, names=["run"]).reset_index("run").reset_index(drop=True)

    def plot(self, *metrics: str, backend: str = "plotly") -> Any:
        """Return a figure in which the runs' curves lie over each other."""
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
        """Return one report on all these runs, as `Run.report` does on one."""
        return reports.make(self._runs, html, title, metrics, top, source, unmask, keep_figures)


def compare(*ids: str | Run) -> Comparison:
    """Put runs side by side, from one experiment or from several.

    >>> expman.compare("digits/3", "digits/4").table()
    """
    if not ids or not all(isinstance(given, str | Run) for given in ids):
        raise ExpmanError(
            "Give each run as its own argument, as in compare('digits/1', 'digits/2')."
        )
    runs = dict.fromkeys(given if isinstance(given, Run) else get(given) for given in ids)
    return Comparison([run._folder for run in runs])
