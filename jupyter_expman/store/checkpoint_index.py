"""The checkpoint of several ranks: a file for each part, and an index of those that belong together."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import files, shared_disk
from .layout import Layout


@dataclass
class Index:
    """Its paths are relative to the trial's folder. There is one for each rank, which may be empty."""

    attempt: int
    version: int  # of the code
    serial: int  # counts the attempt's checkpoints; 0 for one file with no index
    looks: int  # at `should_stop`, by then
    states: list[str]
    notes: list[str]  # the random states and the step counters
    gpus: dict[str, int] = field(default_factory=dict)  # by state, the number of its writer's
    is_in_doubt: bool = False  # whether the ranks without a part save nothing, or were only late
    spare: Index | None = None  # the one before, while this one is in doubt

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Index:
        index = cls(**fields)
        index.spare = cls.of(fields["spare"]) if fields.get("spare") else None
        return index

    @property
    def parts(self) -> set[str]:
        return {*self.states, *self.notes, *(self.spare.parts if self.spare else ())} - {""}

    @property
    def savers(self) -> list[int]:
        return [rank for rank, note in enumerate(self.notes) if note]

    @property
    def absent(self) -> set[int]:
        return {rank for rank, note in enumerate(self.notes) if not note}

    @property
    def is_sharded(self) -> bool:
        return len({*self.states} - {""}) > 1


class Shelf:
    """A trial's checkpoint on the disk."""

    def __init__(self, home: Layout, trial: int, restarts: int) -> None:
        self.folder, self.file = home.trial_dir(trial), home.checkpoint_file(trial, restarts)
        self._ranks_dir = home.ranks_dir(trial, restarts)
        self._index = home.checkpoint_index(trial, restarts)

    def part(self, name: str) -> str:
        return f"{self._ranks_dir.name}/{name}.pkl"

    def parts(self) -> list[str]:
        names = shared_disk.listing(self._ranks_dir)
        found = [self.part(Path(name).stem) for name in names if name != self._index.name]
        return found + [self.file.name] * shared_disk.shows(self.file)

    def read(self) -> Index | None:
        if shared_disk.shows(self._index):
            if fields := shared_disk.patiently(self._index, lambda: files.read_json(self._index)):
                return Index.of(fields)
        if not shared_disk.shows(self.file):
            return None
        # Of one process; or of an earlier release, which kept the other ranks' random states by rank.
        ranks = [int(name) for part in self.parts() if (name := Path(part).stem).isdecimal()]
        others = [self.part(str(n)) * (n in ranks) for n in range(1, max(ranks, default=0) + 1)]
        return Index(0, 0, 0, 0, [self.file.name], [self.file.name, *others])

    def write(self, index: Index | None) -> None:
        if index and index.serial:
            files.write_json(self._index, asdict(index), durable=True)
        else:
            self.remove([self.file.name] * (not index))
            self._index.unlink(missing_ok=True)

    def remove(self, parts: Iterable[str]) -> None:
        for part in parts:
            (self.folder / part).unlink(missing_ok=True)

    def drop_earlier_ones(self) -> None:
        """Of a copy, to which each download adds the checkpoint of its time."""
        if not self._index.exists():
            return
        if self.file.exists() and self.file.stat().st_mtime_ns > self._index.stat().st_mtime_ns:
            self.keep_only_the_file()
        elif (index := self.read()) and index.parts <= (parts := set(self.parts())):
            self.remove(parts - index.parts)

    def keep_only_the_file(self) -> None:
        if shared_disk.shows(self._ranks_dir):
            self._index.unlink(missing_ok=True)
            files.remove_tree(self._ranks_dir)
