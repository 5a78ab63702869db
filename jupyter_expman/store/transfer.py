"""Which files go between a job folder and the project store, besides those of a refresh."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from .. import files, shared_disk
from ..files import Entry
from ..model import lineage
from ..model.spec import Drawn, parent_of
from ..model.state import RunState, TrialState
from ..model.status import Status
from . import claim_upkeep, copying, inheritance
from .frozen_code import Code
from .job_folder import JobFolder
from .layout import FILES, LENT, Layout, is_downloaded, is_own
from .run_folder import RunFolder


class Item(NamedTuple):
    """Something of a trial's that only Download brings into the project."""

    kind: Literal["output", "file", "checkpoint", "log"]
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
    return {n: list(_items(job, homes.get(n, job), run, state, n, held[n])) for n in held}


def _held(root: Path, numbers: list[int]) -> list[Entry]:
    folder = Layout(root)
    return files.entries(
        folder.trial_dir(number) / name
        for number in numbers
        for name in sorted(shared_disk.listing(folder.trial_dir(number)))
        if is_downloaded(name)
    )


def _items(
    job: JobFolder,
    home: Layout,
    run: RunFolder,
    state: RunState,
    number: int,
    entries: list[Entry],
) -> Iterator[Item]:
    if (trial := state.trials[number]).status is Status.DISCARDED:
        return
    # What is left of a thinned result is about to be deleted, and may be only a part.
    gone_until = state.thinned[number].attempt if number in state.thinned else 0
    lives = [
        life
        for life in (trial, trial.finished, trial.given_up)
        if life and not (life.current and life.current.start.attempt <= gone_until)
    ]
    by_path = {entry.path: entry for entry in entries}
    if (
        (end := (trial.finished or trial).result)
        and end.output == "file"
        and end.attempt > gone_until
    ):
        path = job.attempt_file(number, end.attempt, "output")
        target, size = job.twin(path, run.kept), end.sizes.get("output", 0)
        yield Item("output", "output", by_path.get(path), target, size, job, end.output_sha256)
    inside = len(home.trial_dir(number).parts)
    own = [
        (e, e.path.parts[inside:]) for e in entries if e.path.is_relative_to(home.trial_dir(number))
    ]
    tops = {home.files_dir(number, life.folder).parent.parts[inside:] for life in lives}
    for entry, parts in own:
        if name := _file_name(parts, tops):
            yield Item("file", name, entry, home.twin(entry.path, run.kept), entry.size, home)
    checkpoints = {p.name for life in lives for p in home.checkpoint_places(number, life.restarts)}
    for entry, parts in own:
        if parts[0] in checkpoints:
            target = home.twin(entry.path, run.kept)
            yield Item("checkpoint", "/".join(parts), entry, target, entry.size, home)
    for end in (end for _, end in trial.attempts if end):
        if source := by_path.get(job.attempt_file(number, end.attempt, "middle")):
            yield Item("log", "log", source, job.twin(source.path, run.kept), source.size, job)


def _file_name(parts: tuple[str, ...], tops: set[tuple[str, ...]]) -> str:
    """Name what is in or beside `trial.dir`, from its place in the trial's folder."""
    for top in tops:
        if parts[: len(top)] == top and (rest := parts[len(top) :]) and is_own(rest[0]):
            return "/".join(rest[1:] if rest[0] == FILES else rest)
    return ""


def kept_places(run: RunFolder, number: int, trial: TrialState) -> list[Path]:
    """Return where the project has the trial's own files."""
    return run.kept.own_places(number, trial.folder, trial.restarts)


def unseen(state: RunState, number: int, found: list[Item]) -> list[str]:
    """Name what a trial's last attempt left, and the job folder does not show as it left it."""
    trial = state.trials[number]
    end = trial.current.end if trial.current and not state.was_cleaned(number) else None
    if end is None or end.may_still_run or trial.status is Status.DISCARDED:
        return []
    if state.was_thinned(number):
        end = replace(
            end, sizes={"middle": end.sizes.get("middle", 0)}, checkpoint=0, files_stamp=0
        )

    def is_older(kind: str, stamp: int) -> bool:
        newest = max((i.source.mtime_ns for i in found if i.kind == kind and i.source), default=0)
        return newest < stamp

    def lacks(kind: str, size: int) -> bool:
        return sum(i.size for i in found if i.kind == kind) < size

    late = {
        "output": any(
            i.kind == "output" and (not i.source or i.source.size < i.size) for i in found
        ),
        "files": lacks("file", end.sizes.get("files", 0)) or is_older("file", end.files_stamp),
        "checkpoint": is_older("checkpoint", end.checkpoint),
        "log": lacks("log", end.sizes.get("middle", 0)),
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
    codes = [run.version_dir(version) for version in files.numbers_in(run.code_dir)]
    manifests = [path for code in map(Code, codes) for path in code.manifest_files]
    _upload(run, lent, [run.objects_file, run.added_objects_dir, *manifests], replace=True)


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
            places += kept_places(run, number, state.trials[number])
            kept.setdefault(homes.get(number, 0), []).extend(places)
            curves += [run.attempt_file(number, start.attempt, "metrics") for start, _ in attempts]
    for home, places in kept.items():
        _upload(run.kept, job.home(home), places, replace=False)
    _upload(run, job, curves, replace=False)
    upload_parents(run, job, state, [state.trials[number].drawn for number in state.queued])
    _upload(run, job, run.segments(), replace=True)
    if state.launch.chapter > 1:
        job.call(claim_upkeep.make_spares, job.path, run.submitted.uid)


def upload_parents(
    run: RunFolder, job: JobFolder, state: RunState, children: Iterable[Drawn | None]
) -> None:
    """Give a job folder the downloaded checkpoints that these trials continue, with their curves."""
    parents = {parent[:2]: parent for parent in map(parent_of, children) if parent}.values()
    homes = job.homes() if parents else {}
    for parent in parents:
        places = inheritance.places_of(run.kept, parent)
        _upload(run.kept, job.home(homes.get(parent.trial, 0)), places, replace=False)
    curves = {
        run.attempt_file(one.trial, start.attempt, "metrics")
        for parent in parents
        for one in (parent, *lineage.ancestors(state, parent.trial))
        for start, _ in state.trials[one.trial].attempts
    }
    if curves:
        _upload(run, job, sorted(curves), replace=False)


def _upload(run: Layout, job: Layout, places: list[Path], *, replace: bool) -> None:
    there = job.call(files.entries, [run.twin(place, job) for place in places])
    held = {job.twin(entry.path, run): entry for entry in there}
    for entry in files.entries(places):
        copy = held.get(entry.path)
        if copy is None or (replace and not copying.is_copied(entry, run, copy, job)):
            copying.copy(entry, run, job)
