"""One run in the project store."""

from __future__ import annotations

import hashlib
import operator
import os
import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from .. import files
from ..files import remove_tree
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError, NotFoundError
from ..model.manifest import Manifest
from ..model.spec import RunSpec
from ..model.state import RunState
from . import changes as stored_changes
from . import records
from .changes import Changes
from .folding import Fold, Segment, segments_now
from .frozen_code import Code
from .job_folder import JobFolder, identity_of
from .layout import TOMBSTONE, Layout, attempt_name
from .origin import Origin
from .transport import Transport


@dataclass
class Refreshed:
    """What the last refresh found. The next one can work all of it out again."""

    time: float | None = None
    error: str | None = None
    note: str = ""  # why a live run is not moving
    # How a run ended whose driver could not say so. It holds only while the journal is as long
    # as `journal_bytes`, so a driver that was wrongly given up corrects it by writing on.
    verdict: list[dict[str, Any]] = field(default_factory=list)
    journal_bytes: int = 0
    offsets: dict[str, int] = field(default_factory=dict)  # of the files still followed
    open_attempts: list[list[int]] = field(default_factory=list)
    # By host: what it has seen unchanged, and since when by its own clock.
    unchanged: dict[str, tuple[str, float]] = field(default_factory=dict)

    def having_seen(self, sight: str) -> Refreshed:
        host = socket.gethostname()
        before, since = self.unchanged.get(host, (None, 0))
        kept = sight, since if before == sight else time.time()
        return replace(self, unchanged={**self.unchanged, host: kept})

    def unchanged_for_s(self) -> float:
        return time.time() - self.unchanged.get(socket.gethostname(), ("", time.time()))[1]


@dataclass(frozen=True)
class Snapshot:
    """A run as of its last refresh."""

    state: RunState  # with the verdict
    recorded: RunState  # without it
    verdict: list[ev.Event]
    refreshed: Refreshed
    chapter: int
    journal_bytes: int
    damaged: bool
    stamp: str  # as `RunFolder.stamp` gave it
    changes: Changes
    _make_spec: Callable[[], RunSpec]  # which takes a look at every trial

    @cached_property
    def spec(self) -> RunSpec:
        """With what was added, ranked or noted since the submission."""
        return self._make_spec()

    def behind(self) -> dict[int, int]:
        """Return, by trial, how many bytes of its ended attempts' metrics and logs are not copied."""
        missing: Counter[int] = Counter()
        for trial, attempt in self.refreshed.open_attempts:
            for suffix in ("metrics", "log"):
                copied = self.refreshed.offsets.get(attempt_name(trial, attempt, suffix), 0)
                missing[trial] += max(0, self.state.trials[trial].size_of(attempt, suffix) - copied)
        return +missing


