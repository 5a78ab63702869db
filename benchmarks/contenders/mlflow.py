"""MLflow, on its default SQLite store."""

from __future__ import annotations

import mlflow
import pandas as pd
from mlflow.entities import Metric, Param

from . import work

mlflow.set_tracking_uri("sqlite:///mlflow.db")
_client = mlflow.MlflowClient()
_client.search_experiments()  # which opens the store, with the imports that that takes
_BATCH = 1000


def log() -> float:
    ready = list(work.points(300))
    with mlflow.start_run():
        return work.cpu_s(
            lambda: [mlflow.log_metrics(values, step) for step, values in ready]
        ) / len(ready)


def _add(experiment: str, metrics: list[Metric], params: list[Param]) -> None:
    run = _client.create_run(experiment).info.run_id
    for start in range(0, len(metrics), _BATCH):
        _client.log_batch(run, metrics[start : start + _BATCH], params)
    _client.set_terminated(run)


def fill() -> None:
    short, long = _client.create_experiment("short"), _client.create_experiment("long")
    for n in range(work.TABLE_TRIALS):
        metrics = [
            Metric(k, v, 0, step)
            for step, values in work.points(work.TABLE_STEPS)
            for k, v in values.items()
        ]
        _add(short, metrics, [Param(name, str(value)) for name, value in work.params(n).items()])
    for _ in range(work.CURVE_TRIALS):
        _add(
            long,
            [Metric("loss", v["loss"], 0, step) for step, v in work.points(work.CURVE_STEPS)],
            [],
        )


def table() -> float:
    return work.cpu_s(lambda: mlflow.search_runs(experiment_names=["short"]), work.TABLE_TRIALS)


def curves() -> float:
    def act() -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame(
                (m.step, m.timestamp, m.value) for m in _client.get_metric_history(run, "loss")
            ).assign(trial=run)
            for run in mlflow.search_runs(experiment_names=["long"])["run_id"]
        )

    return work.cpu_s(act, work.CURVE_TRIALS * work.CURVE_STEPS)
