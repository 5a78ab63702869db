"""The folder where a run's driver and trials write."""

from __future__ import annotations

import json
from collections.abc import Iterable, Set
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from ..files import remove_tree
from ..log import logged
from ..model import clock
from ..model import events as ev
from ..model.errors import ExpmanError
from . import file_versions, records
from .layout import MOVED, RESTART, Layout
from .transport import Transport

_CONTACT_BYTES = 512
HEARTBEAT_EVERY_S = 10.0
STALE_HEARTBEAT_S = 120.0  # NFS can take a minute to show a change


@dataclass(frozen=True)
class Contact:
    """What a driver tells the run's jobs."""

    job: str = ""
    address: str | None = None  # None until it listens, and "" once the run is closed
    has_left: bool = False
    heir: str = ""  # the job that should drive next
    is_cut_off: bool = False  # from the scheduler, so a job that reaches only that may take over
    time: float = field(default_factory=clock.now)


class FolderMovedError(ExpmanError):
    pass


class JobFolder(Layout):
    """It may be on another machine, so what a client does with it goes through `call`."""

    @classmethod
    def of(cls, launch: ev.Launched, store: Path, transport: Transport) -> JobFolder:
        return cls(Path(launch.folder) if transport.host else store / launch.folder, transport)

    def exists(self) -> bool:
        return self.call(files.exists, self.path)

    @property
    def marker_file(self) -> Path:
        return self.path / "marker.json"

    def runtime(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "runtime.zip"

    def keys_dir(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "keys"

    def data_file(self, version: int) -> Path:
        """What the run's setup returned. A corrected function may use other classes, so it gets its own."""
        return self.path / "data" / f"{version}.pkl"

    def is_set_up(self, version: int) -> bool:
        return self.call(shared_disk.shows, self.data_file(version))

    def places_of(self, numbers: Iterable[int]) -> dict[int, tuple[str, str, str]]:
        """Return the folders that have each trial's parameters' objects, its output and its files."""
        homes, top = self.homes(), self.path.as_posix()
        return {n: (top, top, self.home(homes.get(n, 0)).path.as_posix()) for n in numbers}

    def _requests_dir(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "requests"

    def _contact_file(self, chapter: int, generation: int) -> Path:
        return self.segment(chapter, generation).with_name("contact.json")

    def mark(self, uid: str, owner: Path, **places: str) -> None:
        """Create the folder, naming its run and that run's folder in the store that owns it."""
        marker = {"uid": uid, "owner": str(owner), "identity": identity_of(owner), **places}
        self.call(files.write_json, self.marker_file, marker, True)

    def disown(self) -> None:
        """Let no run delete the folder."""
        self.call(files.write_json, self.marker_file, {**self.marker(), "identity": []}, True)

    def make_launch_folders(self, chapter: int) -> None:
        """Create the folders that jobs poll, before a host can cache their absence."""
        for path in (self.job_logs_dir(chapter), self._requests_dir(chapter), self.path / "trials"):
            self.call(files.make_folder, path)

    def check_in_place(self, chapter: int, generation: int) -> None:
        """In a driver."""
        if generation not in self.generations(chapter):
            raise FolderMovedError(str(self))

    def may_lag(self) -> bool:
        return self.call(shared_disk.may_lag, self.path)

    def marker(self) -> dict[str, Any]:
        with logged("read a job folder's marker", files.DamagedError):
            return self.call(files.read_json, self.marker_file) or {}
        return {}

    def size(self) -> int:
        return self.call(files.total_size, self.path)

    def check_marker(self, uid: str) -> None:
        """Raise unless the folder may be deleted for this run."""
        if self.call(files.names_in, self.path) and self.marker().get("uid") != uid:
            raise ExpmanError(
                f"{self} lacks this run's marker file, so it was left alone. "
                "If it holds nothing that you need, delete it by hand and try again."
            )

    def remove(self, uid: str) -> None:
        self.check_marker(uid)
        self.call(_remove_marker_last, self)

    def remove_large_files(self, uid: str) -> None:
        """Delete what only Download copies, which makes room on a full disk to copy the rest."""
        self.check_marker(uid)
        self.call(_remove_large_files, self)

    def send_request(self, chapter: int, request: ev.Request) -> None:
        path = self._requests_dir(chapter) / request.request
        self.call(files.write, path, records.encode([request]))

    def requests(self, chapter: int, known: Set[str]) -> list[ev.Event]:
        folder = self._requests_dir(chapter)
        names = sorted(set(self.call(files.names_in, folder)) - known)
        return [event for name in names for event in self._events_in(folder / name)]

    def _events_in(self, path: Path) -> list[ev.Event]:
        return records.scan(self.call(files.read, path), path).events

    def claim_generation(self, chapter: int, generation: int, job_id: str) -> bool:
        """Make a job the run's driver. Of the jobs that try at once, exactly one gets True."""
        target = self._contact_file(chapter, generation)
        staged = files.temporary_in(self.chapter_dir(chapter))
        staged.mkdir()
        try:
            _write_contact(staged / target.name, Contact(job=job_id))
            (staged / self.segment(chapter, generation).name).touch()
            return files.claim(staged, target.parent)
        finally:
            remove_tree(staged)

    def announce(self, chapter: int, generation: int, contact: Contact) -> None:
        """Written again and again, this is also the driver's heartbeat."""
        _write_contact(self._contact_file(chapter, generation), contact)

    def contact(self, chapter: int) -> tuple[int, Contact | None]:
        """Return the newest generation, and its driver's announcement if that can be read."""
        generation = max(self.generations(chapter), default=0)
        with logged("read a driver's address", files.DamagedError):
            if generation and (
                given := self.call(files.read_json, self._contact_file(chapter, generation))
            ):
                return generation, Contact(
                    **{f.name: given[f.name] for f in fields(Contact) if f.name in given}
                )
        return generation, None

    def write_exit(self, end: ev.AttemptEnded) -> None:
        """A record checks itself, so it needs no renaming into place."""
        files.write_at(self.in_trial(end.trial, f"{end.attempt}.exit"), 0, records.encode([end]))

    def has_attempt_file(self, trial: int, attempt: int, suffix: str) -> bool:
        return self.call(shared_disk.shows, self.attempt_file(trial, attempt, suffix))

    def read_exit(self, trial: int, attempt: int) -> ev.AttemptEnded | None:
        is_there = self.has_attempt_file(trial, attempt, "exit")
        found = self._events_in(self.attempt_file(trial, attempt, "exit")) if is_there else []
        return found[0] if found and isinstance(found[0], ev.AttemptEnded) else None


def identity_of(run: Path) -> list[int]:
    """Return what a run's folder keeps when it is moved on its disk, and what no copy of it has.

    Some mounts make inode numbers up, and a chmod changes the time. So either number may tell.
    """
    changed = [file.stat().st_ctime_ns for file in [Layout(run).spec_file] if file.exists()]
    return [run.stat().st_ino, *changed]


def _write_contact(path: Path, contact: Contact) -> None:
    """It keeps one length, since some mounts go on reading a replaced file at its old length."""
    text = json.dumps({"format": files.FORMAT, **asdict(contact)})
    files.write(path, text.ljust(_CONTACT_BYTES).encode())


def _remove_marker_last(folder: JobFolder) -> None:
    """Delete the marker last, so that an interrupted removal can be repeated."""
    for name in files.names_in(folder.path):
        if name != folder.marker_file.name:
            remove_tree(folder.path / name)
    remove_tree(folder.path)


def _remove_large_files(folder: JobFolder) -> None:
    remove_tree(folder.path / MOVED)
    remove_tree(folder.path / file_versions.SPARES)
    for pattern in ("files*", f"{RESTART}*", "checkpoint-*", "*.output", "*.middle"):
        for path in folder.path.glob(f"trials/*/{pattern}"):
            remove_tree(path)
