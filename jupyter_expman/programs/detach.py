"""Starts a local job in a session of its own, and prints its process id.

The job is not left as a child of the caller, since editors end a kernel's whole process tree.
"""

from __future__ import annotations

import os
import sys


def main(log: str, waits: str, *command: str) -> None:
    """If it `waits`, the command starts once the standard input closes. `job=` gets the job's id."""
    ready, close_on_exec = os.pipe()
    if pid := os.fork():
        os.close(close_on_exec)
        if failure := os.read(ready, 4096):
            sys.exit(failure.decode())
        print(pid)
        return
    try:
        os.setsid()
        out = os.open(f"{log}-{os.getpid()}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.dup2(out, 1)
        os.dup2(out, 2)
        if waits:
            os.close(close_on_exec)
            os.read(0, 1)
        os.execvp(command[0], [f"job={os.getpid()}" if w == "job=" else w for w in command])
    except OSError as error:
        os.write(close_on_exec, str(error).encode())
