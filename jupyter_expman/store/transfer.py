"""Which files go between a job folder and the project store, besides those of a refresh."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from .. import files, shared_disk
from ..files import Entry
from ..model.state import RunState, TrialState
from ..model.status import Status
from . import copying
from .job_folder import JobFolder
from .layout import FILES, LENT, Layout
from .run_folder import RunFolder


class Item(NamedTuple):
    """Something of a trial's that only Download brings into the project."""

    kind: Literal["output", "file", "checkpoint"]
    name: str
    source: Entry | None  # an output is listed even if it is gone
    target: Path
    size: int
    origin: Layout  # the job folder, or the trial's home in it
    sha256: str = ""  # known beforehand for an output


def items(
    job: JobFolder,
    run: RunFolder,
    state: RunState,
    numbers: Iterable[int],
    *,
    is_there: bool = False,
) -> dict[int, list[Item]]:
    """List what the job folder holds of each of these trials, asking it once.

    With `is_there`, the folder is one that a cleanup leaves.
    """
    is_gone = state.cleaned and not is_there
    held: dict[int, list[Entry]] = {number: [] for number in numbers}
    homes = {} if is_gone else {n: job.home(home) for n, home in job.homes().items() if n in held}
    if not is_gone:
        for root, own in [(job, list(held)), *((home, [n]) for n, home in homes.items())]:
            for entry in job.call(_held, root.path, own):
                held[int(entry.path.parts[len(root.path.parts) + 1])].append(entry)
    return {n: list(_items(job, homes.get(n, job), run, n, state.trials[n], held[n])) for n in held}


def _held(root: Path, numbers: list[int]) -> list[Entry]:
    """An attempt's files begin with its number. Of those, Download takes only the output."""
    folder = Layout(root)
    return files.entries(
        folder.trial_dir(number) / name
        for number in numbers
        for name in sorted(shared_disk.listing(folder.trial_dir(number)))
        if not name[0].isdigit() or name.endswith(".output")
    )


def _items(
    job: JobFolder,
    home: Layout,
    run: RunFolder,
    number: int,
    trial: TrialState,
    entries: list[Entry],
) -> Iterator[Item]:
    if trial.status is Status.DISCARDED:
        return
    if (end := trial.result) and end.output == "file":
        path = job.attempt_file(number, end.attempt, "output")
        source = next((entry for entry in entries if entry.path == path), None)
        size = end.sizes.get("output", 0)
        yield Item(
            "output", "output", source, job.twin(path, run.kept), size, job, end.output_sha256
        )
    inside = home.trial_dir(number).parts
    own = [
        (e, e.path.parts[len(inside) :]) for e in entries if e.path.parts[: len(inside)] == inside
    ]
    for entry, (top, *rest) in own:
        if top == FILES:
            yield Item(
                "file", "/".join(rest), entry, home.twin(entry.path, run.kept), entry.size, home
            )
    checkpoints = {place.name for place in home.checkpoint_places(number, trial.restarts)}
    for entry, parts in own:
        if parts[0] in checkpoints:
            yield Item(
                "checkpoint",
                "/".join(parts),
                entry,
                home.twin(entry.path, run.kept),
                entry.size,
                home,
            )


def unseen(state: RunState, number: int, found: list[Item]) -> list[str]:
    """Name what a trial's last attempt left, and the job folder does not show as it left it."""
    trial = state.trials[number]
    was_cleaned = state.attempts_cleaned[number : number + 1] == [len(trial.attempts)]
    end = trial.attempts[-1].end if trial.attempts and not was_cleaned else None
    if end is None or end.may_still_run or trial.status is Status.DISCARDED:
        return []

    def is_older(kind: str, stamp: int) -> bool:
        newest = max((i.source.mtime_ns for i in found if i.kind == kind and i.source), default=0)
        return newest < stamp

    lacks_files = sum(i.size for i in found if i.kind == "file") < end.sizes.get("files", 0)
    late = {
        "output": any(
            i.kind == "output" and (not i.source or i.source.size < i.size) for i in found
        ),
        "files": lacks_files or is_older("file", end.files_stamp),
        "checkpoint": trial.current is not None and is_older("checkpoint", end.checkpoint),
    }
    return [name for name in late if late[name]]


def is_copied(item: Item, run: RunFolder) -> bool:
    """Tell whether the project holds a good copy."""
    if item.sha256 or item.source is None:
        return item.target.is_file() and files.checksum(item.target) == item.sha256
    return copying.is_copied(
        item.source, item.origin, next(iter(files.entries([item.target])), None), run.kept
    )


def upload_chapters(run: RunFolder, job: JobFolder) -> None:
    """Give the job folder the user's own records. A job that finds a later chapter exits."""
    _upload(run, job, [run.segment(chapter, 0) for chapter in run.chapters()], replace=True)


def upload_added_objects(run: RunFolder, job: JobFolder) -> None:
    _upload(run, job, [run.added_objects_dir], replace=False)


def lend(run: RunFolder, job: JobFolder, places: list[Path]) -> None:
    """Give another run's job folder some of what was downloaded of this one."""
    _upload(run.kept, lent := Layout(job.path / LENT, job.transport), places, replace=True)
    _upload(run, lent, [run.objects_file, run.added_objects_dir], replace=True)


def upload(run: RunFolder, job: JobFolder, state: RunState) -> None:
    """Give a job folder, which may be new or partly purged, all that the queued trials need."""
    assert state.launch
    frozen = [
        run.spec_file,
        run.objects_file,
        run.added_objects_dir,
        run.version_dir(state.launch.version),
    ]
    _upload(run, job, [*frozen, run.launch_dir(state.launch.chapter)], replace=True)
    # A trial gets back its downloaded checkpoints and files, with the curves that they continue.
    kept: dict[int, list[Path]] = {}  # by home
    curves, homes = [], job.homes()
    for number in state.queued:
        if attempts := state.trials[number].attempts:
            places = run.kept.checkpoint_places(number, state.trials[number].restarts)
            kept.setdefault(homes.get(number, 0), []).extend([*places, run.kept.files_dir(number)])
            curves += [run.attempt_file(number, start.attempt, "metrics") for start, _ in attempts]
    for home, places in kept.items():
        _upload(run.kept, job.home(home), places, replace=False)
    _upload(run, job, curves, replace=False)
    _upload(run, job, run.segments(), replace=True)


def _upload(run: Layout, job: Layout, places: list[Path], *, replace: bool) -> None:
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
