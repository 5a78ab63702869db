"""trackio, on its local SQLite store."""

from __future__ import annotations

import pandas as pd
import trackio
from trackio.sqlite_storage import SQLiteStorage

from . import work


def log() -> float:
    ready = [values for _, values in work.points(20_000)]
    trackio.init("log", embed=False, auto_log_gpu=False, auto_log_cpu=False)

    def act() -> None:
        for values in ready:
            trackio.log(values)
        trackio.finish()  # until when the points are only in memory

    return work.cpu_s(act) / len(ready)


def fill() -> None:
    for n in range(work.TABLE_TRIALS):
        rows = [values for _, values in work.points(work.TABLE_STEPS)]
        SQLiteStorage.bulk_log("short", str(n), rows, config=work.params(n), run_id=str(n))
    for n in range(work.CURVE_TRIALS):
        rows = [{"loss": values["loss"]} for _, values in work.points(work.CURVE_STEPS)]
        SQLiteStorage.bulk_log("long", str(n), rows, run_id=str(n))


def table() -> float:
    def act() -> pd.DataFrame:
        configs = SQLiteStorage.get_all_run_configs("short")
        return pd.DataFrame(
            {**config, **SQLiteStorage.get_logs("short", run, run_id=run)[-1]}
            for run, config in configs.items()
        )

    return work.cpu_s(act, work.TABLE_TRIALS)


def curves() -> float:
    def act() -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame(SQLiteStorage.get_metric_values("long", run, "loss", run_id=run)).assign(
                trial=run
            )
            for run in SQLiteStorage.get_runs("long")
        )

    return work.cpu_s(act, work.CURVE_TRIALS * work.CURVE_STEPS)
