"""The part of a `Run` that gives its results as data: tables, curves and files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..options.declarations import FilePath
from ..store.run_folder import RunFolder
from . import exporting
from .presenting import Presentable

if TYPE_CHECKING:
    import pandas as pd


class Results(Presentable):
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder

    def _folders(self) -> list[RunFolder]:
        return [self._folder]

    def table(self) -> pd.DataFrame:
        """Return a DataFrame with each trial's status, parameters, metrics and info values."""
        from . import dataframes

        return dataframes.results(self._folder)

    def to_dict(self) -> dict[str, Any]:
        """Return the run with its trials as plain data, as `--json` prints it. Secrets are masked.

        >>> run.to_dict()["best"]["params"]
        """
        from ..views import plain_data

        return plain_data.Described(self._folder).run(with_trials=True)

    def summary(self, over: str | Sequence[str] = "seed") -> pd.DataFrame:
        """Return each metric's mean, standard deviation and count, over the seeds by default.

        The DataFrame is indexed by the other swept parameters. Only finite values are counted. A trial
        that ended early is not averaged with finished ones.

        Args:
            over: The parameter to average over, or a list of them.

        >>> run.summary()["accuracy"].sort_values("mean")
        """
        from . import dataframes

        return dataframes.summary(self._folder, over)

    def pareto(self) -> pd.DataFrame:
        """Return the Pareto front: the rows of `table()` that no trial beats in both objectives.

        The rows are sorted by the first objective, best first. With seeds, they are the trials
        of the settings whose means no other setting beats.

        >>> expman.run(train, space, maximize="accuracy", minimize="size").pareto()
        """
        from . import dataframes

        return dataframes.front(self._folder)

    def curves(self, *metrics: str) -> pd.DataFrame:
        """Return a DataFrame of all logged points: trial, metric, step, time and value.

        Args:
            metrics: The names of the metrics to include. By default, all are included.
        """
        from . import dataframes

        (curves,) = dataframes.curves_of([self._folder], metrics)
        points = dataframes.points(curves, metrics)
        dataframes.warn_if_incomplete(curves)
        return points

    def export(
        self,
        to: FilePath,
        *,
        points: bool = False,
        metrics: str | Sequence[str] = (),
        top: int | None = None,
        outputs: bool = True,
        files: bool = True,
        unmask: str | Sequence[str] = (),
    ) -> None:
        """Write the run's table to a .csv, .json or .tex file, or the whole run to a .zip file.

        Args:
            to: The file. A .tex file gets a booktabs table, with the best score in bold.
            points: For .csv and .json: write every logged point instead of the table.
            metrics: For .tex: include only these metrics, and the objective.
            top: For .tex: include only this many of the best settings.
            outputs, files: For .zip: whether to include the outputs, and the files and checkpoints.
            unmask: For .tex and .zip: keep these values, although they look like secrets.

        >>> run.export("table.tex", metrics=["accuracy", "loss"])
        """
        exporting.export(
            self._folder,
            to,
            points=points,
            metrics=metrics,
            top=top,
            outputs=outputs,
            trial_files=files,
            unmask=unmask,
        )
