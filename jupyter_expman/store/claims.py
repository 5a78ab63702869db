"""Which trial writes which path outside its job folder. All runs of a project agree on that, in its store."""

from __future__ import annotations

import functools
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from .. import files, shared_disk
from ..model import clock
from .file_versions import SPARES, stamp_of

FOLDER = ".claims"
LEFT = ".left"
BEGUN = "begun"  # an empty file, older than every claim
_TURN_S = 30.0  # after which whoever has the turn is taken to have died
_SILENT_S = 300.0  # after which a run that has no driver is taken to hold nothing
_TRUST_S = 5.0  # in a sign of life, before it is looked for again

# Each is one run's. wanted: another trial writes it too. private: no other trial may read it.
# joint: trials add to it. exposed: compiled code may write over it.
# inherited: it was frozen as an earlier run had left it.
Mark = Literal["wanted", "private", "joint", "exposed", "inherited"]


class Claim(NamedTuple):
    owner: str  # the trial's `dir`, from `trials/` on. So a restart is another owner.
    run: str = ""  # its uid
    chapter: int = 0
    program: str = ""  # the name of what the run runs; empty if it had this file for its input
    job_folder: str = ""
    downloads: str = ""  # where the run's files are after a cleanup, if that is on this disk
    is_unseen: bool = False  # compiled code writes it
    stamp: list[int] | None = None  # the size and time that the file was left with
    is_kept: bool = False  # the owner has a copy among its files
    path: str = ""  # once it is left


@functools.lru_cache(maxsize=4096)
def key_of(text: str) -> str:
    import hashlib  # which each Python of a trial would pay for as it starts

    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


def spare_of(job_folder: str, path: str) -> str:
    """Where a file's version waits that the next trial's compiled code may write over."""
    return f"{job_folder}/{SPARES}/{key_of(path)}"


