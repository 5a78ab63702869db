"""The command lines by which local jobs are known, and a successor's wait for the job before it.

Most successors only ever wait, so this imports nothing else of the package.
"""

from __future__ import annotations

import os
import sys
import time

import psutil

WAITS = "waits=1"
_AFTER = "after="
_NAMELESS_MS = 200


def command_line(pid: int) -> list[str]:
    """It is empty for a process that has ended, or is another user's."""
    try:
        process = psutil.Process(pid)
        for _ in range(_NAMELESS_MS):  # a command line reads as empty for an instant after an exec
            if process.uids().real != os.getuid() or process.status() == psutil.STATUS_ZOMBIE:
                break
            if words := process.cmdline():
                return words
            time.sleep(0.001)
    except psutil.Error:
        return []
    return []


def words_for_waiting(after: str) -> list[str]:
    return [WAITS, f"{_AFTER}{after}"] if after else []


def wait_for_turn() -> None:
    """A successor then starts again, without the word that shows it as waiting."""
    if WAITS in sys.argv:
        before = int(sys.argv[sys.argv.index(WAITS) + 1].removeprefix(_AFTER))
        name = sys.argv[-1].partition("-after")[0]
        while (words := command_line(before)) and words[-1].startswith(name):
            time.sleep(0.1)
        os.execv(sys.executable, [sys.executable, *(w for w in sys.argv if w != WAITS)])
