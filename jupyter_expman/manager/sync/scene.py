"""What a refresh can see of a launch, for `control.dead_runs` to judge it by."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ... import files
from ...clusters import schedulers
from ...clusters.places import scheduler_of
from ...clusters.schedulers.base import Job, look_up
from ...control import run_endings
from ...log import logged
from ...model import events as ev
from ...store import logs
from ...store.job_folder import JobFolder
from ...store.layout import Layout

_NEARLY_FULL_BYTES = 1 << 20


@dataclass
class LaunchScene:
    run: Layout  # which has current copies of the jobs' logs
    folder: JobFolder
    launch: ev.Launched

    @property
    def place(self) -> str:
        return str(self.folder)

    def sight(self, jobs: list[Job]) -> str:
        """Return a text that stays the same only while no job of the launch can have written anything."""
        why_never = schedulers.of(self.launch).why_never
        live = sorted((j.id, j.state.name, why_never(j.why_pending)) for j in jobs if j.live)
        # Of jobs that are out of the scheduler's sight, only this shows.
        contact = None if live else self.folder.contact(self.launch.chapter)
        return hashlib.sha256(repr([self.launch.chapter, live, contact]).encode()).hexdigest()[:16]

    def may_lag(self) -> bool:
        return self.folder.may_lag()

    def is_elsewhere(self) -> bool:
        return scheduler_of(self.launch).site() != self.launch.site

    def exit_record(self, trial: int, attempt: int) -> ev.AttemptEnded | None:
        return self.folder.read_exit(trial, attempt)

    def requests(self, known: set[str]) -> list[ev.Event]:
        return self.folder.requests(self.launch.chapter, known)

    def fates(self, listed: list[Job], names: dict[str, str]) -> list[Job]:
        return look_up(scheduler_of(self.launch), listed, names)

    def log(self, role: ev.Role, job_id: str, lines: int | None = None) -> str | None:
        path = self.run.job_log(self.launch.chapter, role, job_id)
        return logs.last_lines(path, *filter(None, [lines])) if path.exists() else None

    def folder_fault(self) -> ev.RunEnded | None:
        folder = self.folder
        if not folder.exists():
            return run_endings.folder_gone(self.place)
        owner = folder.marker().get("owner")
        if owner and not folder.transport.host and not Path(owner).exists():
            return run_endings.folder_moved()
        with logged(f"find the free space at {folder}", OSError):
            if folder.call(files.free_bytes, folder.path) < _NEARLY_FULL_BYTES:
                return run_endings.disk_full(self.place)
        return None