class Claims:
    """An attempt holds a path from its first write until it ends. Then it has left that path."""

    def __init__(self, root: str, me: Claim) -> None:
        self.root, self.me = root, me
        both = me, me._replace(is_unseen=True)
        self._mine = [(claim, json.dumps(claim)) for claim in both]
        self._seen_alive: dict[tuple[str, int], float] = {}

    def is_mine(self, claim: Claim | None) -> bool:
        return claim is not None and claim[:2] == self.me[:2]

    def place_of(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        return f"{self.root}/{key_of(folder)}/{key_of(name)}"

    def ending_of(self, mark: Mark, run: str = "") -> str:
        return f".{mark}-{run or self.me.run}"

    def names_for(self, folder: str) -> set[str]:
        """Return the claims and marks of a folder's files, as they are now."""
        for is_missed in (False, True):
            with suppress(FileNotFoundError):
                if is_missed and not shared_disk.shows(Path(self.root)):
                    break
                with os.scandir(self.root) as entries:
                    next(entries, None)  # so that this host forgets what was missing
                return set(files.names_in(f"{self.root}/{key_of(folder)}"))
        return set()

    def hold(self, path: str, *, is_unseen: bool = False) -> Claim:
        """Return the claim that holds the path: this attempt's, unless another was first."""
        place, (mine, text) = self.place_of(path), self._mine[is_unseen]
        for tries in range(40):
            if self._create(place, text):
                return mine
            if holder := self.holder(path):
                return holder
            time.sleep(0.05 * bool(tries))  # it is being written, or has just been given back
        return Claim("")

    def holder(self, path: str) -> Claim | None:
        """The claim of an attempt whose job was killed is ended here, by whoever meets it."""
        place = self.place_of(path)
        if not (claim := read(place)) or time.monotonic() < self._seen_alive.get(claim[1:3], 0):
            return claim
        if (until := self._alive_until(claim, place)) > clock.now():
            self._seen_alive[claim[1:3]] = time.monotonic() + _TRUST_S
            return claim
        with self.turn(path):
            if read(place) == claim:
                stamp = stamp_of(path)
                if stamp and (
                    not until or stamp[1] < until * 1e9
                ):  # or else the user has changed it
                    self.leave(path, claim._replace(stamp=stamp))
                self.take_spoiled(path, claim)
                self.release(path)
        return read(place)

    def _alive_until(self, claim: Claim, place: str) -> float:
        """Return 0 if the launch is known to be over."""
        if claim.run == self.me.run:
            return float("inf") if claim.chapter >= self.me.chapter else 0
        from .job_folder import JobFolder  # which a trial's every Python would pay for

        folder, contact = JobFolder(Path(claim.job_folder)), None
        with suppress(PermissionError, files.NewerFormatError):
            if shared_disk.shows(folder.path):
                contact = folder.contact(claim.chapter)[1]
                if folder.has_chapter_after(claim.chapter) or (contact and contact.address == ""):
                    return 0
        made = [entry.mtime_ns / 1e9 for entry in files.entries([Path(place)])]
        return max([contact.time if contact else 0, *made]) + _SILENT_S

    def left(self, path: str) -> Claim | None:
        """Return the claim of the last attempt that wrote the path and has ended."""
        return read(self.place_of(path) + LEFT)

    def is_written(self, path: str) -> bool:
        """Tell whether a trial of this run has written the path."""
        folder, _, name = path.rpartition("/")
        names = [n for n in self.names_for(folder) if n.startswith(key_of(name))]
        claims = (self.holder(path), self.left(path)) if names else ()
        return any(n.endswith(self.me.run) for n in names) or any(
            claim and claim.run == self.me.run for claim in claims
        )

    def leave(self, path: str, claim: Claim) -> None:
        files.write(
            Path(self.place_of(path) + LEFT), json.dumps(claim._replace(path=path)).encode()
        )

    def release(self, path: str) -> None:
        Path(self.place_of(path)).unlink(missing_ok=True)

    def mark(self, path: str, mark: Mark, run: str = "") -> None:
        self._create(self.place_of(path) + self.ending_of(mark, run), "")

    def spoil(self, path: str, holder: Claim) -> None:
        """Tell the holder that another trial has written the file too, where we could not step in."""
        self._create(self._spoiled(path, holder), "")

    def take_spoiled(self, path: str, holder: Claim) -> bool:
        with suppress(FileNotFoundError):
            os.unlink(self._spoiled(path, holder))
            return True
        return False

    def _spoiled(self, path: str, holder: Claim) -> str:
        return f"{self.place_of(path)}.spoiled-{key_of(str(holder[:3]))}"

    def has(self, path: str, mark: Mark, run: str = "") -> bool:
        """A host sees a new mark once it has listed or changed the folder's claims."""
        return os.access(self.place_of(path) + self.ending_of(mark, run), os.F_OK)

    def offer(self, path: str, copy: str) -> None:
        """Ask whoever holds the path next to add the entries of this file to it."""
        place = f"{self.place_of(path)}.offers/{key_of(copy)}"
        self._make_room_for(place)
        files.write(Path(place), json.dumps(copy).encode())

    def take_offers(self, path: str) -> Iterator[str]:
        folder = Path(f"{self.place_of(path)}.offers")
        for name in sorted(shared_disk.listing(folder)):
            yield json.loads((folder / name).read_bytes())
            (folder / name).unlink(missing_ok=True)

    def has_offers(self, path: str) -> bool:
        return bool(files.names_in(f"{self.place_of(path)}.offers"))

    @contextmanager
    def turn(self, path: str, patience_s: float = _TURN_S) -> Iterator[None]:
        """Keep others from adding to a file, for the moment that it takes."""
        place, give_up = f"{self.place_of(path)}.turn", time.monotonic() + patience_s
        while not self._create(place, "") and time.monotonic() < give_up:
            time.sleep(0.02)
            files.names_in(os.path.dirname(place))
        try:
            yield
        finally:
            Path(place).unlink(missing_ok=True)

    def _make_room_for(self, place: str) -> None:
        """Whoever may write in the store may claim. A store that was moved is not made again."""
        folder = os.path.dirname(place)
        if folder != self.root:
            self._make_room_for(folder)
        with suppress(FileExistsError):
            os.mkdir(folder)
            if folder == self.root:
                self._create(f"{folder}/{BEGUN}", "")
            with suppress(PermissionError):  # some disks have no modes
                shutil.copymode(os.path.dirname(folder), folder)

    def _create(self, place: str, text: str) -> bool:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            try:
                fd = os.open(place, flags, 0o666)
            except FileNotFoundError:
                self._make_room_for(place)
                fd = os.open(place, flags, 0o666)
        except FileExistsError:
            return False
        try:
            os.write(fd, text.encode())
        finally:
            os.close(fd)
        return True


def read(place: str) -> Claim | None:
    # It is not there, or not yet whole, or a colleague's. A later release may add fields.
    with suppress(ValueError, PermissionError):
        if data := files.read(place):
            return Claim(*json.loads(data)[: len(Claim._fields)])
    return None
