"""Starts local jobs, each in a session of its own, and prints their process ids.

A job is not left as a child of the caller, since editors end a kernel's whole process tree.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would take as long as all else here
if TYPE_CHECKING:
    from typing import NoReturn


def main(log: str, names: str, *command: str) -> None:
    """Each job's name ends its command line, in which the word `job=` gets its id."""
    for count, name in enumerate(names.split(",")):
        try:
            print(_start(log, [*command, name]), flush=True)
        except OSError as error:
            sys.exit(0 if count else str(error))


def _start(log: str, command: list[str]) -> int:
    ready, close_on_exec = os.pipe()
    if not (pid := os.fork()):
        _become(log, command, close_on_exec)
    os.close(close_on_exec)
    with open(ready, "rb") as pipe:
        if failure := pipe.read():
            raise OSError(failure.decode())
    return pid


def _become(log: str, command: list[str], failures: int) -> NoReturn:
    try:
        os.setsid()
        out = os.open(f"{log}-{os.getpid()}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.dup2(out, 1)
        os.dup2(out, 2)
        os.execvp(command[0], [f"job={os.getpid()}" if w == "job=" else w for w in command])
    except OSError as error:
        os.write(failures, str(error).encode())
    os._exit(1)
