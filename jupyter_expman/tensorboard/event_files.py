"""An experiment's curves and parameters as event files: writes what is new, and removes them."""

from __future__ import annotations

import importlib.util
import os
import re
import textwrap
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .. import files
from ..log import logged
from ..metrics.reader import Series, read_history
from ..model.errors import ExpmanError, explaining
from ..model.spec import RunSpec, shown
from ..model.state import TrialState
from ..model.status import Status
from ..parameters.labels import trial_label
from ..store.project import Project
from ..store.run_folder import RunFolder, Snapshot
from . import writer

EVENTS = "events.out.tfevents.0.expman"
WRITTEN = "written.json"  # of a run: how far each trial's file has got


def folder_of(project: Project, experiment: str) -> Path:
    name = project.runs(experiment)[-1].experiment
    return path(project.store, name, project.output_path(name) or "")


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
        wanted: set[str] = set()
        for run in project.runs(experiment):
            snapshot = None
            with logged(f"export {run.id}", files.DamagedError, files.NewerFormatError, OSError):
                snapshot = run.snapshot()
            if snapshot is None:
                continue
            # A failure to write is no fault of one run, and is raised.
            with logged(f"export {run.id}", files.DamagedError, files.NewerFormatError):
                _export_run(run, snapshot, folder, wanted)
        remove(folder, keep=wanted)
    return folder


def _export_run(run: RunFolder, snapshot: Snapshot, folder: Path, wanted: set[str]) -> None:
    """Add the folders of its trials to `wanted`."""
    index, before = folder / str(run.number) / WRITTEN, {}
    with logged("tell how far the event files have got", files.DamagedError):
        before = (files.read_json(index) or {}).get("trials", {})
    reached = dict(before)
    try:
        for number, trial in enumerate(snapshot.state.trials):
            # A trial that starts over keeps its file: a TensorBoard would not notice a new one.
            if trial.attempts and trial.status is not Status.DISCARDED:
                name = _folder_name(trial_label(snapshot.spec, number, trial.drawn))
                wanted.add(place := f"{run.number}/{name}")
                if trial.current:
                    file, last = f"{folder}/{place}/{EVENTS}", before.get(name, {})
                    reached[name] = _export_trial(run, snapshot.spec, number, trial, file, last)
    finally:
        if reached != before:
            files.write_json(index, {"trials": reached})


def _folder_name(label: str) -> str:
    """It has the whole parameters that fit, as a number without its end is another number."""
    words = re.sub(r"[^\w=.,+-]+", " ", label)
    return textwrap.wrap(words, 60, break_long_words=False, break_on_hyphens=False)[0].strip(",.")


def _export_trial(
    run: RunFolder, spec: RunSpec, number: int, trial: TrialState, file: str, before: dict[str, Any]
) -> dict[str, Any]:
    """Return how far its file has got, which is `before` for the next call."""
    assert trial.current
    attempt, end = trial.current[0].attempt, trial.current[1]
    source = [
        run.submitted.uid,
        attempt,
        files.size_of(run.in_trial(number, f"{attempt}.metrics")),
        end is not None,
    ]
    size = files.size_of(file)
    offset = before.get("bytes", 0) if size >= before.get("bytes", 0) else 0
    if offset and before["source"] == source:
        return before
    curves = read_history(run, number, attempt).series
    if end:
        peaks = [objective for objective in spec.objectives if objective.statistic != "last"]
        scores = {peak.label: peak.score(end.metrics, end.returned) for peak in peaks}
        for name, value in {**scores, **end.returned}.items():
            if isinstance(value, int | float):
                curves[name] = _ending_in(curves.get(name), float(value), end.time)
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
    params = {name: shown(value) for name, value in spec.params(number, trial.drawn).items()}
    data = b"" if goes_on else writer.beginning(f"{run.id}:{number}", params, is_first=not offset)
    data += b"".join(
        writer.scalars(name, series, written.get(name, [0])[0]) for name, series in curves.items()
    )
    files.write_at(file, offset, data)
    if not offset and size > len(data):  # nothing says what the rest is
        os.truncate(file, len(data))
    reached = {name: [len(series.time), float(series.time[-1])] for name, series in curves.items()}
    return {"source": source, "bytes": offset + len(data), "curves": reached}


def _ending_in(curve: Series | None, value: float, time: float) -> Series:
    """HParams shows a curve's last point, which has to be the value in the table."""
    if curve is None:
        return Series(*map(np.array, ([0], [time], [value], [0])))
    if np.array_equal(curve.value[-1], value, equal_nan=True):
        return curve
    return Series(
        np.append(curve.step, curve.step[-1]),
        np.append(curve.time, max(time, curve.time[-1])),
        np.append(curve.value, value),
        np.append(curve.place, curve.place[-1]),
    )


def delete(project: Project, experiment: str) -> None:
    with explaining(f"delete the event files of {experiment}"):
        remove(folder := folder_of(project, experiment))
        with suppress(OSError):
            folder.rmdir()


def path(store: Path, experiment: str, output_path: str) -> Path:
    if output_path:
        return store.parent / output_path / "tensorboard" / experiment
    return store / experiment / "tensorboard"


def remove(folder: Path, run: int | None = None, keep: Collection[str] = ()) -> None:
    """Remove our own files, of one run or of all, and the folders that are empty without them."""
    for number in [run] if run else files.numbers_in(folder):
        names = files.names_in(top := folder / str(number))
        unwanted = [name for name in names if f"{number}/{name}" not in keep]
        for place in (top / name for name in unwanted if (top / name / EVENTS).exists()):
            for name in (EVENTS, WRITTEN):  # earlier releases kept one for each trial
                (place / name).unlink(missing_ok=True)
            with suppress(OSError):
                place.rmdir()
        if names and unwanted == names:
            (top / WRITTEN).unlink(missing_ok=True)
            with suppress(OSError):
                top.rmdir()
