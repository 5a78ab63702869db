"""The wrappers around the calls of wandb, MLflow and Hydra. Each lets the library do its work first."""

from __future__ import annotations

import functools
import inspect
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from .. import files
from ..freezing.programs import placeholders
from ..trial import output, scalars
from ..trial.current import current_trial
from ..trial.trial import Trial
from . import tracker_figures
from .capturing import capturing, warning

_SWEEP_FILE = "WANDB_SWEEP_PARAM_PATH"

T = TypeVar("T")


@dataclass
class _Seen:
    """Of one trial."""

    wandb_step: int = 0
    wandb_summary: Any = None  # of its latest run
    wandb_axes: dict[str, str] = field(
        default_factory=dict
    )  # from `define_metric`, by name or pattern
    wandb_statistics: dict[str, list[str]] = field(default_factory=dict)  # likewise
    wandb_at: dict[str, int | None] = field(default_factory=dict)  # each axis's last value
    mlflow_names: set[str] = field(default_factory=set)


_seen: WeakKeyDictionary[Trial, _Seen] = WeakKeyDictionary()
_in_wandb_log = threading.local()


@contextmanager
def _warning(trial: Trial, library: str) -> Iterator[_Seen]:
    with warning(trial, library, "values"):
        yield _seen.setdefault(trial, _Seen())


def _after(real: Callable[..., Any], library: str, read: Callable[..., None]) -> Callable[..., Any]:
    """`read` gets the trial, what has been seen of it, and then the call's own arguments."""

    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        if trial := capturing():
            with _warning(trial, library) as seen:
                read(trial, seen, *args, **kwargs)
        return result

    return call


