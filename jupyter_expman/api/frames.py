"""A run's table and curves as DataFrames."""

from __future__ import annotations

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..model.errors import ExpmanError, suggest
from ..store.run_folder import RunFolder
from ..views import rows, table
from ..views.curves import Curves


def results(run: RunFolder) -> pd.DataFrame:
    known = rows.rows(run, run.snapshot())
    data = {column.name: column.values for column in table.columns(run.spec, known)}
    index = pd.RangeIndex(len(known), name="trial")
    return pd.DataFrame({"status": [r.status.value for r in known], **data}, index=index)


def curves_of(run: RunFolder, metrics: Collection[str]) -> Curves:
    """Check the metrics' names, and return the reader of their curves."""
    snapshot = run.snapshot()
    logged = (
        list(dict.fromkeys(name for r in rows.rows(run, snapshot) for name in r.logged))
        if metrics
        else []
    )
    for name in metrics:
        if not isinstance(name, str):
            raise ExpmanError(
                "Give each metric's name as its own argument, as in curves('loss', 'val_acc')."
            )
        if name not in logged and (logged or not snapshot.state.live):
            raise ExpmanError(
                f"{run.id} has no curve {name!r}.{suggest(name, logged)} It logged: {', '.join(logged) or 'nothing'}."
            )
    return Curves(run, snapshot)


def warn_if_incomplete(curves: Curves) -> None:
    if curves.problem:
        warnings.warn(curves.problem, stacklevel=3)


def points(curves: Curves, metrics: Collection[str]) -> pd.DataFrame:
    found = list(curves.read(metrics=metrics))
    names = {name: code for code, name in enumerate(dict.fromkeys(name for _, name, _ in found))}
    lengths = np.array([len(series.step) for _, _, series in found], np.int64)

    def joined(field: str, dtype: type) -> np.ndarray:
        return np.concatenate(
            [np.empty(0, dtype), *(getattr(series, field) for _, _, series in found)]
        )

    codes = np.repeat(np.array([names[name] for _, name, _ in found], np.int32), lengths)
    microseconds = (joined("time", np.float64) * 1e6).astype(np.int64)
    columns = {
        "trial": np.repeat(np.array([number for number, _, _ in found], np.int64), lengths),
        "metric": pd.Categorical.from_codes(codes, pd.Index(list(names))),
        "step": joined("step", np.int64),
        "time": pd.DatetimeIndex(microseconds.view("datetime64[us]"), tz="UTC"),
        "value": joined("value", np.float64),
    }
    return pd.DataFrame(columns, copy=False)
