"""Which trial writes which path outside the job folder. A run's jobs agree on that through its job folder."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from .. import files, shared_disk

FOLDER = "claims"
KEPT_FILE = "claims.json"  # in the run's folder: what a cleaned-up job folder had
SPARE = "spare"
_LEFT = ".left"
_NAME = re.compile(r"[0-9a-f]+/[0-9a-f]+\.[a-z]+")
_TURN_S = 30.0  # after which whoever has the turn is taken to have died

# wanted: another trial writes it too. private: no other trial may read it.
# joint: trials add to it. spoiled: another trial wrote it at the same time, and we could not step in.
Mark = Literal["wanted", "private", "joint", "spoiled"]


class Claim(NamedTuple):
    owner: str  # the trial's `dir`, from `trials/` on. So a restart is another owner.
    is_unseen: bool = False  # compiled code writes it
    stamp: list[int] | None = None  # the size and time that the file was left with
    is_kept: bool = False  # the owner has a copy among its files
    path: str = ""  # only if the file needs a spare before further trials run


@functools.lru_cache(maxsize=4096)
def key_of(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


class Claims:
    """An attempt holds a path from its first write until it ends. Then it has left that path."""

    def __init__(self, job_folder: str) -> None:
        self.root = f"{job_folder}/{FOLDER}"

    def place_of(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        return f"{self.root}/{key_of(folder)}/{key_of(name)}"

    def names_for(self, folder: str) -> set[str]:
        """Return the claims and marks of a folder's files, as they are now."""
        place = f"{self.root}/{key_of(folder)}"
        with suppress(FileNotFoundError):
            with os.scandir(self.root) as entries:
                next(entries, None)  # so that this host forgets what was missing
            return set(os.listdir(place))
        return set()

    def hold(self, path: str, claim: Claim) -> Claim:
        """Return the claim that holds the path: this one, unless another was first."""
        place = self.place_of(path)
        for _ in range(40):
            if self._create(place, json.dumps(claim)):
                return claim
            if holder := _read(place):
                return holder
            time.sleep(0.05)  # it is being written, or has just been given back
        return Claim("")

    def holder(self, path: str) -> Claim | None:
        return _read(self.place_of(path))

    def left(self, path: str) -> Claim | None:
        """Return the claim of the last attempt that wrote the path and has ended."""
        return _read(self.place_of(path) + _LEFT)

    def is_written(self, path: str) -> bool:
        """Tell whether any trial of the run has written the path."""
        folder, _, name = path.rpartition("/")
        return any(claim.startswith(key_of(name)) for claim in self.names_for(folder))

    def leave(self, path: str, claim: Claim) -> None:
        files.write(Path(self.place_of(path) + _LEFT), json.dumps(claim).encode())

    def release(self, path: str) -> None:
        Path(self.place_of(path)).unlink(missing_ok=True)

    def mark(self, path: str, mark: Mark) -> None:
        self._create(f"{self.place_of(path)}.{mark}", "")

    def unmark(self, path: str, mark: Mark) -> None:
        Path(f"{self.place_of(path)}.{mark}").unlink(missing_ok=True)

    def has(self, path: str, mark: Mark) -> bool:
        """A host sees a new mark once it has listed or changed the folder's claims."""
        return os.access(f"{self.place_of(path)}.{mark}", os.F_OK)

    def offer(self, path: str, copy: str) -> None:
        """Ask whoever holds the path next to add the entries of this file to it."""
        files.write(Path(f"{self.place_of(path)}.offers", key_of(copy)), json.dumps(copy).encode())

    def take_offers(self, path: str) -> Iterator[str]:
        folder = Path(f"{self.place_of(path)}.offers")
        for name in sorted(shared_disk.listing(folder)):
            yield json.loads((folder / name).read_bytes())
            (folder / name).unlink(missing_ok=True)

    def has_offers(self, path: str) -> bool:
        return bool(files.names_in(f"{self.place_of(path)}.offers"))

    def spare_of(self, path: str) -> str:
        """Where a file's version waits that the next trial's compiled code may write over."""
        return f"{self.root}/{SPARE}/{key_of(path)}"

    @contextmanager
    def turn(self, path: str) -> Iterator[None]:
        """Keep others from adding to a file, for the moment that it takes."""
        place, give_up = f"{self.place_of(path)}.turn", time.monotonic() + _TURN_S
        while not self._create(place, "") and time.monotonic() < give_up:
            time.sleep(0.02)
            files.names_in(os.path.dirname(place))
        try:
            yield
        finally:
            Path(place).unlink(missing_ok=True)

    def make_room_for(self, place: str) -> None:
        """A job folder that was moved or deleted is not made again."""
        folder = os.path.dirname(place)
        if folder != self.root:
            self.make_room_for(folder)
        with suppress(FileExistsError):
            os.mkdir(folder)

    def _create(self, place: str, text: str) -> bool:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            try:
                fd = os.open(place, flags, 0o666)
            except FileNotFoundError:
                self.make_room_for(place)
                fd = os.open(place, flags, 0o666)
        except FileExistsError:
            return False
        try:
            os.write(fd, text.encode())
        finally:
            os.close(fd)
        return True


def _read(place: str) -> Claim | None:
    with suppress(ValueError):  # it is not there, or not yet whole
        return Claim(*json.loads(files.read(Path(place))))
    return None


def renew(job_folder: Path, kept: dict[str, str], makes_spares: bool = True) -> None:
    """For a new launch: let go of what killed jobs held, and bring back what `packed` gave."""
    for place in list(_places(job_folder)):
        if not place.suffix:
            place.replace(f"{place}{_LEFT}")
        elif place.suffix in (".turn", ".spoiled"):
            place.unlink()
    for name, text in kept.items():
        if _NAME.fullmatch(name) and not (place := job_folder / FOLDER / name).exists():
            files.write(place, text.encode())
    for place in _places(job_folder) if makes_spares else ():
        if place.suffix == _LEFT and (left := _read(str(place))) and left.path:
            if not os.path.exists(spare := Claims(str(job_folder)).spare_of(left.path)):
                copy(left.path, spare, left.stamp)


def packed(job_folder: Path) -> dict[str, str]:
    """Return what the trials of a later job folder need to know."""
    renew(job_folder, {}, makes_spares=False)
    places = (place for place in _places(job_folder) if place.is_file())
    return {f"{place.parent.name}/{place.name}": place.read_text() for place in places}


def _places(job_folder: Path) -> Iterator[Path]:
    root = job_folder / FOLDER
    for folder in (root / n for n in shared_disk.listing(root) if len(n) == len(key_of(""))):
        yield from (folder / name for name in files.names_in(folder))


def stamp_of(path: str) -> list[int] | None:
    """Opening a file makes NFS ask its server."""
    if os.path.isfile(path):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            return [(found := os.fstat(file.fileno())).st_size, found.st_mtime_ns]
    return None


def copy(source: str, target: str, stamp: list[int] | None = None) -> None:
    """The copy appears whole, with its original's mode and time. With a stamp, only that version is copied."""
    if not (before := stamp_of(source)) or stamp not in (None, before):
        return
    files.make_folder(folder := Path(target).parent)
    temporary = files.temporary_in(folder)
    try:
        temporary.touch(0o600)
        shutil.copy2(source, temporary)
        if not stamp or stamp_of(source) == stamp:
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
