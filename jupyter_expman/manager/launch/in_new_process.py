"""Submits a run in a process of its own, for a server, which must not import the user's code."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...clusters.schedulers import environment
from ...model.errors import ExpmanError

TIMEOUT_S = 300.0
_TO_WITHDRAW_S = 20.0
_PROGRAM = "jupyter_expman.commands.for_the_view"


def command(
    python: Sequence[str], variables: Mapping[str, str], folder: Path, words: list[str]
) -> dict[str, Any]:
    """Run `expman` with these words in the folder, and return its `--json` object."""
    with tempfile.TemporaryDirectory() as scratch:
        # Every user of the machine can read a command line, and a value may be a secret.
        asked, out, err = (Path(scratch, name) for name in ("asked", "out", "err"))
        asked.write_text(json.dumps([str(folder), words]), "ascii")
        # A pipe would stay open for as long as any process that the user's code leaves behind.
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = subprocess.Popen(
                [*python, "-m", _PROGRAM, str(asked)],
                cwd=folder.anchor,  # where none of the user's files can shadow a library
                env={**environment.for_local_job(), **variables},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        _wait(process)
        printed, said = (path.read_text("utf-8", "replace").splitlines() for path in (out, err))
    for line in reversed(printed):
        if line.startswith('{"format":'):
            reply: dict[str, Any] = json.loads(line)
            if reply["error"]:
                raise ExpmanError(reply["error"]["message"])
            return reply
    last = "\n".join(said[-5:])
    if _PROGRAM in last:
        raise ExpmanError(
            f"{shlex.join(python)} lacks jupyter-expman, or has an older version. Install it there, or choose another Python."
        )
    raise ExpmanError(
        f"The process that loads your code ended with exit code {process.returncode}, before it had submitted the run. {last}"
    )


def _wait(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(TIMEOUT_S)
    except subprocess.TimeoutExpired:
        _interrupt(process)
        raise ExpmanError(
            f"The submission took over {TIMEOUT_S:g} s, and was interrupted. A function's file is imported first, "
            'so any training at its top level belongs under `if __name__ == "__main__":`.'
        ) from None


def _interrupt(process: subprocess.Popen[bytes]) -> None:
    """An interrupted submission takes back what it has queued."""
    if not hasattr(os, "killpg"):
        return process.kill()
    os.killpg(process.pid, signal.SIGINT)
    try:
        process.wait(_TO_WITHDRAW_S)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
