"""The time that goes into a run's records. In a job it is the file server's, whatever the node's clock says."""

from __future__ import annotations

import os
import time

_VARIABLE = "EXPMAN_CLOCK_SHIFT"
_shift_s = float(os.environ.get(_VARIABLE, 0))


def now() -> float:
    return time.time() + _shift_s


def shift(seconds: float) -> None:
    global _shift_s
    _shift_s, os.environ[_VARIABLE] = seconds, repr(seconds)
