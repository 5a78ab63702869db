"""Which paths are a trial's own concern, where its copies lie, and what its processes tell its worker."""

from __future__ import annotations

import fnmatch
import json
import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from ... import files
from ...store.claims import Claim, Claims, copy
from ...store.layout import Layout

VARIABLE = "EXPMAN_WRITES"
INSIDE, OUTSIDE = "workdir", "elsewhere"  # in `trial.dir`: its copies, by where the path is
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
# many: a folder in which it writes more files than are claimed.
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
]


@dataclass(frozen=True)
class Paths:
    """Of one attempt. All are absolute, and lead through no link."""

    job_folder: str
    workdir: str
    own_dir: str
    owner: str
    rank: int
    ranks: int
    since: float  # a file that has not changed since then is none of the run's trials'
    shared: list[str]
    may_lag: bool  # the working folder is on a disk such as NFS

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.job_folder)

    def shown(self, path: str) -> str:
        return path.removeprefix(f"{self.workdir}/")

    def is_watched_folder(self, folder: str) -> bool:
        below = f"{folder}/"
        if below.startswith(f"{self.job_folder}/"):
            return False
        if not below.startswith(f"{self.workdir}/"):
            temporary = f"{os.path.realpath(tempfile.gettempdir())}/"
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
        return self.copy_of(path, f"{self.claims.root}/frozen/{self.owner}")

    def keep_for(self, claim: Claim, path: str, source: str) -> None:
        """Put a file among those of the trial that wrote it, unless it has changed since."""
        home = Layout(Path(self.job_folder)).home_of(int(claim.owner.partition("/")[0]))
        copy(source, self.copy_of(path, f"{home.path}/trials/{claim.owner}"), claim.stamp)

    @cached_property
    def _notes_file(self) -> str:
        return f"{self.claims.root}/notes/{self.owner.partition('/')[0]}.{self.rank}"

    def note(self, kind: Kind, text: str) -> None:
        """It is on the disk at once, as the attempt may be killed."""
        if not os.access(self._notes_file, os.F_OK):
            self.claims.make_room_for(self._notes_file)
        with open(self._notes_file, "ab", buffering=0) as file:
            file.write(json.dumps([self.owner, kind, text]).encode() + b"\n")

    def notes(self) -> dict[Kind, list[str]]:
        found: dict[Kind, dict[str, None]] = {}
        for line in files.read(Path(self._notes_file)).splitlines():
            with suppress(ValueError):  # it was cut short
                owner, kind, text = json.loads(line)
                if owner == self.owner:
                    found.setdefault(kind, {})[text] = None
        return {kind: list(texts) for kind, texts in found.items()}

    def forget_notes(self) -> None:
        Path(self._notes_file).unlink(missing_ok=True)


def is_cache(name: str) -> bool:
    return bool(_CACHE.search(name.lower()))


def install(path: str, data: bytes) -> None:
    """Give a file new contents at once, so that no reader finds it half written."""
    target = Path(os.path.realpath(path))
    with files.replacing(target, durable=False) as file:
        with suppress(FileNotFoundError):
            os.fchmod(file.fileno(), target.stat().st_mode & 0o777)
        file.write(data)
