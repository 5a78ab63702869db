"""Which files go between a job folder and the project store, besides those of a refresh."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from .. import files
from ..files import Entry
from ..model.state import RunState, TrialState
from ..model.status import Status
from . import copying
from .job_folder import JobFolder
from .layout import Layout
from .run_folder import RunFolder


class Item(NamedTuple):
    """Something of a trial's that only Download brings into the project."""

    kind: Literal["output", "file", "checkpoint"]
    name: str
    source: Entry | None  # an output is listed even if it is gone
    target: Path
    size: int
    sha256: str = ""  # known beforehand for an output


def items(
    job: JobFolder, run: RunFolder, state: RunState, numbers: Iterable[int]
) -> dict[int, list[Item]]:
    """List what the job folder holds of each of these trials, asking it once."""
    held: dict[int, list[Entry]] = {number: [] for number in numbers}
    if not state.cleaned:
        for entry in job.call(_held, job, list(held)):
            held[int(entry.path.parts[len(job.path.parts) + 1])].append(entry)
    return {n: list(_items(job, run, n, state.trials[n], entries)) for n, entries in held.items()}


def _held(job: JobFolder, numbers: list[int]) -> list[Entry]:
    """An attempt's files begin with its number. Of those, Download takes only the output."""
    return files.entries(
        job.trial_dir(number) / name
        for number in numbers
        for name in sorted(files.names_in(job.in_trial(number)))
        if not name[0].isdigit() or name.endswith(".output")
    )


def _items(
    job: JobFolder, run: RunFolder, number: int, trial: TrialState, entries: list[Entry]
) -> Iterator[Item]:
    if trial.status is Status.DISCARDED:
        return
    if (end := trial.result) and end.output == "file":
        path = job.attempt_file(number, end.attempt, "output")
        source = next((entry for entry in entries if entry.path == path), None)
        size = end.sizes.get("output", 0)
        yield Item("output", "output", source, job.twin(path, run.kept), size, end.output_sha256)
    depth = len(job.path.parts) + 2
    for entry in entries:
        top, *rest = entry.path.parts[depth:]
        if top == job.files_dir(number).name:
            yield Item("file", "/".join(rest), entry, job.twin(entry.path, run.kept), entry.size)
    for entry in entries:
        parts = entry.path.parts[depth:]
        if parts[0] in (place.name for place in job.checkpoint_places(number, trial.restarts)):
            yield Item(
                "checkpoint", "/".join(parts), entry, job.twin(entry.path, run.kept), entry.size
            )


def is_copied(item: Item, job: JobFolder, run: RunFolder) -> bool:
    """Tell whether the project holds a good copy."""
    if item.sha256 or item.source is None:
        return item.target.is_file() and files.checksum(item.target) == item.sha256
    return copying.is_copied(
        item.source, job, next(iter(files.entries([item.target])), None), run.kept
    )


def upload_chapters(run: RunFolder, job: JobFolder) -> None:
    """Give the job folder the user's own records. A job that finds a later chapter exits."""
    _upload(run, job, [run.segment(chapter, 0) for chapter in run.chapters()], replace=True)


def upload(run: RunFolder, job: JobFolder, state: RunState) -> None:
    """Give a job folder, which may be new or partly purged, all that the queued trials need."""
    assert state.launch
    frozen = [run.spec_file, run.objects_file, run.version_dir(state.launch.version)]
    _upload(run, job, [*frozen, run.launch_dir(state.launch.chapter)], replace=True)
    # A trial gets back its downloaded checkpoints and files, with the curves that they continue.
    kept, curves = [], []
    for number in state.queued:
        if attempts := state.trials[number].attempts:
            kept += run.kept.checkpoint_places(number, state.trials[number].restarts)
            kept.append(run.kept.files_dir(number))
            curves += [run.attempt_file(number, start.attempt, "metrics") for start, _ in attempts]
    _upload(run.kept, job, kept, replace=False)
    _upload(run, job, curves, replace=False)
    _upload(run, job, run.segments(), replace=True)


def _upload(run: Layout, job: JobFolder, places: list[Path], *, replace: bool) -> None:
    there = job.call(files.entries, [run.twin(place, job) for place in places])
    held = {job.twin(entry.path, run): entry for entry in there}
    for entry in files.entries(places):
        copy = held.get(entry.path)
        if copy is None or (replace and not copying.is_copied(entry, run, copy, job)):
            copying.copy(entry, run, job)


def set_aside(run: RunFolder, number: int, restarts: int) -> None:
    """Keep a trial's downloaded files, which those made after a restart will replace."""
    old = Layout(run.kept.files_dir(number))
    aside = Layout(run.kept.trial_dir(number) / f"files-{restarts}")
    for entry in files.entries([old.path]):
        if not os.path.lexists(target := old.twin(entry.path, aside)):
            files.make_folder(target.parent)
            try:
                # A download replaces a file, and never rewrites it.
                os.link(entry.path, target, follow_symlinks=False)
            except (OSError, NotImplementedError):
                copying.copy(entry, old, aside)
