"""Answers the questions of an attempt's processes. Its leader keeps it, or else its only worker."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ... import files
from ...link.messages import Answer, Ask, Start
from ...log import logged
from ...model import events as ev
from ...model.errors import ExpmanError
from ...model.status import WITH_RESULT, Status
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
    def __init__(self, work: Assignment, order: Start, workers: int = 1) -> None:
        self._work, self._order, self._workers = work, order, workers
        self._returned: set[int] = set()  # the workers whose function or program has ended well
        self._subjects = {"keys": Keys(), "names": Names(), "returned": self._returned}
        self._waiting: list[tuple[Ask, Reply]] = []
        self._ledger: Ledger | None = None

    def hear(self, ask: Ask, reply: Reply) -> None:
        is_ours = ask.attempt == [self._order.trial, self._order.attempt]
        if not ask.question:
            gone = ask.number, reply
            self._waiting = [pair for pair in self._waiting if (pair[0].number, pair[1]) != gone]
        elif is_ours and not self._answer(ask, reply):
            self._waiting.append((ask, reply))

    def tend(self) -> exit_status.Fields | None:
        """Answer those that wait, if their time has come. Return why the attempt must end, if it must."""
        self._settle()
        self._waiting = [pair for pair in self._waiting if not self._answer(*pair)]
        fault = self._ledger and self._ledger.fault
        return exit_status.goes_back(fault) if fault else None

    def _settle(self) -> None:
        if self._ledger:
            with logged("let a checkpoint count", OSError):
                self._checkpoints().settle(self._returned, self._workers)

    def close(self, end: ev.AttemptEnded, *, have_all_returned: bool) -> ev.AttemptEnded:
        """Return the end with its warnings, or another if a rank may have had the wrong state."""
        if not (ledger := self._ledger):
            return end
        self._returned.update(range(self._workers) if end.status is Status.COMPLETE else ())
        self._settle()
        if end.status in WITH_RESULT:
            with logged("drop a checkpoint that is in doubt", OSError):
                ledger.vouch()
        with logged("remove the parts of old checkpoints", OSError):
            self._shelf.remove(ledger.close(self._shelf.parts()))
        if ledger.fault and end.status in WITH_RESULT:
            fields = exit_status.goes_back(ledger.fault)
            return replace(end, **fields, returned={}, output="none", output_sha256="")
        return replace(end, warnings=end.warnings + ledger.complaints() * have_all_returned)

    def _answer(self, ask: Ask, reply: Reply) -> bool:
        try:
            is_ledgers = ask.subject not in self._subjects
            subject = self._checkpoints() if is_ledgers else self._subjects[ask.subject]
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
        self._ledger.now = time.monotonic()
        return self._ledger
