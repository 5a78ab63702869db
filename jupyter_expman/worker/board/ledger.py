"""Which of a shared trial's checkpoints counts, and which one each call of `restore` gets.

A rank's nth checkpoint belongs with the other ranks' nth. It counts once rank 0, and every other rank
that is known to save, has written its part.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from ...model.units import plural
from ...store.checkpoint_index import Index

WAIT: Any = object()  # in place of an answer: ask again later
_OTHERS_BEGIN_WITHIN_S = 1.0  # of rank 0's first checkpoint, if they save too
_RESTORE_WAITS_S = 60.0  # for the other parts of the checkpoint that the caller has just saved
_MOST_OPEN = 3


@dataclass
class _Open:
    index: Index
    written_at: float | None = None  # its first part


class Ledger:
    now, has_lost_a_rank = 0.0, False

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
        self._begun: Counter[int] = Counter()
        self._open: dict[int, _Open] = {}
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
            found = self._found
            self._savers = set(found.savers) if found and self._is_like(found, ranks) else {0}
        if rank not in self._savers:
            self._admit(rank, ranks, looks)
        if self.fault:
            return WAIT
        self._begun[rank] += 1
        if (serial := self._begun[rank]) > self._newest:
            if len(self._open) >= _MOST_OPEN:  # a rank that is far ahead must not fill the disk
                del self._open[max(self._open)]
            empty = Index(self._attempt, self._version, serial, looks, [""] * ranks, [""] * ranks)
            self._open[serial], self._newest = _Open(empty), serial
        return serial * (serial in self._open)

    def _is_like(self, index: Index, ranks: int) -> bool:
        return (len(index.notes), index.version) == (ranks, self._version)

    def _admit(self, rank: int, ranks: int, looks: int) -> None:
        """So far it was taken for a rank that saves nothing. Was it only slow?"""
        self._savers.add(rank)
        current, found = self._current, self._found
        is_new = current is not None and current is not found
        if current and is_new and looks > current.looks:
            self._begun[rank] = current.serial  # it has passed that point, and did not save
            return
        if found and self._is_like(found, ranks) and self._restored[rank]:
            if found.serial == 1 or not found.looks:
                self._start_over(
                    f"Its checkpoint was cut off before rank {rank} had saved its part."
                )
                return
        if current and is_new:
            self._open[current.serial] = _Open(current, self.now)
            self._replace(found if found and found.parts <= self._parts else None)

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
            index = own.index
            index.states[rank], index.notes[rank] = state, note
            own.written_at = self.now if own.written_at is None else own.written_at
            if self._savers <= set(index.savers):
                is_unsure = serial == 1 and not all(index.notes)
                if is_unsure and self.has_lost_a_rank:
                    return []
                if is_unsure and self.now < own.written_at + _OTHERS_BEGIN_WITHIN_S:
                    return WAIT
                self._open = {n: other for n, other in self._open.items() if n > serial}
                self._replace(index)
        return self._unneeded(self._savers_are_known)

    @property
    def _savers_are_known(self) -> bool:
        current = self._current
        return current is not None and (current.serial > 1 or all(current.notes))

    def restore(self, rank: int) -> Any:
        """Return the index that the rank is to read, and what damage has taken its place."""
        if (nth := self._restored[rank] + 1) not in self._given:
            is_patient = self.now < self._asked_at.setdefault(nth, self.now) + _RESTORE_WAITS_S
            if is_patient and self._begun[rank] in self._open:
                return WAIT
            self._given[nth] = self._current
            for old in sorted(self._given)[1:-2]:  # or each of one rank's restores would keep files
                del self._given[old]
        index = self._given[nth]
        return [index and asdict(index), "" if index else self._damage]

    def restored(self, rank: int, ranks: int, damage: str) -> Any:
        if damage:  # the others may have loaded their parts already
            self._start_over(f"Its checkpoint was damaged ({damage}).")
            return WAIT
        self._restored[rank] += 1
        by_all = min(self._restored[other] for other in range(ranks))
        self._given = {nth: index for nth, index in self._given.items() if nth > by_all}
        return None

    def realign(self) -> None:
        """A launcher starts its processes again. The old ones may have died at different points."""
        self._begun = Counter(dict.fromkeys(self._savers, self._newest))
        self._open, self._given, self._asked_at, self._restored = {}, {}, {}, Counter()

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

    def _start_over(self, why: str) -> None:
        if not self.fault:
            self._replace(None)
            self.fault = why

    def _unneeded(self, is_sure: bool) -> list[str]:
        kept = [self._current, *self._given.values(), None if is_sure else self._found]
        needed = {part for index in kept if index for part in index.parts}
        for own in self._open.values():
            needed |= own.index.parts | own.index.gpus.keys()
        unneeded, self._parts = self._parts - needed, self._parts & needed
        return sorted(unneeded)