class RunFolder(Layout):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.experiment, self.number = path.parent.name, int(path.name)
        self.id = f"{self.experiment}/{self.number}"
        self.store = path.parent.parent
        self._tombstone, self.refreshed_file = path / TOMBSTONE, path / "refreshed.json"
        self._lock = threading.Lock()
        self._fold = Fold()
        self._changes = Changes()
        self._last_spec: tuple[RunState, Changes, RunSpec] | None = None

    @cached_property
    def submitted(self) -> RunSpec:
        return self.read_spec()

    def _spec_of(self, state: RunState, changes: Changes) -> RunSpec:
        made = self._last_spec
        if made is None or made[0] is not state or made[1] is not changes:
            made = self._last_spec = state, changes, changes.spec_now(self.submitted, state)
        return made[2]

    def changes(self) -> Changes:
        self._changes = stored_changes.read(self.path, self._changes)
        return self._changes

    def write_run_note(self, text: str) -> None:
        self._check_exists()
        stored_changes.write_note(self.path, text)

    @cached_property
    def kept(self) -> Layout:
        """Where Download puts outputs, files and checkpoints."""
        if not self.submitted.output_path:
            return self
        # With the uid in its name, it can be no other run's, whatever a project's files say.
        name = f"{self.number}-{re.sub(r'[^0-9a-f]', '', self.submitted.uid)}"
        return JobFolder(self.store.parent / self.submitted.output_path / name)

    @cached_property
    def origin(self) -> Origin | None:
        return Origin.of(self.path)

    @property
    def is_attached(self) -> bool:
        return bool(self.origin and self.origin.ssh)

    def belongs_elsewhere(self) -> ExpmanError:
        return ExpmanError(
            f"{self.id} is attached from {self.origin}. "
            "From here you can view, download, stop and cancel it. Run this command in the original project."
        )

    def shown(self, path: Path) -> str:
        """Shorten a path that lies in the project."""
        root = self.store.parent
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    @property
    def exists(self) -> bool:
        return os.path.isdir(self.path) and not os.path.lexists(self._tombstone)

    def snapshot(self, refreshed: Refreshed | None = None) -> Snapshot:
        """A refresh passes in what it found, since a slower one may already have written over it."""
        self._check_exists()
        refreshed = refreshed or self._read_refreshed()
        with self._lock:
            chapter = max(chapters := self.chapters(), default=0)
            recorded = self._fold.up_to(seen := segments_now(self, chapters), self.submitted.size)
            damaged = self._fold.is_damaged
        length = sum(size for _, size, _ in seen)
        holds = refreshed.journal_bytes == length
        verdict = records.decode(refreshed.verdict, self.refreshed_file) if holds else []
        state = recorded.after(verdict) if verdict else recorded
        stamp = self._stamp(seen, refreshed, changes := self.changes())
        spec = partial(self._spec_of, state, changes)
        return Snapshot(
            state, recorded, verdict, refreshed, chapter, length, damaged, stamp, changes, spec
        )

    def recorded(self) -> RunState:
        """Return what the journal says, in half the time of a snapshot."""
        self._check_exists()
        with self._lock:
            return self._fold.up_to(segments_now(self, self.chapters()), self.submitted.size)

    def stamp(self) -> str:
        """Return a text that changes whenever a snapshot's state may, without reading the journal."""
        self._check_exists()
        return self._stamp(
            segments_now(self, self.chapters()), self._read_refreshed(), self.changes()
        )

    def _stamp(self, seen: list[Segment], refreshed: Refreshed, changes: Changes) -> str:
        verdict = (refreshed.journal_bytes, refreshed.verdict) if refreshed.verdict else None
        facts = repr(
            [self.submitted.uid, [segment[1:] for segment in seen], verdict, *changes.stamp]
        )
        return hashlib.sha256(facts.encode()).hexdigest()[:32]

    def _check_exists(self) -> None:
        if not self.exists:
            raise NotFoundError(
                f"{self.id} was deleted. `expman list` shows the runs that are left."
            )

    def _read_refreshed(self) -> Refreshed:
        with logged(f"read the last refresh of {self.id}", files.DamagedError):
            given = files.read_json(self.refreshed_file) or {}
            # What a later release adds here, it can work out again.
            return Refreshed(
                **{f.name: given[f.name] for f in fields(Refreshed) if f.name in given}
            )
        return Refreshed()

    def write_refreshed(self, refreshed: Refreshed) -> None:
        files.write_json(self.refreshed_file, asdict(refreshed))

    def add_chapter(self, chapter: int, events: list[ev.Event]) -> bool:
        """Record a user's act on a run that has no driver. False if someone else acted first."""
        staged = Layout(files.temporary_in(self.path))
        try:
            staged.write_chapter(chapter, events)
            return files.claim(staged.chapter_dir(chapter), self.chapter_dir(chapter))
        finally:
            remove_tree(staged.path)

    def add_version(self, manifest: Manifest, function: bytes) -> int:
        staged = files.temporary_in(self.path)
        try:
            Code(staged).write(manifest, function)
            version = max(files.numbers_in(self.code_dir), default=0) + 1
            while not files.claim(staged, self.version_dir(version)):
                version += 1
            return version
        finally:
            remove_tree(staged)

    def manifest(self, version: int) -> Manifest:
        return Code(self.version_dir(version)).manifest()

    def extend_chapter(self, chapter: int, *events: ev.Event) -> None:
        """Append to a chapter that this process added."""
        path = self.segment(chapter, 0)
        files.write_at(path, files.size_of(path), records.encode(events))

    def job_folder(self, launch: ev.Launched, transport: Transport) -> JobFolder:
        if self.is_attached:
            raise self.belongs_elsewhere()
        folder = JobFolder.of(launch, self.store, transport)
        # A project can come from anyone, and must not reach another run's folder or jobs.
        uid = self.submitted.uid
        if not folder.path.name.startswith(f"{uid}-") or launch.name.split("-")[1:-1] != [uid]:
            raise files.DamagedError(
                f"{self.id} names jobs or a job folder that are not its own: {folder}."
            )
        return folder

    def contains(self, folder: JobFolder) -> bool:
        """Tell whether a job folder is inside the project store, and so is copied along with it."""
        return not folder.transport.host and folder.path.is_relative_to(self.store)

    def original(self, folder: JobFolder) -> Path | None:
        """If this run is a copy, return the one that the job folder was made for."""
        owner = folder.marker().get("owner")
        try:
            if owner and not self.path.samefile(owner):
                return (
                    Path(owner)
                    if Layout(Path(owner)).read_spec().uid == self.submitted.uid
                    else None
                )
        except PermissionError:
            return Path(str(owner))
        except (OSError, files.DamagedError):
            pass  # The project was moved, and its runs moved with it.
        return None

    def owns(self, folder: JobFolder) -> bool:
        """Tell whether a folder was made for this very run, and not for one that it may be a copy of.

        An original that cannot be found may only be on another machine.
        """
        if self.contains(folder) or not (marker := folder.marker()):
            return True
        if "identity" in marker:
            return any(map(operator.eq, marker["identity"], identity_of(self.path)))
        with suppress(OSError):
            return self.path.samefile(marker.get("owner", ""))
        return False

    @property
    def stop_file(self) -> Path:
        """Asks a tracked training to stop."""
        return self.path / "stop"

    def mark_downloaded(self, trial: int, attempt: int) -> None:
        files.write(self.path / "downloaded" / f"{trial}.{attempt}", b"")

    def forget_downloads(self, trials: Container[int]) -> None:
        for trial, attempt in (pair for pair in self.downloaded() if pair[0] in trials):
            (self.path / "downloaded" / f"{trial}.{attempt}").unlink(missing_ok=True)

    def downloaded(self) -> set[tuple[int, int]]:
        pairs = (name.partition(".") for name in files.names_in(self.path / "downloaded"))
        return {(int(t), int(a)) for t, _, a in pairs if t.isdecimal() and a.isdecimal()}

    @property
    def notes_dir(self) -> Path:
        return self.path / "notes"

    def notes(self) -> dict[int, str]:
        folder = self.notes_dir
        return {
            n: files.read(folder / str(n)).decode(errors="replace")
            for n in files.numbers_in(folder)
        }

    def write_note(self, trial: int, text: str) -> None:
        if text:
            files.write(self.notes_dir / str(trial), text.encode(errors="replace"), durable=True)
        else:
            (self.notes_dir / str(trial)).unlink(missing_ok=True)

    def delete(self) -> None:
        """Empty the folder. A tombstone stays, so that the id is never used again."""
        with logged(f"remove the downloads of {self.id}", files.DamagedError):
            if isinstance(self.kept, JobFolder) and self.owns(self.kept):
                self.kept.remove(self.submitted.uid)
        self._tombstone.touch()
        for child in self.path.iterdir():
            if child.name != TOMBSTONE:
                remove_tree(child)
