"""Moves large files between a job folder and the project store, verifying each."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ..model.state import RunState, TrialState
from ..model.status import Status
from . import files
from .job_folder import JobFolder
from .layout import Layout
from .run_folder import RunFolder


class Item(NamedTuple):
    """Something of a trial's that only Download brings into the project."""

    kind: Literal["output", "file", "checkpoint"]
    name: str
    source: Path
    target: Path
    size: int
    sha256: str = ""  # known beforehand for an output


def items(job: JobFolder, run: RunFolder, number: int, trial: TrialState) -> list[Item]:
    """List what the job folder holds of a trial. An output is listed even if it is gone."""
    if trial.status is Status.DISCARDED:
        return []
    found = []
    if (end := trial.result) and end.output == "file":
        path = job.attempt_file(number, end.attempt, "output")
        size = end.sizes.get("output", 0)
        found.append(Item("output", "output", path, job.twin(path, run), size, end.output_sha256))
    for path in files.walk(job.files_dir(number)):
        name = path.relative_to(job.files_dir(number)).as_posix()
        found.append(Item("file", name, path, job.twin(path, run), path.lstat().st_size))
    for path in job.checkpoint_files(number, trial.restarts):
        name = path.relative_to(job.trial_dir(number)).as_posix()
        found.append(Item("checkpoint", name, path, job.twin(path, run), path.lstat().st_size))
    return found


def is_copied(item: Item) -> bool:
    """Tell whether the project holds a good copy."""
    if item.sha256:
        return item.target.is_file() and files.checksum(item.target) == item.sha256
    return same_file(item.source, item.target)


def same_file(source: Path, target: Path) -> bool:
    try:
        if source.is_symlink():
            return target.is_symlink() and target.readlink() == _link_text(source, target)
        a, b = source.stat(), target.stat()
        # Some file systems round the time that a copy is given, so a different one proves nothing.
        return a.st_size == b.st_size and (
            a.st_mtime_ns == b.st_mtime_ns or files.checksum(source) == files.checksum(target)
        )
    except FileNotFoundError:
        return False


def _link_text(source: Path, target: Path) -> Path:
    """A link into the folder that is being copied has to work once that folder is gone."""
    root, twin = source, target
    while root.name and root.name == twin.name:
        root, twin = root.parent, twin.parent
    text = source.readlink()
    return Path(os.path.relpath(text, source.parent)) if text.is_relative_to(root) else text


def copy(
    source: Path, target: Path, sha256: str = "", advance: Callable[[int], None] | None = None
) -> None:
    """Copy one file. The copy appears only once it has been read back and found whole."""
    if source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        link = files.temporary_in(target.parent)
        link.symlink_to(_link_text(source, target))
        link.replace(target)
        return
    with source.open("rb") as reader, files.replacing(target) as writer:
        stat = os.fstat(reader.fileno())
        digest = hashlib.sha256()
        while block := reader.read(files.BLOCK_BYTES):
            digest.update(block)
            writer.write(block)
            if advance:
                advance(len(block))
        if files.sha256_of(writer) != (sha256 or digest.hexdigest()):
            raise files.DamagedError(f"{source} is damaged: it does not match its checksum.")
    with suppress(OSError):
        os.utime(target, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def upload_chapters(run: RunFolder, job: JobFolder) -> None:
    """Give the job folder the user's own records. A job that finds a later chapter exits."""
    _upload_segments(run, job, [run.segment(chapter, 0) for chapter in run.chapters()])


def _upload_segments(run: RunFolder, job: JobFolder, segments: list[Path]) -> None:
    for path in segments:
        if (data := files.read(path)) != files.read(run.twin(path, job)):
            files.write(run.twin(path, job), data, durable=True)


def upload(run: RunFolder, job: JobFolder, state: RunState) -> None:
    """Give a job folder, which may be new or partly purged, all that the queued trials need."""
    assert state.launch
    frozen = run.spec_file, run.objects_file, run.version_dir(state.launch.version)
    for place in (*frozen, run.launch_dir(state.launch.chapter)):
        for path in files.walk(place):
            if not same_file(path, run.twin(path, job)):
                copy(path, run.twin(path, job))
    for number in state.queued:
        if state.trials[number].attempts:
            _put_back(run, job, number, state.trials[number])
    _upload_segments(run, job, run.segments())


def _put_back(run: Layout, job: Layout, number: int, trial: TrialState) -> None:
    """Return a trial's downloaded checkpoints and files, with the curves that they continue."""
    paths = [*run.checkpoint_files(number, trial.restarts), *files.walk(run.files_dir(number))]
    for attempt in trial.attempts:
        paths += files.walk(run.attempt_file(number, attempt.start.attempt, "metrics"))
    for path in paths:
        if not os.path.lexists(run.twin(path, job)):
            copy(path, run.twin(path, job))


def set_aside(run: RunFolder, number: int, restarts: int) -> None:
    """Keep a trial's downloaded files, which those made after a restart will replace."""
    for path in files.walk(run.files_dir(number)):
        target = (
            run.trial_dir(number) / f"files-{restarts}" / path.relative_to(run.files_dir(number))
        )
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(
                    path, target, follow_symlinks=False
                )  # a download replaces, and never rewrites
            except (OSError, NotImplementedError):
                copy(path, target)
