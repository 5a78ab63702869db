"""Which paths are a trial's own concern, where its copies lie, and what its processes tell its worker."""

from __future__ import annotations

import fnmatch
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Literal

from ... import files, shared_disk
from ...log import logged
from ...store.claims import Claim, Claims
from ...store.file_versions import OF_A_JOB, copy

VARIABLE = "EXPMAN_WRITES"
INSIDE, OUTSIDE = "workdir", "elsewhere"  # in `trial.dir`: its copies, by where the path is
MOST_DETOURS = 20  # that are noted for one path
FIX = (
    "Give each trial its own path, with {trial.dir} or {trial.number}. "
    "If the trials share the path on purpose, name it in `shared`."
)
# Libraries keep their caches and locks in such places, and expect company there.
_OF_LIBRARIES = re.compile(r"/\.[^/]|/(__pycache__|(site|dist)-packages|wandb|mlruns)/")
_LOCK_OR_DATABASE = re.compile(r"(^|\.)lock(\.|$)|\.(db|sqlite3?)(-\w+)?$|^\.")
_TEMPORARY = re.compile(r"(tmp|torch|triton|pymp|joblib|ray|expman-)[^/]*/|[^/]*cache[^/]*/")
_CHECKPOINT = re.compile(
    r"(ckpt|checkpoint)[^/]*(/[^/]*)?$"
    r"|(?<![a-z])(last|latest|best|resume|snapshot|state|epoch|model|weights)(?![a-z])[^/]*$"
)
_CACHE = re.compile(r"cache|pretrain|download|(?<![a-z])data(sets?)?/")
_RESULTS = re.compile(r"(result|score|metric|summary|leaderboard)[^/]*$|\.xlsx?$")

# held: written in place. copied: written to the trial's own copy. offered: also meant for the path.
# joined: added to the path. unmerged: could not be. appended: any other write. ran: a program's text.
# resumed: read what another trial had written, and then wrote it. stale: a program was not given the right file.
# frozen: a child's Python read the frozen copy. atomic: each rank's version replaces the other's whole.
# many: a folder in which it writes more files than are claimed. detour: Python opened another trial's version, unread.
# begun: its append made the file.
Kind = Literal[
    "held",
    "copied",
    "offered",
    "joined",
    "unmerged",
    "appended",
    "ran",
    "resumed",
    "stale",
    "frozen",
    "atomic",
    "many",
    "detour",
    "begun",
]