def _flat(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in values.items():
        own = f"{prefix}{name}"
        found |= _flat(value, f"{own}/") if isinstance(value, Mapping) else {own: value}
    return found


def _numbers(values: Mapping[Any, Any]) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, value in _flat(values).items():
        with suppress(TypeError):  # a picture, a table or text
            found[name] = scalars.number(name, value)
    return found


def wrap_wandb(wandb: Any) -> None:
    """The parameters are offered as `wandb agent` does it, so they win over the code's own defaults."""
    real_init, wrapped, sweep_file = wandb.init, WeakSet[Any](), None
    if (attempt := current_trial()) and attempt._run.uid:
        # The worker removes a file with such a name when the attempt has ended.
        sweep_file = files.temporary_in(attempt._folder.trial_dir(attempt.number))
        sweep_file.write_text("{}")
        os.environ[_SWEEP_FILE] = str(sweep_file)

    @functools.wraps(real_init)
    def init(*args: Any, **kwargs: Any) -> Any:
        import yaml  # which wandb needs too

        trial, config = current_trial(), {}
        for name, value in placeholders.in_params(trial._params, trial).items():
            with suppress(yaml.YAMLError):  # an object
                config[name] = yaml.safe_load(yaml.safe_dump(value))
        if sweep_file:
            with _warning(trial, "wandb.init"):
                files.write(
                    sweep_file,
                    yaml.safe_dump({n: {"value": v} for n, v in config.items()}).encode(),
                )
        run = real_init(*args, **kwargs)
        if capturing() and run not in wrapped:
            with _warning(trial, "wandb") as seen:
                wrapped.add(run)
                # A run that wandb resumes counts on, and so does the second run of one trial.
                seen.wandb_step = max(seen.wandb_step, getattr(run, "starting_step", 0))
                run.log = _reading_log(run.log)
                seen.wandb_summary = run.summary
                _wrap_summary(run.summary.__class__)
                run.define_metric = _noting_definitions(run.define_metric, seen)
                if wandb.run is run:
                    wandb.log, wandb.define_metric = run.log, run.define_metric
        # A disabled wandb does not lock them, and one in a notebook has read its settings long ago.
        if trial and trial._run.captures and (run.disabled or not sweep_file):
            with _warning(trial, "wandb.init"):
                own = wandb.helper.parse_config(kwargs.get("config") or {})
                run.config.update(own, allow_val_change=True)  # a dict keeps its other keys
                run.config.merge_locked(config, "sweep", True)
        return run

    wandb.init = init
    for name in ("__getitem__", "__getattr__", "get", "keys", "items", "as_dict"):
        setattr(wandb.Config, name, _telling_of_reads(getattr(wandb.Config, name)))


def _telling_of_reads(real: Callable[..., Any]) -> Callable[..., Any]:
    """A program that reads its parameters from `wandb.config` need not read its command line."""

    @functools.wraps(real)
    def read(*args: Any, **kwargs: Any) -> Any:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith(("wandb", __name__)):
            current_trial().params  # noqa: B018 (which tells the worker, once)
        return real(*args, **kwargs)

    return read


def _noting_definitions(real: Callable[..., Any], seen: _Seen) -> Callable[..., Any]:
    defined: list[tuple[Any, str]] = []  # a disabled wandb's metrics do not know their names

    @functools.wraps(real)
    def define_metric(name: str, step_metric: Any = None, *args: Any, **kwargs: Any) -> Any:
        defined.append((metric := real(name, step_metric, *args, **kwargs), name))
        if step_metric:
            seen.wandb_axes[name] = next((n for m, n in defined if m is step_metric), step_metric)
        if summary := kwargs.get("summary") or "".join(filter(None, args[2:3])):
            best = (
                "max" if kwargs.get("goal") in ("max", "maximize") else "min"
            )  # of older releases
            new = summary.lower().replace("best", best).split(",")
            earlier = [] if kwargs.get("overwrite") else seen.wandb_statistics.get(name, [])
            seen.wandb_statistics[name] = list(dict.fromkeys([*earlier, *new]))
        return metric

    return define_metric


@functools.cache
def _wrap_summary(kind: Any) -> None:
    """A disabled run's summary is of another class, which is a dict."""

    def read(trial: Trial, seen: _Seen, summary: Any, *args: Any, **kwargs: Any) -> None:
        if summary is seen.wandb_summary and not getattr(_in_wandb_log, "is_set", False):
            values = (
                dict([args]) if len(args) == 2 else dict(*args or [kwargs.pop("d", {})], **kwargs)
            )
            trial._captured.state(_numbers(values))

    for name in ("update", "__setitem__", "__setattr__"):
        setattr(kind, name, _after(getattr(kind, name), "wandb", read))


def _reading_log(log: Callable[..., Any]) -> Callable[..., Any]:
    """A disabled run's `log` updates its summary, which is not the user's word."""

    @functools.wraps(log)
    def call(data: Any, *args: Any, **kwargs: Any) -> Any:
        # wandb replaces the images in a nested dict, and closes pyplot's figure.
        given = _flat(data) if isinstance(data, Mapping) else {}
        if (plt := sys.modules.get("matplotlib.pyplot")) and id(plt) in map(id, given.values()):
            given = {name: plt.gcf() if value is plt else value for name, value in given.items()}
        _in_wandb_log.is_set = True
        try:
            result = log(data, *args, **kwargs)
        finally:
            _in_wandb_log.is_set = False
        if trial := capturing():
            with _warning(trial, "wandb") as seen:
                _read_wandb(trial, seen, given, *args, **kwargs)
        return result

    return call


def _read_wandb(
    trial: Trial,
    seen: _Seen,
    data: Mapping[str, Any],
    step: int | None = None,
    commit: bool | None = None,
    *_: Any,
    **__: Any,
) -> None:
    """All of wandb's metrics share one step, which a call without `step` moves on."""
    at = seen.wandb_step if step is None else int(step)
    seen.wandb_step = max(seen.wandb_step, at) + bool(step is None if commit is None else commit)
    numbers, by_step = _numbers(data), dict[int | None, dict[str, float]]()
    for name, own in _on_their_axes(seen, numbers, data).items():
        if name in numbers:
            by_step.setdefault(own, {})[name] = numbers[name]
        else:
            tracker_figures.keep(
                trial,
                "wandb",
                tracker_figures.in_wandb(name, data[name]),
                at if own is None else own,
                is_counted=step is None and own is None,
            )
    if step is None:
        trial._writer.mark_as_counted(by_step.get(None, {}))
    # The objective comes last, as its point may end the trial.
    for own, values in sorted(by_step.items(), key=lambda pair: trial._run.objective in pair[1]):
        try:
            trial._captured.log("wandb", values, at if own is None else own)
        finally:
            for name in values if seen.wandb_statistics else ():
                trial._captured.summarize("wandb", name, _statistics_of(trial, seen, name))


def _statistics_of(trial: Trial, seen: _Seen, metric: str) -> dict[str, str]:
    """One statistic is the metric's value. Several are named as wandb shows them, such as `acc.max`."""
    given = _defined_for(metric, seen.wandb_statistics) or ()
    asked = [how for how in given if how not in ("none", "copy")]
    named = {f"{metric}.{how}": how for how in asked}
    # A sweep file names its objective in that way too.
    return named if len(asked) != 1 or trial._run.objective in named else {metric: asked[0]}


def _defined_for(metric: str, definitions: Mapping[str, T]) -> T | None:
    """A metric's own name comes first, and then the longest pattern."""
    patterns = (p for p in definitions if p.endswith("*") and metric.startswith(p[:-1]))
    return definitions.get(metric) or definitions.get(max(patterns, key=len, default=""))


def _on_their_axes(
    seen: _Seen, numbers: Mapping[str, float], names: Iterable[str]
) -> dict[str, int | None]:
    """Return each name's step, where `define_metric` has given it an axis of its own."""
    axes = seen.wandb_axes
    for axis in (axis for axis in axes.values() if math.isfinite(numbers.get(axis, math.nan))):
        # A step is a whole number, so an axis that begins with a fraction cannot be one.
        is_usable = seen.wandb_at.get(axis, 0 if numbers[axis].is_integer() else None) is not None
        seen.wandb_at[axis] = int(numbers[axis]) if is_usable else None

    return {
        name: seen.wandb_at.get(_defined_for(name, axes) or "") if axes else None for name in names
    }


def wrap_mlflow(module: Any) -> None:
    """`mlflow.log_metric`, `log_metrics` and autologging all go through its client."""
    client = module.MlflowClient
    one, many = inspect.signature(client.log_metric), inspect.signature(client.log_batch)

    def read_one(trial: Trial, seen: _Seen, *args: Any, **kwargs: Any) -> None:
        given = one.bind(*args, **kwargs).arguments
        _log_mlflow(trial, seen, given["key"], given["value"], given.get("step"))

    def read_many(trial: Trial, seen: _Seen, *args: Any, **kwargs: Any) -> None:
        metrics = many.bind(*args, **kwargs).arguments.get("metrics") or ()
        # The objective comes last, as its point may end the trial.
        for metric in sorted(metrics, key=lambda metric: metric.key == trial._run.objective):
            _log_mlflow(trial, seen, metric.key, metric.value, metric.step)

    client.log_metric = _after(client.log_metric, "MLflow", read_one)
    client.log_batch = _after(client.log_batch, "MLflow", read_many)
    tracker_figures.wrap_mlflow(client)


def _log_mlflow(trial: Trial, seen: _Seen, name: str, value: Any, step: int | None) -> None:
    """MLflow gives step 0 to every point that has none."""
    at = int(step or 0) if step or name not in seen.mlflow_names else None
    seen.mlflow_names.add(name)
    trial._captured.log("mlflow", _numbers({name: value}), at)


def wrap_hydra(hydra: Any) -> None:
    """Hydra drops what the function under `@hydra.main` returns."""

    def remembering(task: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(task)
        def run(*args: Any, **kwargs: Any) -> Any:
            result = task(*args, **kwargs)
            if trial := capturing():
                trial._captured.result = result
                if trial._run.uid and result is not None:
                    with _warning(trial, "hydra.main"):
                        output.hand_up(result, trial._folder, trial._order)
            return result

        return run

    @functools.wraps(real := hydra.main)
    def main(*args: Any, **kwargs: Any) -> Callable[..., Any]:
        decorate = real(*args, **kwargs)
        return lambda task: decorate(remembering(task))

    hydra.main = main
