"""Which of a shared trial's checkpoints counts, and which one each call of `restore` gets.

A rank's nth checkpoint belongs with the other ranks' nth. It counts once rank 0, and every other rank
that is known to save, has written its part.

A rank with no part gets rank 0's state. That is right only if it saves nothing, and wrong if it was late.
Time cannot tell these apart. So the checkpoint is in doubt until that rank is seen to pass it over, and a
trial that has gone on from it has no result until then. If the trial ends with no further checkpoint to
pass over, it goes back to the one before, and so comes to this one again.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...model.units import plural
from ...store.checkpoint_index import Index

WAIT: Any = object()  # in place of an answer: ask again later
_DOUBTED_AFTER_S = 10.0  # for a first checkpoint in doubt to count, which may waste an attempt
_RESTORE_WAITS_S = 60.0  # for the other parts of the checkpoint that the caller has just saved
_MOST_OPEN = 3


@dataclass
class _Open:
    index: Index
    written_at: float | None = None  # its first part


class Ledger:
    now = 0.0

    def __init__(
        self,
        found: Index | None,
        damage: str,
        parts: Iterable[str],
        attempt: int,
        version: int,
        commit: Callable[[Index | None], None],
    ) -> None:
        """`parts` are the files that earlier attempts have left, and `version` is that of the code."""
        self._current = self._found = found
        self._damage, self._parts, self._commit = damage, set(parts), commit
        self._attempt, self._version = attempt, version
        self._savers: set[int] = set()
        self._passers: set[int] = set()  # seen to go past a checkpoint without saving it
        self._borrowers: set[int] = set()  # were given rank 0's state by a checkpoint in doubt
        self._looks: list[int] = []  # at `should_stop`, by each checkpoint of these processes
        self._begun: Counter[int] = Counter()
        self._open: dict[int, _Open] = {}
        self._ranks = 0
        self._newest = 0  # the highest serial that has been opened
        self._restored: Counter[int] = Counter()
        self._given: dict[int, Index | None] = {}  # to the nth restore of each rank
        self._asked_at: dict[int, float] = {}
        self.fault = ""  # why the attempt cannot go on

    def begin(self, rank: int, ranks: int, looks: int) -> Any:
        """Return the checkpoint's serial, or 0 if it would never count.

        `looks` is how often the rank has read `should_stop`.
        """
        if not self._savers:
            self._savers, self._ranks = {0}, ranks
            if (found := self._found) and self._is_like(found, ranks):
                self._savers = set(found.savers)
                self._passers |= set() if found.is_in_doubt else found.absent
        if rank not in self._savers:
            self._admit(rank, looks)
        if self.fault:
            return WAIT
        self._begun[rank] += 1
        if (serial := self._begun[rank]) > self._newest:
            if len(self._open) >= _MOST_OPEN:  # a rank that is far ahead must not fill the disk
                del self._open[max(self._open)]
            empty = Index(self._attempt, self._version, serial, looks, [""] * ranks, [""] * ranks)
            self._open[serial], self._newest = _Open(empty), serial
            self._looks.append(looks)
        return serial * (serial in self._open)

    def _is_like(self, index: Index, ranks: int) -> bool:
        return (len(index.notes), index.version) == (ranks, self._version)

    def _admit(self, rank: int, looks: int) -> None:
        """So far it was taken for a rank that saves nothing. Was it only slow?"""
        self._savers.add(rank)
        if passed := bisect_left(self._looks, looks):  # as when all ranks save only at a stop
            self._begun[rank] += passed
            self._passers.add(rank)
        self._check_borrowers()
        current, found = self._current, self._found
        if current and current is not found and current.serial > self._begun[rank]:
            self._open[current.serial] = _Open(current, self.now)
            self._replace(found if found and found.parts <= self._parts else None)

    def _check_borrowers(self) -> None:
        if late := self._borrowers & self._savers - self._passers:
            self._go_back(f"Its checkpoint was cut off before rank {min(late)} had saved its part.")

    def claim(self, serial: int, state: str, gpu: int) -> bool:
        """Tell whether the caller is the first with this state, and so has to write it."""
        if is_first := serial in self._open and state not in self._open[serial].index.gpus:
            self._open[serial].index.gpus[state] = gpu
        return is_first

    def give_up(self, serial: int) -> None:
        self._open.pop(serial, None)

    def wrote(self, rank: int, serial: int, state: str, note: str) -> Any:
        """Return the parts that the caller is to delete, which can take long."""
        self._parts.update(filter(None, (state, note)))
        if own := self._open.get(serial):
            own.index.states[rank], own.index.notes[rank] = state, note
            own.written_at = self.now if own.written_at is None else own.written_at
            self.settle()
        current = self._current
        return self._unneeded(is_sure=bool(current and (current.serial > 1 or not current.absent)))

    def settle(self, returned: Container[int] = (), workers: int = 1) -> None:
        """Let the newest checkpoint count that can. The code has `returned` on these of the workers."""
        if self.fault or not self._looks:
            return
        ranks = range(self._ranks)
        self._passers |= {r for r in ranks if r * workers // len(ranks) in returned} - self._savers
        found, current = self._found, self._current
        is_as_before = found and found.absent and self._is_like(found, len(ranks))
        for serial, own in sorted(self._open.items(), reverse=True):
            if own.written_at is None or self._savers & own.index.absent:
                continue
            is_due = serial > 1 or is_as_before or self.now >= own.written_at + _DOUBTED_AFTER_S
            if is_due or own.index.absent <= self._passers:
                self._open = {n: other for n, other in self._open.items() if n > serial}
                return self._let_count(own.index)
        if current and current.is_in_doubt and current.absent <= self._passers:
            self._let_count(current)

    def _let_count(self, index: Index) -> None:
        index.is_in_doubt = bool(index.absent - self._passers)
        if not index.is_in_doubt:
            index.spare = None
        elif (before := self._current) and before is not index:
            index.spare = replace(before, spare=None)
        self._replace(index)

    def restore(self, rank: int) -> Any:
        """Return the index that the rank is to read, and what damage has taken its place."""
        if (nth := self._restored[rank] + 1) not in self._given:
            if self._looks and rank not in self._savers and self._restored[0] < nth:
                self._passers.add(rank)  # rank 0 has saved before this point of the code
                self.settle()
            is_patient = self.now < self._asked_at.setdefault(nth, self.now) + _RESTORE_WAITS_S
            if is_patient and self._begun[rank] in self._open:
                return WAIT
            self._given[nth] = self._current
            for old in sorted(self._given)[1:-2]:  # or each of one rank's restores would keep files
                del self._given[old]
        if (index := self._given[nth]) and index.is_in_doubt and rank in index.absent:
            self._borrowers.add(rank)
            self._check_borrowers()
        if self.fault:
            return WAIT
        return [index and asdict(index), "" if index else self._damage]

    def restored(self, rank: int, ranks: int, damage: str) -> Any:
        if damage:  # the others may have loaded their parts already
            self._go_back(f"Its checkpoint was damaged ({damage}).")
            return WAIT
        self._restored[rank] += 1
        by_all = min(self._restored[other] for other in range(ranks))
        self._given = {nth: index for nth, index in self._given.items() if nth > by_all}
        return None

    def realign(self) -> None:
        """A launcher starts its processes again. The old ones may have died at different points."""
        self._begun, self._looks = Counter(dict.fromkeys(range(self._ranks), self._newest)), []
        self._open, self._given, self._asked_at, self._restored = {}, {}, {}, Counter()

    def vouch(self) -> None:
        """The attempt is about to give the trial its result."""
        if unsure := self._borrowers - self._passers:
            self._go_back(
                f"Rank {min(unsure)} was given the checkpoint of rank 0, and may have had a state of its own.",
                self._current and self._current.spare,
            )

    def close(self, parts: Iterable[str]) -> list[str]:
        """Return those that can be deleted, now that no process is left."""
        self._parts.update(parts)
        self._open, self._given = {}, {}
        return [] if self._damage and not self._current else self._unneeded(is_sure=True)

    def complaints(self) -> list[str]:
        counts = {self._begun[rank]: rank for rank in sorted(self._savers, reverse=True)}
        if len(counts) < 2:
            return []
        few, many = min(counts), max(counts)
        return [
            f"Rank {counts[many]} saved {plural(many, 'checkpoint')}, but rank {counts[few]} saved {few}. "
            "A checkpoint counts only once each of them has saved it. "
            "Call trial.checkpoint equally often on all ranks, or only on rank 0."
        ]

    def _replace(self, index: Index | None) -> None:
        self._commit(index)
        self._current = index

    def _go_back(self, why: str, to: Index | None = None) -> None:
        if not self.fault:
            where = "go back to the checkpoint before it" if to else "start over"
            self.fault = f"{why} All ranks {where}."
            self._replace(to)

    def _unneeded(self, is_sure: bool) -> list[str]:
        kept = [self._current, *self._given.values(), None if is_sure else self._found]
        needed = {part for index in kept if index for part in index.parts}
        for own in self._open.values():
            needed |= own.index.parts | own.index.gpus.keys()
        unneeded, self._parts = self._parts - needed, self._parts & needed
        return sorted(unneeded)
