"""The folder where a run's driver and trials write."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model import events as ev
from ..model.errors import ExpmanError
from . import files, records
from .layout import Layout

HEARTBEAT_EVERY_S = 10.0


class JobFolder(Layout):
    @property
    def marker_file(self) -> Path:
        return self.path / "marker.json"

    def runtime(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "runtime.zip"

    def keys_dir(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "keys"

    def _requests_dir(self, chapter: int) -> Path:
        return self.launch_dir(chapter) / "requests"

    def _contact_file(self, chapter: int, generation: int) -> Path:
        return self.segment(chapter, generation).with_name("contact.json")

    def mark(self, uid: str, owner: Path) -> None:
        """Create the folder, naming its run and that run's folder in the store that owns it."""
        files.write_json(self.marker_file, {"uid": uid, "owner": str(owner)}, durable=True)

    def marker(self) -> dict[str, Any]:
        with suppress(files.DamagedError):
            return files.read_json(self.marker_file) or {}
        return {}

    def size(self) -> int:
        total = 0
        for path in files.walk(self.path):
            with suppress(OSError):  # a trial may have just replaced it
                total += path.lstat().st_size
        return total

    def check_marker(self, uid: str) -> None:
        """Raise unless the folder may be deleted for this run."""
        if files.names_in(self.path) and self.marker().get("uid") != uid:
            raise ExpmanError(
                f"{self.path} lacks this run's marker, so it was left alone. "
                "If it holds nothing that you need, delete it by hand and try again."
            )

    def remove(self, uid: str) -> None:
        self.check_marker(uid)
        # The marker goes last, so that a removal that was cut short can be finished.
        for name in files.names_in(self.path):
            if name != self.marker_file.name:
                remove_tree(self.path / name)
        remove_tree(self.path)

    def remove_large_files(self, uid: str) -> None:
        """Delete what only Download copies, which makes room on a full disk to copy the rest."""
        self.check_marker(uid)
        for pattern in ("files", "checkpoint-*", "*.output"):
            for path in self.path.glob(f"trials/*/{pattern}"):
                remove_tree(path)

    def send_request(self, chapter: int, request: ev.Asked) -> None:
        files.write(self._requests_dir(chapter) / request.request, records.encode([request]))

    def requests(self, chapter: int, known: set[str]) -> list[ev.Event]:
        folder = self._requests_dir(chapter)
        paths = [folder / name for name in sorted(set(files.names_in(folder)) - known)]
        return [event for path in paths for event in records.scan(files.read(path), path).events]

    def announce(self, chapter: int, generation: int, address: str) -> None:
        """Say where the driver listens. Written again and again, this is also its heartbeat."""
        fields = {"address": address, "time": time.time()}
        files.write_json(self._contact_file(chapter, generation), fields)

    def contact(self, chapter: int) -> dict[str, Any] | None:
        """Return the newest announcement."""
        for generation in reversed(self.generations(chapter)):
            with suppress(files.DamagedError):
                if fields := files.read_json(self._contact_file(chapter, generation)):
                    return fields
        return None

    def write_exit(self, end: ev.AttemptEnded) -> None:
        files.write(self.attempt_file(end.trial, end.attempt, "exit"), records.encode([end]))

    def read_exit(self, trial: int, attempt: int) -> ev.AttemptEnded | None:
        path = self.attempt_file(trial, attempt, "exit")
        files.names_in(path.parent)  # makes an NFS client forget that the file was missing
        found = records.scan(files.read(path), path).events
        return found[0] if found and isinstance(found[0], ev.AttemptEnded) else None


def remove_tree(path: Path) -> None:
    """Delete a file or a folder, read-only parts too, while someone else may be doing the same."""
    for tries_left in range(3, -1, -1):
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
            return
        except OSError:
            if not tries_left:
                raise
            for folder, _, _ in os.walk(path):
                with suppress(OSError):
                    Path(folder).chmod(0o700)
            time.sleep(0.1)
