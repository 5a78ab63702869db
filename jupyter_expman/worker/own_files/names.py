"""The one path of each name that a program gives, and the names that need no decision at all."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

from ...freezing.restore import included
from .owners import CLOCK_SLACK_S, Owners
from .paths import Paths

CLAIMS_OF_A_KIND = 200  # files in one folder, with one suffix. The others go where these went.
MOST_REMEMBERED = 10_000


def _shape_of(name: str) -> bytes:
    """Return a name without its digits. That is quick, and the many files of a series have the same."""
    return name.encode("utf-8", "replace").translate(None, b"0123456789")


class Names:
    def __init__(self, paths: Paths) -> None:
        self.paths, self.owners = paths, Owners(paths)
        # Names of these shapes need no decision: at all, or to be read.
        self._plain_shapes: set[bytes] = set()
        self._read_shapes: set[bytes] = set()
        self.last_plain: object = None  # a program often uses one name for several calls in a row
        # By folder, as named: no trial has written its files that are older than this.
        self.calm: dict[str, float] = {}
        self._frozen_shapes = set(map(_shape_of, included.names()))
        self._plain_reads: Counter[bytes] = Counter()
        self._folders: dict[str, str | None] = {}  # as named, and as they are if watched
        self._last_read = ""

    def folder(self, named: str) -> str | None:
        if named not in self._folders:
            if len(self._folders) > MOST_REMEMBERED:
                self._folders.clear()
            real = os.path.realpath(named).rstrip("/")
            self._folders[named] = real if self.paths.is_watched_folder(real) else None
        return self._folders[named]

    def path(self, file: object) -> str | None:
        """Return the one name of a file that is watched, or else None."""
        if not isinstance(file, str | bytes | os.PathLike) or "\0" in (text := os.fsdecode(file)):
            return None
        named, _, name = (text if text[:1] == "/" else f"{os.getcwd()}/{text}").rpartition("/")
        if name and (folder := self.folder(named or "/")) is None:
            self.let_pass(file)
        elif name and self.paths.is_watched_name(name):
            return f"{folder}/{name}"
        return None

    def is_plain(self, file: object, only_to_read: bool = False) -> bool:
        """Tell whether the name needs no decision. It is asked at each call on a file."""
        if (shape := _shape_of(str(file))) in self._plain_shapes:
            self.last_plain = file
            return True
        return only_to_read and shape in self._read_shapes

    def forget_names(self) -> None:
        """The working folder has changed, and with it the meaning of a relative name."""
        self.last_plain = None
        for known in (self._plain_shapes, self._read_shapes, self.calm):
            known.clear()

    def let_pass(self, file: object) -> None:
        if self.paths.ranks == 1 and len(self._plain_shapes) < MOST_REMEMBERED:
            if isinstance(file, str | Path) and not self._may_be_frozen(file):
                self._plain_shapes.add(_shape_of(str(file)))

    def _may_be_frozen(self, file: object) -> bool:
        return _shape_of(str(file).rpartition("/")[2]) in self._frozen_shapes

    def count_plain_read(self, path: str, file: object) -> None:
        """Very many files of one series, in a folder where no trial writes, are data."""
        listed, has_claims = self.owners.listings.get(path.rpartition("/")[0], (0, ()))
        if listed and not has_claims and len(self.calm) < MOST_REMEMBERED:
            self.calm[str(file).rpartition("/")[0]] = listed - CLOCK_SLACK_S
        if not has_claims and len(self._plain_reads) < MOST_REMEMBERED:
            self._plain_reads[shape := _shape_of(str(file))] += path != self._last_read
            self._last_read = path
            if self._plain_reads[shape] > CLAIMS_OF_A_KIND and any(map(str.isdigit, str(file))):
                self._read_shapes.update(() if self._may_be_frozen(file) else [shape])
