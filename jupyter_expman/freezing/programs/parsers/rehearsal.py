"""The check before queueing: starts a program, and stops it as soon as its parser has returned.

The program must change nothing. So it is also stopped before it writes a file, starts a process or
opens a connection, and once it has spent some time on anything but imports.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

from ....receipts import pipe
from ...capture import side_effects
from .delivery import SEED, Delivery, Slot, unseen, without

VARIABLE = "EXPMAN_REHEARSAL"  # a scratch folder, with the other trials' slots in a file
OTHERS = "others.json"
_OWN_TIME_S = 2.0
_TICK_S = 0.05
_OTHERS_TIME_S = 5.0


def packed(slots: list[Slot]) -> list[Any]:
    return [[s.name, s.key, _tagged(s.value), s.words, s.is_ours] for s in slots]


def _tagged(value: Any) -> Any:
    """JSON has no tuples, and only text as keys."""
    if isinstance(value, dict):
        return {"dict": _tagged(list(value.items()))}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_tagged(item) for item in value]}
    return value


def unpacked(fields: list[Any]) -> list[Slot]:
    return [Slot(name, key, _untagged(value), *rest) for name, key, value, *rest in fields]


def _untagged(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, inside),) = value.items()
    if kind == "dict":
        return dict(_untagged(inside))
    return (tuple if kind == "tuple" else list)(map(_untagged, inside))


class Rehearsal(Delivery):
    def __init__(self, program: str, slots: list[Slot], folder: Callable[[], str]) -> None:
        super().__init__(program, slots, folder)
        self._scratch, self._own_s, self._has_forked = os.environ[VARIABLE], 0.0, False
        self._is_forking = False
        side_effects.forestall(_stop, self._scratch)
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK_S, _TICK_S)

    def _tick(self, _: int, frame: FrameType | None) -> None:
        is_importing = any(f.f_code.co_name == "_find_and_load" for f in side_effects.frames(frame))
        self._own_s += 0 if is_importing or self.is_busy or self._is_forking else _TICK_S
        if self._own_s > _OWN_TIME_S:
            _stop()

    def withdraw(self) -> None:
        _stop()

    def before_turn(self, words: list[str]) -> list[str]:
        """At the first parser, go on once for each trial, in a fork."""
        if self._has_forked:
            return words
        self._has_forked = self._is_forking = True
        with open(os.path.join(self._scratch, OTHERS)) as file:
            others = [unpacked(one) for one in json.load(file)]
        give_up = time.monotonic() + _OTHERS_TIME_S
        for slots in [self.slots, *others]:
            if not (child := os.fork()):
                self._is_forking = False
                signal.setitimer(signal.ITIMER_REAL, _TICK_S, _TICK_S)
                return words if slots is self.slots else self._become(slots, words)
            with suppress(ChildProcessError):  # the program may ignore its children
                os.waitpid(child, 0)
            if time.monotonic() > give_up:
                break
        _stop()

    def _become(self, slots: list[Slot], words: list[str]) -> list[str]:
        own = [word for slot in slots for word in slot.words]
        sys.argv[:] = without(unseen(sys.argv), self.slots) + own
        words, self.slots = without(words, self.slots) + own, slots
        return words

    def took(self, slots: list[Slot], *, is_last: bool) -> None:
        super().took(slots, is_last=is_last)
        if is_last or not any(self.is_due(s) and s.name != SEED for s in self.slots):
            _stop(has_read_all=True)

    def fail(self, text: str) -> NoReturn:
        try:
            super().fail(text)
        finally:
            _stop()


def _stop(*, has_read_all: bool = False) -> NoReturn:
    pipe.tell(["stopped", has_read_all])
    os._exit(0)
