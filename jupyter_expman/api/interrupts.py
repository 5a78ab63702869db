"""Keeps an interrupt out of work that it would leave broken, such as an import."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_S = 20.0  # after which the work is taken to hang, and an interrupt gets through


@contextmanager
def held_back(*, then_raise: bool = True) -> Iterator[None]:
    """An interrupt during the block is raised after it, or dropped."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    give_up, heard = time.monotonic() + PATIENCE_S, []

    def hear(*_: object) -> None:
        if time.monotonic() > give_up:
            raise KeyboardInterrupt
        heard.append(True)

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if heard and then_raise:
        raise KeyboardInterrupt
