"""Finds that compiled code has read an edited configuration, or another trial's file. Nothing can redirect it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from ...freezing.restore import included
from ...model import clock
from ...store.file_versions import ONLY_A_LOOK
from ..patches import started_programs
from . import handles, program_text
from .handles import Handle
from .owners import Owners
from .paths import FIX, MOST_DETOURS, Paths

_ONLY_RECORDS = ("git", "wandb-core")  # trackers run these, to record files and not to use them


class WrongReads:
    def __init__(self, paths: Paths, frozen: Mapping[str, Path], config: str) -> None:
        """`frozen` has the copy of each file that is no Python source. `config` is the swept one."""
        self._paths, self._frozen, self._owners = paths, frozen, Owners(paths)
        self._config = config
        self.certain: list[str] = []  # each is a reason for the trial to fail
        # Python opens another trial's file too, before it turns to the trial's own. It tells each time.
        self._perhaps: dict[str, set[tuple[Handle, int]]] = {}
        self._borrowed: set[str] = set()

    def see(self, handle: Handle, detours: Mapping[str, int], *, only_frozen: bool = False) -> None:
        path, paths = handle.path, self._paths
        is_a_look = handle.flags & ONLY_A_LOOK == ONLY_A_LOOK
        if is_a_look or handles.name_of(handle.pid) in _ONLY_RECORDS:
            return
        if path == self._config and not only_frozen:
            if not handles.has_loaded(handle.pid, "libgit2"):  # with which DVC records it
                self.certain.append(started_programs.unswept(paths, path))
        elif paths.is_shared(path):
            return
        elif path in self._frozen and not paths.claims.is_written(path):
            is_edited = included.differ(path, str(self._frozen[path]))
            if is_edited and not program_text.is_python(path):  # which gives way to its copy
                self.certain.append(started_programs.edited(paths, path))
        elif paths.is_watched(path) and not only_frozen:
            self._see_whose(handle, detours.get(path, 0))

    def _see_whose(self, handle: Handle, detours: int) -> None:
        path, paths = handle.path, self._paths
        marks = self._owners.marks(path, clock.now())
        if not marks or "joint" in marks:
            return
        if paths.claims.is_mine(writer := self._owners.writer(path, marks, os.stat(path))):
            return
        is_input = path in self._frozen and "inherited" not in marks
        if os.path.isfile(paths.copy_of(path)):
            if handle.flags & os.O_CLOEXEC or included.differ(path, paths.copy_of(path)):
                self._suspect(handle, detours)
        elif not is_input and self._owners.is_checkpoint(path, marks, writer):
            self._suspect(handle, detours)
        elif writer and not is_input and not paths.is_named_as_results(path):
            self._borrowed.add(path)

    def _suspect(self, handle: Handle, detours: int) -> None:
        if not handle.flags & os.O_CLOEXEC:  # which Python always sets
            self.certain.append(self._anothers(handle.path))
        elif detours < MOST_DETOURS:
            self._perhaps.setdefault(handle.path, set()).add((handle, detours))

    def has_borrowed(self, path: str) -> bool:
        return path in self._borrowed

    def problems(self, detours: Mapping[str, int], joined: Collection[str]) -> list[str]:
        """Once the attempt has ended."""
        return self.certain + [
            self._anothers(path)
            for path, seen in self._perhaps.items()
            if len(seen) > detours.get(path, 0) and path not in joined
        ]

    def _anothers(self, path: str) -> str:
        return (
            f"It read {self._paths.shown(path)} as another trial had written it, so its result would not be its own. "
            f"Compiled code cannot be given a copy. {FIX}"
        )

    def resumed(self, path: str) -> None:
        """It has written a file that it had read as another trial's."""
        self.certain.append(self._anothers(path))
