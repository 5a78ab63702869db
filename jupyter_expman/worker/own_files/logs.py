"""A file that a trial begins by appending to it, as `logging` does.

Other trials may read it and add to it, so its path is not held. Only a trial that would remove it must know whose it is.
"""

from __future__ import annotations

from ...store.file_versions import copy, stamp_of
from .owners import Owners
from .paths import Paths


def _begun(path: str) -> str:
    """Return the name under which its beginning is claimed. No file has it."""
    return f"{path}\n.begun"


class Logs:
    def __init__(self, paths: Paths) -> None:
        self._paths, self._claims = paths, paths.claims

    def begin(self, path: str) -> None:
        if self._claims.is_mine(self._claims.hold(_begun(path))):
            self._paths.note("begun", path)

    def may_remove(self, path: str, owners: Owners, changed: float) -> bool:
        """Not while the trial that began it runs. After that, this keeps it among that trial's files."""
        claims, begun = self._claims, _begun(path)
        if not owners.marks(begun, changed) or claims.is_mine(holder := claims.holder(begun)):
            return True
        if holder:
            claims.mark(begun, "wanted", holder.run)
            if claims.holder(begun):  # it may have ended meanwhile
                return False
        if (left := claims.left(begun)) and not (claims.is_mine(left) or left.is_kept):
            self._paths.keep_for(left, path, path)
        return True

    def leave(self, path: str) -> None:
        """In the worker, once the attempt that began it has ended."""
        claims, begun = self._claims, _begun(path)
        claims.names_for(path.rpartition("/")[0])  # for the marks that other hosts have made
        if stamp := stamp_of(path):
            own = self._paths.copy_of(path)
            if (is_kept := claims.has(begun, "wanted")) and not stamp_of(own):
                copy(path, own)
            claims.leave(begun, claims.me._replace(stamp=stamp, is_kept=is_kept))
        claims.release(begun)
