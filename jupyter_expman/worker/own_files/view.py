"""Decides which file a process of a trial gets when it reads, writes or removes a path.

The first trial to write a path holds it, and writes it in place. A trial that comes after the holder has
ended does so too, once the holder's version is safe. Only a trial that comes meanwhile is given a copy.
So trials that take turns find their files where they put them, even from compiled code.
"""

from __future__ import annotations

import errno
import functools
import os
import stat
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ... import files, shared_disk
from ...freezing.restore import included
from ...model import clock
from ...store.claims import Claim
from . import additions
from .logs import Logs
from .names import CLAIMS_OF_A_KIND, MOST_REMEMBERED, Names
from .paths import INSIDE, MOST_DETOURS, OUTSIDE, Kind, Paths, install, is_cache

_TEXTS_OF_A_KIND = 20
_TEXT_BYTES = 8 * additions.MAX_BYTES
_COMPARED_VERSIONS = 4
_LISTS = ("", ".json", ".jsonl", ".csv", ".tsv", ".txt", ".log", ".md")


class ResumedAnothersError(BaseException):  # not an Exception, which the user's code might swallow
    pass


class View(Names):
    def __init__(self, paths: Paths, *, is_in_child: bool) -> None:
        super().__init__(paths)
        self._claims, self.tells_frozen_reads = paths.claims, is_in_child
        self._detours: Counter[str] = Counter()
        self.copied_names: set[str] = set()  # the last parts of paths that may have a copy
        self._logs = Logs(paths)
        self._places: dict[str, str] = {}  # where this process has written each path
        self._noted: set[tuple[Kind, str]] = set()
        self._written: Counter[tuple[str, str]] = Counter()
        self._crowded: set[tuple[str, str]] = set()
        self._removed: set[str] = set()  # for this trial only
        self.cleared: set[str] = set()  # folders that it has removed, and that others still use
        self._missed: set[str] = set()  # it looked for them, in vain
        self._borrowed: set[str] = set()  # it read them as another trial had written them
        self._texts: dict[str, bytes] = {}  # as it read them
        self._read: Counter[tuple[str, str]] = Counter()
        self._room = _TEXT_BYTES
        self._versions: dict[str, list[bytes]] = {}
        self._private: set[str] = set()
        self.links: dict[str, str] = {}  # the text of each that this process has a copy for

    def find_copies(self) -> None:
        """Learn of those that an earlier attempt, or another process, has made."""
        for top in (INSIDE, OUTSIDE):
            self.copied_names.update(p.name for p in files.walk(Path(self.paths.own_dir, top)))

    def copies(self) -> list[str]:
        """Return the paths that the trial has its own copy of."""
        tops = {INSIDE: self.paths.workdir, OUTSIDE: ""}
        return [
            start + str(copy)[len(f"{self.paths.own_dir}/{top}") :]
            for top, start in tops.items()
            for copy in files.walk(Path(self.paths.own_dir, top))
        ]

    def is_past_claims(self, path: str) -> bool:
        """Tell whether it is one of very many files, none of which another trial was writing."""
        kind = _kind_of(path)
        is_one_of_many = self._written[kind] > CLAIMS_OF_A_KIND and kind not in self._crowded
        return is_one_of_many and not self.paths.is_named_as_checkpoint(path)

    def note(self, kind: Kind, text: str) -> None:
        if (kind, text) not in self._noted and len(self._noted) < MOST_REMEMBERED:
            self._noted.add((kind, text))
            self.paths.note(kind, text)

    def note_detour(self, file: object) -> None:
        """Python has opened another trial's version, and closed it unread."""
        if isinstance(file, str | bytes) and (path := self.path(os.path.realpath(file))):
            self._detours[path] += 1
            if self._detours[path] <= MOST_DETOURS:
                self.paths.note("detour", path)

    def to_read(self, path: str, *, opens: bool = False) -> str:
        """Return the path or the trial's copy of it. Raise if it is not there for this trial."""
        if self._places.get(path) == path:
            return path
        if path in self._removed:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        copy, found = self.paths.copy_of(path), None
        with suppress(FileNotFoundError):
            found = os.stat(path)
        if found and not stat.S_ISREG(found.st_mode):
            return path
        marks = self.owners.marks(path, found.st_ctime) if found else set()
        may_have_copy = marks or not found or os.path.basename(path) in self.copied_names
        if may_have_copy and os.path.isfile(copy):
            return copy
        if not found and len(self._missed) < MOST_REMEMBERED:
            self._missed.add(path)
        if (
            opens
            and self.tells_frozen_reads
            and not path.endswith(".py")
            and included.is_frozen(path)
        ):
            self.note("frozen", path)
        if not (found and marks):
            return self._behind(path) if found and opens else path
        if "joint" in marks or self.paths.is_shared(path):
            included.thaw(path)
        if self.paths.is_shared(path):
            return path
        if self._claims.is_mine(writer := self.owners.writer(path, marks, found)):
            included.thaw(path)
            is_held = "held" in marks and self._claims.holder(path)
            return path if is_held or not opens else self._claim(path, found_own=True)
        self._thaw_if_inherited(path, marks, writer)
        if included.is_frozen(path):
            return path
        if self.owners.is_checkpoint(path, marks, writer):
            why = "It is another trial's file. To let trials share it, name it in `shared`"
            raise FileNotFoundError(errno.ENOENT, f"{os.strerror(errno.ENOENT)}. {why}", path)
        if writer and opens and "joint" not in marks:
            self._borrowed.add(path)
        return path

    def _behind(self, path: str) -> str:
        """A link that no trial has made may lead to a file that trials write."""
        if os.path.islink(path) and (target := self.path(os.path.realpath(path))):
            return place if (place := self.to_read(target, opens=True)) != target else path
        return path

    def link_record(self, path: str) -> str | None:
        """It has the time of the copy that it was made with, so a later file at that path is no link."""
        with suppress(FileNotFoundError, NotADirectoryError):
            record = self.paths.link_of(path)
            if os.lstat(record).st_mtime_ns == os.lstat(self.to_read(path)).st_mtime_ns:
                return record
        return None

    def _thaw_if_inherited(self, path: str, marks: set[str], writer: Claim | None) -> None:
        """What an earlier run of the program has left looked like its configuration when this run was submitted."""
        if not included.is_guessed(path):
            return
        if self.owners.is_of_another_run(writer) and self.owners.is_alike(writer):
            self._claims.mark(path, "inherited")
            included.thaw(path)
        elif "inherited" in marks and (writer or "private" in marks):
            included.thaw(path)

    def hidden_in(self, folder: str, names: list[str]) -> set[str]:
        """Just after `has_claims_in`: return those of a folder's names that are not there for this trial."""
        hidden = set()
        with self.owners.claimed_among(folder, names) as claimed:
            for name in claimed:
                try:
                    self.to_read(f"{folder}/{name}")
                except FileNotFoundError:
                    hidden.add(name)
        return hidden

    def wants_text(self, path: str, size: int) -> bool:
        """Tell whether to remember what is read, as the trial may add to it and write it back."""
        kind = _kind_of(path)
        if size > min(additions.MAX_BYTES, self._room) or (
            path not in self._texts and self._read[kind] >= _TEXTS_OF_A_KIND
        ):
            return False
        self._read[kind] += path not in self._texts
        return not self.paths.is_named_as_checkpoint(path)

    def has_read(self, path: str, data: bytes) -> None:
        if additions.is_text(data):
            self._room -= len(data) - len(self._texts.get(path, b""))
            self._texts[path] = data

    def to_update(self, path: str) -> str:
        """For an append, or a change in place. Trials do that together, unless one has its copy."""
        if os.path.isfile(copy := self.paths.copy_of(path)):
            return copy
        if path in self._removed or self._is_in_cleared(path):  # and still there for another trial
            self._removed.discard(path)
            self.note("copied", path)
            return self.new_copy(path)
        if path not in self._places and self._written[kind := _kind_of(path)] < CLAIMS_OF_A_KIND:
            self._written[kind] += ("appended", path) not in self._noted
            self.note("appended", path)
            if not (os.access(path, os.F_OK) or self.paths.is_shared(path)):
                self._logs.begin(path)
            if included.is_frozen(path):
                self._claims.mark(path, "joint")
        included.thaw(path)
        return path

    def _is_in_cleared(self, path: str) -> bool:
        """A trial that has cleared a folder counts on being alone in it."""
        if os.path.dirname(path) not in self.cleared or self.paths.is_shared(path):
            return False
        return not self._claims.is_mine(self._claims.holder(path))

    def to_write(self, path: str, *, is_model: bool = False) -> str:
        """Return where the trial is to write the whole file."""
        if path in self._places:
            self._see_rewrite(path)
        elif not os.access(f"{os.path.dirname(path)}/", os.F_OK) or (
            os.access(path, os.F_OK) and not (os.path.isfile(path) and os.access(path, os.W_OK))
        ):
            return path  # a pipe, or an error that the caller is about to meet
        elif self.paths.is_shared(path):
            return self.to_update(path)
        else:
            if path in self._borrowed and not self.paths.is_named_as_results(path):
                self._start_again(path)
            if len(self._places) > 10 * MOST_REMEMBERED:
                self._places.clear()
            self._places[path] = self._first_place(path)
        if is_model and not is_cache(self.paths.shown(path)):
            self._make_private(path)
        self._removed.discard(path)
        included.thaw(path)
        return self._places[path]

    def _first_place(self, path: str) -> str:
        self._written[kind := _kind_of(path)] += 1
        if self._written[kind] > CLAIMS_OF_A_KIND and not self.paths.is_named_as_checkpoint(path):
            self.note("many", kind[0])
            return self.new_copy(path) if kind in self._crowded else path
        may_be_list = path in self._missed and kind[1] in _LISTS
        may_be_list = may_be_list and not self.paths.is_named_as_checkpoint(path)
        if may_be_list and self._has_appeared(path):
            self._claims.mark(path, "wanted")
            place = self.new_copy(path)
        else:
            place = self._claim(path)
        if place != path:
            self._crowded.add(kind)
            self.note("offered" if may_be_list else "copied", path)
        return place

    def _has_appeared(self, path: str) -> bool:
        """Tell whether another trial has begun the file since this one found none."""
        claims = self._claims
        if not self._holds(path):  # so that none begins it while this one looks
            return True
        marks = self.owners.marks(path, clock.now()) - {"held"}
        if marks and shared_disk.shows(Path(path)):
            writer = self.owners.writer(path, marks, os.stat(path))
            if not claims.is_mine(writer) if writer else "joint" in marks:
                claims.release(path)
                return True
        return False

    def _holds(self, path: str) -> bool:
        """Or else ask the holder to keep its version."""
        claims = self._claims
        if claims.is_mine(holder := claims.hold(path)):
            return True
        for run in {holder.run, claims.me.run}:
            claims.mark(path, "wanted", run)
        return claims.is_mine(claims.hold(path))  # it may have ended meanwhile

    def _claim(self, path: str, *, found_own: bool = False) -> str:
        claims = self._claims
        if not self._holds(path):
            return self.new_copy(path)
        self.note("held", path)
        if (left := claims.left(path)) and not claims.is_mine(left):
            if not self.owners.is_of_another_run(left):
                claims.mark(path, "wanted")
            if left.owner and not left.is_kept:
                self.paths.keep_for(left, path, path)
        if not found_own:
            if os.access(copy := self.paths.copy_of(path), os.F_OK):
                Path(copy).unlink(missing_ok=True)
        return path

    def new_copy(self, path: str) -> str:
        files.make_folder(Path(copy := self.paths.copy_of(path)).parent)
        self.copied_names.add(os.path.basename(path))
        self._read_shapes.clear()
        return copy

    def _make_private(self, path: str) -> None:
        if path not in self._private and not self.paths.is_named_as_results(path):
            self._private.add(path)
            self._claims.mark(path, "private")

    def _see_rewrite(self, path: str) -> None:
        """A cache is written once, and a list of results only grows. Any other file is the trial's state."""
        versions = self._versions.setdefault(path, [])
        if path in self._private or len(versions) >= _COMPARED_VERSIONS:
            return
        data = files.read(self._places[path], 0, 1 << 20)
        if not additions.is_text(data) or (
            versions and data != versions[-1] and not additions.adds(versions[-1], data)
        ):
            self._make_private(path)
        versions[:] = [*[b""] * len(versions), data]

    def see_last_versions(self) -> None:
        for path in list(self._versions):
            self._see_rewrite(path)

    def _start_again(self, path: str) -> NoReturn:
        self._claims.mark(path, "private")
        self.paths.note("resumed", path)
        raise ResumedAnothersError(f"{self.paths.shown(path)} was another trial's.")

    def draft_of(self, path: str) -> str | None:
        """Return where to write a text that the trial may be adding to. `hand_in` then takes it."""
        if self.paths.is_shared(path) and path not in self._texts:
            return None
        if path in self._texts or path in self._missed:
            marks = self.owners.marks(path, clock.now())
            holder = self._claims.holder(path) if "held" in marks else None
            is_own = path in self._places or self._claims.is_mine(holder)
            is_joint = "joint" in marks or (path in self._texts and not is_own)
            if is_joint and "private" not in marks and os.access(path, os.W_OK):
                self._places.pop(path, None)
                return self.new_copy(path)
        return None

    def is_draft(self, path: str) -> bool:
        return path in self._texts and ("joined", path) in self._noted

    def hand_in(self, path: str) -> None:
        """Make the trial's change in the file as it is now, so that no one else's entry is lost."""
        draft, old = Path(self.paths.copy_of(path)), self._texts.get(path)
        if not (new := files.read(draft)) or (new == old and ("joined", path) in self._noted):
            return  # NumPy empties a file before it opens it again
        adds = old is not None and additions.adds(old, new)
        if (
            path in self._borrowed
            and new != old
            and not adds
            and not self.paths.is_named_as_results(path)
        ):
            self._start_again(path)
        with self._claims.turn(path):
            if (whole := additions.merged(old, shared_disk.read(Path(path)), new)) is not None:
                self._claims.mark(path, "joint")
                install(path, whole)
        if not adds and ("joined", path) in self._noted:
            self._make_private(path)
        self.note("unmerged" if whole is None else "joined", path)
        self._texts[path] = new
        self._borrowed.discard(path)
        included.thaw(path)
        if adds and whole is not None:  # or else it reads back what it wrote
            draft.unlink(missing_ok=True)

    def to_remove(self, path: str) -> str | None:
        """Return the file to remove, or None if it is another trial's, and gone only for this one."""
        self._texts.pop(path, None)
        self._borrowed.discard(path)
        if self._places.get(path) == path:
            return path
        if os.path.lexists(copy := self.paths.copy_of(path)) and not os.path.isdir(copy):
            self._removed.add(path)
            return copy
        with suppress(FileNotFoundError):
            found = os.lstat(path)
            writer = self.owners.writer(path, self.owners.marks(path, found.st_ctime), found)
            if writer and not self._claims.is_mine(writer):
                is_in_use = self._claim(path) != path
            else:
                is_in_use = not self._logs.may_remove(path, self.owners, found.st_ctime)
            if is_in_use:
                self._removed.add(path)
                return None
        return path


@functools.lru_cache(maxsize=16)
def _kind_of(path: str) -> tuple[str, str]:
    return os.path.dirname(path), os.path.splitext(path)[1]
