"""Answers the questions of an attempt's processes. Its leader keeps it, or else its only worker."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ... import files
from ...link.messages import Answer, Ask, Start
from ...log import logged
from ...model.errors import ExpmanError
from ...store.checkpoint_index import Shelf
from .. import exit_status
from ..assignment import Assignment
from .ledger import WAIT, Ledger

Reply = Callable[[Answer], None]


class Keys:
    """What torch's own store does for a process group. Values are bytes, as Latin-1."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def set(self, key: str, value: str) -> None:
        self._values[key] = value

    def get(self, keys: list[str]) -> Any:
        return [self._values[key] for key in keys] if self.check(keys) else WAIT

    def check(self, keys: list[str]) -> bool:
        return all(key in self._values for key in keys)

    def add(self, key: str, amount: int) -> int:
        self._values[key] = str(total := int(self._values.get(key, 0)) + amount)
        return total

    def append(self, key: str, value: str) -> None:
        self._values[key] = self._values.get(key, "") + value

    def compare_set(self, key: str, expected: str, desired: str) -> str:
        if self._values.get(key, "") == expected:
            self._values[key] = desired
        return self._values.get(key, expected)

    def delete(self, key: str) -> bool:
        return self._values.pop(key, None) is not None

    def count(self) -> int:
        return len(self._values)


class Names:
    """Of the ranks that save a file under one name, the lowest has the last word."""

    def __init__(self) -> None:
        self._lowest: dict[str, int] = {}
        self._writing: dict[str, int] = {}

    def take(self, name: str, rank: int) -> Any:
        self._lowest[name] = min(rank, self._lowest.get(name, rank))
        if self._lowest[name] < rank:
            if self._writing.get(name) == rank:  # it was killed while it wrote, and started again
                self.release(name)
            return False
        return self._writing.setdefault(name, rank) == rank or WAIT

    def release(self, name: str) -> None:
        self._writing.pop(name, None)


class Board:
    def __init__(self, work: Assignment, order: Start) -> None:
        self._work, self._order = work, order
        self._subjects: dict[str, object] = {"keys": Keys(), "names": Names()}
        self._waiting: list[tuple[Ask, Reply]] = []
        self._ledger: Ledger | None = None
        self._has_lost_a_rank = False

    def hear(self, ask: Ask, reply: Reply) -> None:
        is_ours = ask.attempt == [self._order.trial, self._order.attempt]
        if not ask.question:
            gone = ask.number, reply
            self._waiting = [pair for pair in self._waiting if (pair[0].number, pair[1]) != gone]
        elif is_ours and not self._answer(ask, reply):
            self._waiting.append((ask, reply))

    def tend(self) -> exit_status.Fields | None:
        """Answer those that wait, if their time has come. Return why the attempt must end, if it must."""
        self._waiting = [pair for pair in self._waiting if not self._answer(*pair)]
        fault = self._ledger and self._ledger.fault
        return exit_status.starts_over(fault) if fault else None

    def lose_a_rank(self) -> None:
        self._has_lost_a_rank = True

    def close(self, *, have_all_returned: bool) -> list[str]:
        """Return its warnings."""
        if not self._ledger:
            return []
        with logged("remove the parts of old checkpoints", OSError):
            self._shelf.remove(self._ledger.close(self._shelf.parts()))
        return self._ledger.complaints() if have_all_returned else []

    def _answer(self, ask: Ask, reply: Reply) -> bool:
        try:
            subject = self._subjects.get(ask.subject) or self._checkpoints()
            if (value := getattr(subject, ask.question)(*ask.arguments)) is WAIT:
                return False
            reply(Answer(ask.number, value))
        except (OSError, ValueError, ExpmanError) as error:
            reply(Answer(ask.number, None, str(error), getattr(error, "errno", None) or 0))
        return True

    def _checkpoints(self) -> Ledger:
        """Only now is it certain that the trial has moved to its home."""
        if not self._ledger:
            order, folder = self._order, self._work.folder
            home = max(order.home, folder.homes().get(order.trial, 0))
            self._shelf = shelf = Shelf(folder.home(home), order.trial, order.restarts)
            try:
                found, damage = shelf.read(), ""
            except files.DamagedError as error:
                found, damage = None, str(error)
            numbers = order.attempt, self._work.launch.version
            self._ledger = Ledger(found, damage, shelf.parts(), *numbers, shelf.write)
        self._ledger.now, self._ledger.has_lost_a_rank = time.monotonic(), self._has_lost_a_rank
        return self._ledger
