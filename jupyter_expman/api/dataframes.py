"""A run's table and curves as DataFrames."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ..model import standings
from ..model.errors import ExpmanError, suggest
from ..model.settings import origin
from ..model.spec import value_key
from ..store import rows, table, table_cache, usage
from ..store.run_folder import RunFolder
from ..views.analysis import ranking, seeds
from ..views.analysis.curves import Curves


def results(run: RunFolder) -> pd.DataFrame:
    if not (values := table_cache.read(run)):
        snapshot = run.snapshot()
        values = table.values(snapshot.spec, rows.rows(run, snapshot))
    return pd.DataFrame(values, index=pd.RangeIndex(len(values["status"]), name="trial"))


def front(run: RunFolder) -> pd.DataFrame:
    snapshot = run.snapshot()
    known, spec = rows.rows(run, snapshot), snapshot.spec
    if not spec.second_objective:
        raise ExpmanError(
            f"pareto needs two objectives, and {run.id} has {'one' if spec.objective else 'none'}. "
            "Give it both, as in rank(maximize='accuracy', minimize='size')."
        )
    if not (found := rows.standings(spec, snapshot.state, known).starred):
        raise ranking.why_no_best(run, snapshot, known)
    peaks = {column.name: column.values for column in table.peaks(spec, known)}
    numbers = [number for setting in found for number in setting.counted]
    return results(run).assign(**peaks).loc[numbers]  # type: ignore[arg-type]


def summary(run: RunFolder, over: str | Sequence[str]) -> pd.DataFrame:
    names = _swept(run, over)
    settings, cells = _summary(run, names, run.snapshot().spec.swept)
    return (
        cells.set_axis(settings.set_index(list(settings)).index) if len(settings.columns) else cells
    )


def summaries(runs: Sequence[RunFolder], over: str | Sequence[str]) -> pd.DataFrame:
    """They are indexed by run, and by each parameter that differs within or between the runs."""
    names, specs = _among(runs, over), [run.snapshot().spec for run in runs]
    known = dict.fromkeys(name for spec in specs for name in spec.names)
    differing = [
        name
        for name in known
        if any(name in spec.swept for spec in specs)
        or len({value_key(spec.values(name)[0]) if spec.values(name) else None for spec in specs})
        > 1
    ]
    parts = [_summary(run, names, differing) for run in runs]
    ids = [run.id for run, (_, cells) in zip(runs, parts, strict=True) for _ in cells.index]
    settings = pd.concat([part for part, _ in parts], ignore_index=True)
    index = pd.MultiIndex.from_arrays(
        [ids, *(settings[name] for name in settings)], names=["run", *settings]
    )
    return pd.concat([cells for _, cells in parts]).set_axis(
        index if len(settings.columns) else index.get_level_values(0)
    )


def _summary(
    run: RunFolder, names: list[str], shown: Collection[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return each group's values of the `shown` parameters, and its statistics."""
    spec = (snapshot := run.snapshot()).spec
    known = rows.rows(run, snapshot)
    columns = table.columns(spec, known)
    measured = {
        c.name: c.values
        for c in columns
        if c.kind in ("metric", "info") and any(isinstance(v, int | float) for v in c.values)
    }
    measured = {**{c.name: c.values for c in table.peaks(spec, known)}, **measured}
    groups = seeds.groups(spec, snapshot.state, names)
    if mixed := seeds.mixed_versions(groups, snapshot.state, known):
        warnings.warn(mixed, stacklevel=4)
    counted = [standings.counted(group, snapshot.state) for group in groups]
    statistics = ["mean", "std", "count"]
    cells = [
        [x for values in measured.values() for x in seeds.Spread.of(values[n] for n in numbers)]
        for numbers in counted
    ]
    settings = {
        c.key: [c.values[group[0]] for group in groups]
        for c in columns
        if c.kind == "param" and c.key in shown and c.key not in names
    }
    if any(origins := [origin(known[group[0]].drawn, names) for group in groups]):
        settings["continued from"] = [*origins]
    headings = pd.MultiIndex.from_product([list(measured), statistics])
    return pd.DataFrame(settings, pd.RangeIndex(len(groups))), pd.DataFrame(cells, None, headings)


def averaged(runs: Sequence[RunFolder], over: str | Sequence[str]) -> list[str]:
    """Check and return the names of the parameters to average over."""
    return _among(runs, over) if runs[1:] else _swept(runs[0], over)


def _among(runs: Sequence[RunFolder], over: str | Sequence[str]) -> list[str]:
    names = list(over) if isinstance(over, list | tuple) else [str(over)]
    known = dict.fromkeys(name for run in runs for name in run.snapshot().spec.names)
    for name in (name for name in names if name not in known and name != seeds.SEED):
        raise ExpmanError(
            f"None of these runs has a parameter {name!r}.{suggest(str(name), known)}"
        )
    return names


def _swept(run: RunFolder, over: str | Sequence[str]) -> list[str]:
    names, swept = (
        list(over) if isinstance(over, list | tuple) else [str(over)],
        run.snapshot().spec.swept,
    )
    for name in names:
        if name not in swept:
            choices = (
                f"Give `over` one of: {', '.join(swept)}."
                if swept
                else "The run sweeps no parameter."
            )
            raise ExpmanError(
                f"{run.id} does not sweep {name!r}, so there is nothing to average over."
                f"{suggest(str(name), swept)} {choices}"
            )
    return names


def logged_by(readers: Sequence[Curves]) -> list[str]:
    known = (r for reader in readers for r in rows.rows(reader.run, reader.snapshot))
    return list(dict.fromkeys(name for r in known for name in r.logged))


def curves_of(runs: Sequence[RunFolder], metrics: Collection[str]) -> list[Curves]:
    """Check the metrics' names, and return the readers of their curves."""
    readers = [Curves(run, run.snapshot()) for run in runs]
    logged = logged_by(readers) if metrics else []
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
    logged = {name: series for _, name, series in curves.read([number])}
    warn_if_incomplete(curves)
    # A stable sort merges curves that are in order, as nearly all are, in linear time.
    steps = np.concatenate([np.empty(0, np.int64), *(s.step for s in logged.values())])
    steps.sort(kind="stable")
    steps = steps[np.append(True, steps[1:] != steps[:-1])[: len(steps)]]
    values = np.full((len(logged), len(steps)), np.nan)
    for column, series in zip(values, logged.values(), strict=True):
        # Of two points at one step, the later stands.
        is_whole = np.array_equal(series.step, steps)
        column[slice(None) if is_whole else steps.searchsorted(series.step)] = series.value
    return pd.DataFrame(values.T, pd.Index(steps, name="step"), list(logged), copy=False)


def used(run: RunFolder, number: int) -> pd.DataFrame:
    samples = usage.samples(run, run.snapshot().state.trials[number])
    names = ["cores", "memory_gb", "gpu_percent", "gpu_memory_gb"]
    seconds = pd.Index([sample.seconds for sample in samples], float, name="seconds")
    frame = pd.DataFrame([sample.point[2:] for sample in samples], seconds, names, float)
    frame[["memory_gb", "gpu_memory_gb"]] /= 1 << 30
    frame.insert(0, "attempt", np.array([sample.attempt for sample in samples], np.int64))
    return frame.drop(columns=names[2:]) if frame["gpu_percent"].isna().all() else frame
