"""Whose version a file is, and whether another trial may read it."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from ...model import clock
from ...store.claims import LEFT, Claim, Mark, key_of
from .paths import Paths

CLOCK_SLACK_S = 5.0


class Owners:
    def __init__(self, paths: Paths) -> None:
        self._paths, self._claims = paths, paths.claims
        self._endings = {"held": "", "left": LEFT}
        self._endings |= {mark: self._claims.ending_of(mark) for mark in get_args(Mark)}
        self.listings: dict[str, tuple[float, set[str]]] = {}  # of each folder's claims, and when

    def has_claims_in(self, folder: str) -> bool:
        self.listings[folder] = clock.now(), (names := self._claims.names_for(folder))
        return bool(names)

    @contextmanager
    def claimed_among(self, folder: str, names: list[str]) -> Iterator[list[str]]:
        """Just after `has_claims_in`. Its listing serves for all that is asked of these files."""
        listing = self.listings[folder][1]
        self.listings[folder] = math.inf, listing
        try:
            yield [name for name in names if {key_of(name), key_of(name) + LEFT} & listing]
        finally:
            self.listings.pop(folder, None)

    def marks(self, path: str, changed: float) -> set[str]:
        """Return this run's marks, and whether the path is "held" or "left" by any run.

        A claim comes before its write. So a listing serves for all files that are older than it.
        """
        folder, _, name = path.rpartition("/")
        if changed > self.listings.get(folder, (0.0,))[0] - CLOCK_SLACK_S:
            self.has_claims_in(folder)
        if not (names := self.listings.get(folder, (0.0, set()))[1]):
            return set()
        key = key_of(name)
        return {mark for mark, ending in self._endings.items() if key + ending in names}

    def writer(self, path: str, marks: set[str], found: os.stat_result) -> Claim | None:
        """Return the claim of the trial whose version the file is."""
        if "held" in marks and (holder := self._claims.holder(path)):
            return holder
        left = self._claims.left(path) if marks & {"held", "left"} else None
        if left and left.stamp and found.st_mtime_ns != left.stamp[1]:
            if os.path.islink(path):  # whose stamp is its target's
                left_at = os.stat(self._claims.place_of(path) + LEFT).st_mtime_ns
                return left if os.lstat(path).st_mtime_ns <= left_at else None
            # This host may still see an older version. After a run, the user may put one back.
            changed_ns = found.st_ctime_ns if self.is_of_another_run(left) else found.st_mtime_ns
            return None if changed_ns > left.stamp[1] else left
        return left

    def is_of_another_run(self, claim: Claim | None) -> bool:
        return claim is not None and claim.run != self._paths.me.run

    def is_alike(self, claim: Claim | None) -> bool:
        """Tell whether the same function or script wrote it. Another's model may be this one's input."""
        return claim is not None and (
            not self.is_of_another_run(claim) or claim.program == self._paths.me.program
        )

    def is_checkpoint(self, path: str, marks: set[str], writer: Claim | None) -> bool:
        """For a file that is not this trial's own."""
        if not writer:
            left = self._claims.left(path) if {"private", "left"} <= marks else None
            return "private" in marks and (not left or self.is_of_another_run(left))
        if "private" in marks or not self.is_alike(writer):
            return "private" in marks
        return self._paths.is_named_as_checkpoint(path) or (
            self.is_of_another_run(writer) and self._claims.has(path, "private", writer.run)
        )
