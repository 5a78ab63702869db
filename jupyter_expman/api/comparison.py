"""Several runs, seen together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..model.errors import ExpmanError
from ..store.run_folder import RunFolder
from .best import best_of
from .entry import get
from .presenting import Presentable
from .run import Run
from .trial_result import TrialResult

if TYPE_CHECKING:
    import pandas as pd


class Comparison(Presentable):
    """Several runs side by side, as of their last refresh. `expman.compare` returns one."""

    def __init__(self, runs: list[RunFolder]) -> None:
        self._runs = runs

    def _folders(self) -> list[RunFolder]:
        return self._runs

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