@dataclass(frozen=True)
class Paths:
    """Of one attempt. All are absolute, and lead through no link."""

    me: Claim
    claims_root: str
    workdir: str
    own_dir: str
    rank: int
    ranks: int
    since: float  # a file that has not changed since then is no trial's
    shared: list[str]
    may_lag: bool  # the working folder is on a disk such as NFS
    mirrors: str  # the folder for those of its logs; empty if it keeps none

    @classmethod
    def of_text(cls, text: str) -> Paths:
        me, *others = json.loads(text)
        return cls(Claim(*me), *others)

    def as_text(self) -> str:
        return json.dumps([getattr(self, field.name) for field in fields(self)])

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.claims_root, self.me)

    def shown(self, path: str) -> str:
        return path.removeprefix(f"{self.workdir}/")

    def is_watched_folder(self, folder: str) -> bool:
        below = f"{folder}/"
        if below.startswith(f"{self.me.job_folder}/"):
            return False
        if not below.startswith(f"{self.workdir}/"):
            temporary = f"{os.path.realpath(_temporary_folder())}/"
            if below.startswith(("/dev/", "/proc/", "/sys/")) or (
                below.startswith(temporary) and _TEMPORARY.match(below, len(temporary))
            ):
                return False
        return not _OF_LIBRARIES.search(below.removeprefix(self.workdir))

    def is_watched_name(self, path: str) -> bool:
        return not _LOCK_OR_DATABASE.search(path.rpartition("/")[2])

    def is_watched(self, path: str) -> bool:
        return self.is_watched_folder(os.path.dirname(path)) and self.is_watched_name(path)

    @cached_property
    def _shared(self) -> list[str]:
        given = (os.path.join(self.workdir, os.path.expanduser(text)) for text in self.shared)
        return [form(text) for text in given for form in (os.path.normpath, os.path.realpath)]

    def is_shared(self, path: str) -> bool:
        """Tell whether the user has said that trials write it together."""
        return any(
            f"{path}/".startswith(f"{text}/")
            or fnmatch.fnmatchcase(path, text)
            or fnmatch.fnmatchcase(path, f"{text}/*")
            for text in self._shared
        )

    def is_named_as_checkpoint(self, path: str) -> bool:
        """A file that is written only once could as well be a cache. Then its name is all that tells."""
        name = self.shown(path).lower()
        return bool(_CHECKPOINT.search(name)) and not _RESULTS.search(name) and not is_cache(name)

    def is_named_as_results(self, path: str) -> bool:
        return bool(_RESULTS.search(path.lower()))

    def copy_of(self, path: str, own_dir: str = "") -> str:
        is_inside = f"{path}/".startswith(f"{self.workdir}/")
        below = INSIDE + path[len(self.workdir) :] if is_inside else OUTSIDE + path
        return f"{own_dir or self.own_dir}/{below}"

    def frozen_of(self, path: str) -> str:
        """Where a program gets a frozen file, under the name that it has."""
        return self.copy_of(path, f"{self.me.job_folder}/{OF_A_JOB}/frozen/{self.me.owner}")

    def link_of(self, path: str) -> str:
        """Where the link is that the trial has made at this path, if it got a copy in its place."""
        return self.copy_of(path, f"{self.me.job_folder}/{OF_A_JOB}/links/{self.me.owner}")

    def keep_for(self, claim: Claim, path: str, source: str) -> None:
        """Put a file among those of the trial that wrote it, unless it has changed since."""
        # Each Python of a trial would pay for this import as it starts.
        from ...store.layout import Layout

        def keep_in(folder: Layout) -> None:
            home = folder.home_of(int(claim.owner.partition("/")[0]))
            own_dir, version = f"{home.trials_dir}/{claim.owner}", source
            if os.path.islink(source):  # its target may have been replaced, and kept, before it
                kept = self.copy_of(os.path.realpath(source), own_dir)
                version = kept if os.path.isfile(kept) else source
            copy(version, self.copy_of(path, own_dir), claim.stamp)

        if claim.run == self.me.run:
            return keep_in(Layout(Path(self.me.job_folder)))
        with logged("keep the file of another run's trial", PermissionError):
            homes = [Layout(Path(home)) for home in (claim.job_folder, claim.downloads) if home]
            # A run that was cleaned up has only its downloads, and a deleted one has no trials.
            if home := next((home for home in homes if shared_disk.shows(home.trials_dir)), None):
                keep_in(home)
        return None

    @cached_property
    def _notes_file(self) -> str:
        trial = self.me.owner.partition("/")[0]
        return f"{self.me.job_folder}/{OF_A_JOB}/notes/{trial}.{self.rank}"

    def note(self, kind: Kind, text: str) -> None:
        """It is on the disk at once, as the attempt may be killed."""
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        try:
            fd = os.open(self._notes_file, flags, files.OPEN)
        except FileNotFoundError:
            for folder in Path(self._notes_file).parents[1::-1]:
                folder.mkdir(exist_ok=True)  # and never a job folder that was moved or deleted
            fd = os.open(self._notes_file, flags, files.OPEN)
        try:
            os.write(fd, json.dumps([self.me.owner, kind, text]).encode() + b"\n")
        finally:
            os.close(fd)

    def _noted(self) -> Iterator[tuple[Kind, str]]:
        for line in files.read(Path(self._notes_file)).splitlines():
            with suppress(ValueError):  # it was cut short
                owner, kind, text = json.loads(line)
                if owner == self.me.owner:
                    yield kind, text

    def notes(self) -> dict[Kind, list[str]]:
        found: dict[Kind, dict[str, None]] = {}
        for kind, text in self._noted():
            found.setdefault(kind, {})[text] = None
        return {kind: list(texts) for kind, texts in found.items()}

    def detours(self) -> Counter[str]:
        return Counter(path for kind, path in self._noted() if kind == "detour")

    def forget_notes(self) -> None:
        Path(self._notes_file).unlink(missing_ok=True)


def _temporary_folder() -> str:
    """A Python that makes no temporary files need not import `tempfile`."""
    known = getattr(sys.modules.get("tempfile"), "tempdir", None)
    return os.fsdecode(known or os.environ.get("TMPDIR") or "/tmp")


def is_cache(name: str) -> bool:
    return bool(_CACHE.search(name.lower()))


def install(path: str, data: bytes) -> None:
    """Give a file new contents at once, so that no reader finds it half written."""
    target = Path(os.path.realpath(path))
    with files.replacing(target, durable=False) as file:
        with suppress(FileNotFoundError):
            os.fchmod(file.fileno(), target.stat().st_mode & 0o777)
        file.write(data)
