"""A run's table and curves as DataFrames."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..model.errors import ExpmanError, suggest
from ..store import rows, table, table_cache
from ..store.run_folder import RunFolder
from ..views import seeds
from ..views.curves import Curves


def results(run: RunFolder) -> pd.DataFrame:
    values = table_cache.read(run) or table.values(run.spec, rows.rows(run, run.snapshot()))
    return pd.DataFrame(values, index=pd.RangeIndex(len(values["status"]), name="trial"))


def summary(run: RunFolder, over: str | Sequence[str]) -> pd.DataFrame:
    spec, snapshot = run.spec, run.snapshot()
    names = _swept(run, over)
    known = rows.rows(run, snapshot)
    columns = table.columns(spec, known)
    measured = {
        c.name: c.values
        for c in columns
        if c.kind in ("metric", "info") and any(isinstance(v, int | float) for v in c.values)
    }
    if (objective := spec.objective) and objective.statistic != "last":
        measured = {objective.label: [r.score(objective) for r in known], **measured}
    groups = seeds.groups(spec, snapshot.state, names)
    if mixed := seeds.mixed_versions(groups, known):
        warnings.warn(mixed, stacklevel=3)
    counted = [[r.number for r in seeds.counted(group, known)] for group in groups]
    statistics = ["mean", "std", "count"]
    cells = [
        [x for values in measured.values() for x in seeds.Spread.of(values[n] for n in numbers)]
        for numbers in counted
    ]
    settings = {
        c.key: [c.values[group[0]] for group in groups]
        for c in columns
        if c.kind == "param" and c.key in spec.swept and c.key not in names
    }
    index = pd.DataFrame(settings).set_index(list(settings)).index if settings else None
    return pd.DataFrame(cells, index, pd.MultiIndex.from_product([list(measured), statistics]))


def _swept(run: RunFolder, over: str | Sequence[str]) -> list[str]:
    names, swept = list(over) if isinstance(over, list | tuple) else [str(over)], run.spec.swept
    for name in names:
        if name not in swept:
            choices = f"Give `over` one of: {', '.join(swept)}." if swept else "It sweeps nothing."
            raise ExpmanError(
                f"{run.id} does not sweep {name!r}, so there is nothing to average over."
                f"{suggest(str(name), swept)} {choices}"
            )
    return names


def curves_of(runs: Sequence[RunFolder], metrics: Collection[str]) -> list[Curves]:
    """Check the metrics' names, and return the readers of their curves."""
    readers = [Curves(run, run.snapshot()) for run in runs]
    known = (r for reader in readers if metrics for r in rows.rows(reader.run, reader.snapshot))
    logged = list(dict.fromkeys(name for r in known for name in r.logged))
    for name in metrics:
        if not isinstance(name, str):
            raise ExpmanError(
                "Give each metric's name as its own argument, as in curves('loss', 'val_acc')."
            )
        if name not in logged and (
            logged or not any(reader.snapshot.state.live for reader in readers)
        ):
            raise ExpmanError(
                f"{', '.join(run.id for run in runs)} has no curve {name!r}.{suggest(name, logged)} It logged: {', '.join(logged) or 'nothing'}."
            )
    return readers


def warn_if_incomplete(*readers: Curves) -> None:
    for problem in filter(None, (reader.problem for reader in readers)):
        warnings.warn(problem, stacklevel=3)


def plot(runs: Sequence[RunFolder], metrics: Collection[str], backend: str) -> Any:
    from ..views import plots

    if backend not in ("plotly", "matplotlib"):
        raise ExpmanError(f"There is no backend {backend!r}. Choose from: plotly, matplotlib.")
    readers = curves_of(runs, metrics)
    draw = plots.plotly_figure if backend == "plotly" else plots.matplotlib_figure
    figure = draw(plots.lines_of(readers, metrics))
    warn_if_incomplete(*readers)
    return figure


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


def history(run: RunFolder, number: int) -> pd.DataFrame:
    curves = Curves(run, run.snapshot())
    columns = {
        name: pd.Series(series.value, series.step) for _, name, series in curves.read([number])
    }
    warn_if_incomplete(curves)
    # Of two points at one step, the later stands.
    unique = {name: column[~column.index.duplicated("last")] for name, column in columns.items()}
    return pd.DataFrame(unique).sort_index().rename_axis("step")
