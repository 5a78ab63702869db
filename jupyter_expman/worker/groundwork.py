"""What a worker does once, for every attempt that it will fork.

A fork copies each page that it touches, so a line costs many times as much there as here.
"""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
from typing import NamedTuple

from ..freezing import restore
from . import current, loaders, stacks
from .assignment import Assignment
from .trial import RunContext
from .writes import Writes, watch_torch


class Groundwork(NamedTuple):
    """Each fork has its own copy."""

    work: Assignment
    context: RunContext
    writes: Writes
    no_input: int


def lay(work: Assignment) -> Groundwork:
    """None of it changes what the worker itself imports or opens."""
    sys.stdout, sys.stderr = (
        open(fd, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        for fd in (1, 2)
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.enable(all_threads=False)
    stacks.answer_when_asked()
    restore.furnish(work.manifest)
    loaders.check_crowding(work.launch.cores, lambda text: current.current_trial()._warn(text))
    watch_torch()
    folder, launch = work.folder, work.launch
    return Groundwork(
        work,
        current.context(folder, work.spec, launch.version),
        Writes(folder.path, launch.workdir, is_shared=launch.ranks > 1),
        os.open(os.devnull, os.O_RDWR),
    )
