"""The wrapper around the SummaryWriters of torch and tensorboardX. It lets them do their work first."""

from __future__ import annotations

import functools
import itertools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..tensorboard import curve_names
from ..trial.trial import Trial
from . import tracker_figures
from .capturing import capturing, warning

# By plain name, the tags of that name and what each is called.
_Names = dict[str, dict[curve_names.Source, str]]

_curves: WeakKeyDictionary[Trial, _Names] = WeakKeyDictionary()
_figures: WeakKeyDictionary[Trial, _Names] = WeakKeyDictionary()


def wrap(module: Any) -> None:
    in_hparams: set[threading.Thread] = set()  # `add_hparams` repeats the final metrics

    @functools.wraps(real_summary := module.FileWriter.add_summary)
    def add_summary(
        writer: Any, summary: Any, global_step: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        result = real_summary(writer, summary, global_step, *args, **kwargs)
        if (trial := capturing()) and threading.current_thread() not in in_hparams:
            with warning(trial, "TensorBoard", "values"):
                step = None if global_step is None else int(global_step)
                for value in summary.value:
                    _read(trial, str(writer.get_logdir()), value, step)
        return result

    @functools.wraps(real := module.SummaryWriter.add_hparams)
    def add_hparams(*args: Any, **kwargs: Any) -> Any:
        in_hparams.add(threading.current_thread())
        try:
            return real(*args, **kwargs)
        finally:
            in_hparams.discard(threading.current_thread())

    module.FileWriter.add_summary, module.SummaryWriter.add_hparams = add_summary, add_hparams


def _read(trial: Trial, folder: str, value: Any, step: int | None) -> None:
    is_own, parts = _place_of(folder, trial._home.files_dir(trial.number, trial._order.restarts))
    if (number := _scalar_in(value)) is not None:
        source = curve_names.Source(parts, value.tag)
        name = _name_of(source, _curves.setdefault(trial, {}), trial._captured.rename)
        if is_own:  # the worker reads the files there
            trial._captured.only_judge(name, number, step or 0)
        else:
            trial._captured.log("tensorboard", {name: number}, step or 0)
    elif shown := tracker_figures.in_summary(value):
        source = curve_names.Source(parts, shown[0])
        name = _name_of(source, _figures.setdefault(trial, {}), trial._rename)
        tracker_figures.keep(trial, "TensorBoard", [(name, shown[1])], step)


def _scalar_in(value: Any) -> float | None:
    if value.HasField("simple_value"):
        number = float(value.simple_value)
        # Lightning logs that only so that TensorBoard lists the hyperparameters.
        return None if (value.tag, number) == ("hp_metric", -1) else number
    if value.metadata.plugin_data.plugin_name == "scalars":
        return next(itertools.chain(value.tensor.float_val, value.tensor.double_val), None)
    return None


def _name_of(source: curve_names.Source, known: _Names, rename: Callable[[str, str], None]) -> str:
    namesakes = known.setdefault(curve_names.plain_name(source), {})
    if source not in namesakes:
        for other, name in curve_names.names([*namesakes, source], ()).items():
            if namesakes.setdefault(other, name) != name:
                rename(namesakes[other], name)
                namesakes[other] = name
    return namesakes[source]


@functools.cache
def _place_of(folder: str, files_dir: Path) -> tuple[bool, curve_names.Folder]:
    path = Path(os.path.abspath(folder))
    top = next((top for top in (files_dir, Path.cwd()) if path.is_relative_to(top)), path.parent)
    return top == files_dir, path.relative_to(top).parts
