"""Keeps an experiment's curves and parameters as TensorBoard's event files, adding only what is new."""

from __future__ import annotations

import importlib.util
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..model.errors import ExpmanError, explaining
from ..model.spec import shown
from ..model.state import TrialState
from ..model.status import Status
from ..store import event_folder, files
from ..store.event_folder import EVENTS, WRITTEN
from ..store.history import Series, read_history
from ..store.project import Project
from ..store.run_folder import RunFolder
from . import summary, tfevents


def folder_of(project: Project, experiment: str) -> Path:
    name = project.runs(experiment)[-1].experiment
    return event_folder.path(project.store, name, project.output_path(name) or "")


def export(project: Project, experiment: str) -> Path:
    """Bring the files up to the last refresh, and return their folder."""
    if not importlib.util.find_spec("tensorboard"):
        raise ExpmanError(
            "TensorBoard is not installed. Run `pip install tensorboard` in the environment of this "
            "kernel and of Jupyter, or install jupyter-expman with its [tensorboard] extra."
        )
    folder = folder_of(project, experiment)
    with explaining(f"write the event files of {experiment}"):
        files.make_folder(folder)
        wanted = set()
        for run in project.runs(experiment):
            with suppress(files.DamagedError):  # which costs that run alone
                for number, trial in enumerate(run.snapshot().state.trials):
                    # A trial that starts over keeps its file: a TensorBoard would not notice a new one.
                    if trial.attempts and trial.status is not Status.DISCARDED:
                        name = re.sub(
                            r"[^\w=.,+-]+", " ", summary.label(run.spec, number, trial.drawn)
                        )[:60].strip(" .")
                        wanted.add(place := folder / str(run.number) / name)
                        if trial.current:
                            _export_trial(run, number, trial, place)
        event_folder.remove(folder, keep=wanted)
    return folder


def _export_trial(run: RunFolder, number: int, trial: TrialState, place: Path) -> None:
    assert trial.current
    attempt, end = trial.current[0].attempt, trial.current[1]
    source = [
        run.spec.uid,
        attempt,
        files.size_of(run.attempt_file(number, attempt, "metrics")),
        end is not None,
    ]
    before = {}
    with suppress(files.DamagedError):
        before = files.read_json(place / WRITTEN) or {}
    offset = (
        before.get("bytes", 0) if files.size_of(place / EVENTS) >= before.get("bytes", 0) else 0
    )
    if offset and before["source"] == source:
        return
    curves = read_history(run, number, attempt).series
    for name, value in end.returned.items() if end else ():
        if end and name not in curves and isinstance(value, int | float):
            curves[name] = Series(
                np.zeros(1, np.int64),
                np.array([end.time]),
                np.array([float(value)]),
                np.zeros(1, np.int64),
            )
    # A new attempt replaces points, and so can one that has just restored its checkpoint.
    goes_on = (
        offset
        and before["source"][:2] == source[:2]
        and all(
            name in curves and curves[name].time[count - 1 : count].tolist() == [last]
            for name, (count, last) in before["curves"].items()
        )
    )
    written = before["curves"] if goes_on else {}
    params = {name: shown(value) for name, value in run.spec.params(number, trial.drawn).items()}
    data = b"" if goes_on else tfevents.beginning(f"{run.id}:{number}", params, is_first=not offset)
    data += b"".join(
        tfevents.scalars(name, series, written.get(name, [0])[0]) for name, series in curves.items()
    )
    files.write_at(place / EVENTS, offset, data)
    reached = {name: [len(series.time), float(series.time[-1])] for name, series in curves.items()}
    files.write_json(
        place / WRITTEN, {"source": source, "bytes": offset + len(data), "curves": reached}
    )


def delete(project: Project, experiment: str) -> None:
    with explaining(f"delete the event files of {experiment}"):
        event_folder.remove(folder := folder_of(project, experiment))
        with suppress(OSError):
            folder.rmdir()
