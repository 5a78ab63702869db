"""The worker's eye on an attempt's compiled code: which files it writes, and which it should not have read."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...freezing.restore import included
from ...link.messages import Start
from ...log import logged
from ...receipts.data_paths import is_data
from ...store.file_versions import stamp_of
from ...trial.stop_flags import Flags, Sight
from ..assignment import Assignment
from .compiled_writes import is_database
from .handles import Handle
from .opens import Opens
from .paths import Kind, Paths
from .wrong_reads import WrongReads

_MOST_OUTSIDE = 20
_STATE_VERSIONS = 3  # a cache may be made empty first, and is then written once
_OUTSIDE = re.compile(r"(?<![\w./}-])(?:~|\.\.)?/[\w./+@-]{1,300}")


class Eye:
    def __init__(
        self,
        work: Assignment,
        order: Start,
        paths: Paths,
        flags: Flags,
        see_written: Callable[[str], bool],
    ) -> None:
        """`see_written` tells whether the attempt holds the path for its compiled code."""
        self._work, self._order, self._paths, self._flags = work, order, paths, flags
        self._see_written = see_written
        self._opens: Opens | None = None
        self.config = work.manifest.config_path and os.path.realpath(work.manifest.config_path)
        self._reads = WrongReads(paths, work.frozen_files, self.config)
        self._own: set[str] = set()  # that it has opened to write
        self._updates: dict[str, tuple[Handle, list[int] | None]] = {}  # and as they were then
        self._versions: dict[str, set[int]] = {}
        # The attempt does not open an original to compare it. It inherits these answers.
        self.edited = included.changed(work.code.copies(work.manifest))

    @property
    def pipes(self) -> list[int]:
        return [self._opens.fd] if self._opens and self._opens.fd >= 0 else []

    @property
    def fault(self) -> str:
        return next(iter(self._reads.certain), "")

    def tend(self, pid: int) -> None:
        flags = self._flags
        if (wanted := flags.sight_wanted) > flags.sight:
            self._opens = self._opens or Opens(self._paths, pid, self._see)
            frozen, edited = self._work.frozen_files, {self.config, *self.edited}
            self._opens.watch_files(sorted(frozen, key=lambda path: path not in edited))
            if wanted == Sight.FOLDERS:
                self._opens.watch_folders([self._paths.workdir])
                self._opens.watch_folders(self._outside(), deep=False)
            flags.is_blind, flags.sight = not self.pipes, wanted
        if self._opens:
            self._opens.tend()

    def _outside(self) -> list[str]:
        """Return the folders outside the working folder that the code or the parameters name."""
        found, workdir = dict[str, None](), self._paths.workdir
        for named in _OUTSIDE.findall(self.text)[: 5 * _MOST_OUTSIDE]:
            path = Path(os.path.realpath(os.path.join(workdir, os.path.expanduser(named))))
            folder = next((str(p) for p in (path, *path.parents[:2]) if os.path.isdir(p)), "/")
            if folder != "/" and is_data(f"{folder}/file", workdir):
                found[folder] = None
        return list(found)[:_MOST_OUTSIDE]

    @cached_property
    def text(self) -> str:
        """The trial's parameters and source."""
        work, order = self._work, self._order
        values = map(str, work.spec.params(order.trial, order.drawn).values())
        return "\n".join([*values, work.manifest.source, *work.manifest.texts])

    def _see(self, opened: list[Handle]) -> None:
        with logged("tell which files the trial's compiled code opens", OSError):
            detours = self._paths.detours()
            for handle in opened:
                with suppress(FileNotFoundError):  # it has no name any more
                    self._see_one(handle, detours)

    def _see_one(self, handle: Handle, detours: Counter[str]) -> None:
        path, is_setting_up = handle.path, self._flags.is_setting_up
        if not handle.may_write:
            if path not in self._own:
                self._reads.see(handle, detours, only_frozen=is_setting_up)
        elif is_setting_up or handle.flags & os.O_APPEND:
            if path in self._work.frozen_files:
                self._paths.claims.mark(path, "joint")
        elif (found := os.stat(path)).st_size and handle.flags & os.O_RDWR:
            if path not in self._own:  # Fortran opens its input in that way too
                self._updates.setdefault(path, (handle, stamp_of(path)))
        else:
            self._wrote(path, 0 if found.st_size else found.st_mtime_ns)

    def _wrote(self, path: str, emptied_at: int) -> None:
        self._updates.pop(path, None)
        if not self._see_written(path):
            return
        self._own.add(path)
        if self._reads.has_borrowed(path):
            self._reads.resumed(path)
        (versions := self._versions.setdefault(path, set())).add(emptied_at)
        if len(versions - {0}) == _STATE_VERSIONS and not self._paths.is_named_as_results(path):
            self._paths.claims.mark(path, "private")

    def close(self) -> None:
        self._flags.sight = Sight.FOLDERS  # so that no process that is left waits for it
        if self._opens:
            self._opens.close()

    def problems(self, notes: dict[Kind, list[str]]) -> list[str]:
        """Once the attempt has ended. Return the reasons why its result may not be its own."""
        if not self._opens:
            return []
        detours = self._paths.detours()
        for path, (handle, stamp) in list(self._updates.items()):
            if path in notes.get("appended", ()) or is_database(path):
                continue
            if (now := stamp_of(path)) == stamp:
                self._reads.see(handle, detours)
            elif now:
                self._wrote(path, 0)
        return self._reads.problems(detours, [*notes.get("joined", ()), *notes.get("unmerged", ())])
