"""Where a run came from, if it was not submitted in this project."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path

from .. import files

FILE = "origin.json"


@dataclass(frozen=True)
class Origin:
    id: str  # that it has there
    archive: str = ""  # the name of the file that it was imported from
    # Of an attached run: the profile, the login, and the project at the far end.
    cluster: str = ""
    ssh: str = ""
    python: str = ""
    project: str = ""

    def __str__(self) -> str:
        if self.ssh:
            return f"{self.id} on {self.cluster}"
        return f"{self.id}, imported from {self.archive}"

    def write(self, run: Path) -> None:
        files.write_json(run / FILE, asdict(self), durable=True)

    @classmethod
    def of(cls, run: Path) -> Origin | None:
        if (fields := files.read_json(run / FILE)) is None:
            return None
        files.check_known(run / FILE, cls, fields)
        return cls(**{"id": "", **fields})
