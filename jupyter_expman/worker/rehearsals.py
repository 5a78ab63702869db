"""Starts a script or a command as its trials will, as far as its parser, and reports what that says."""

from __future__ import annotations

import json
import os
import select
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from .. import files
from ..freezing.programs import placeholders
from ..freezing.programs.commands import Command
from ..freezing.programs.parsers import rehearsal
from ..freezing.programs.parsers.delivery import Slot, without
from ..freezing.programs.scripts import Script
from ..model.errors import ExpmanError, KeptAsTextError, MissingProgramError
from ..receipts import pipe
from ..receipts.parameters import Parameters
from ..store.layout import CONFIG_DIR

_TIMEOUT_S = 90.0


class _StandIn(placeholders.Example):
    def _warn(self, text: str) -> None:
        pass


def rehearse(
    program: Script | Command, trials: list[dict[str, Any]], config: tuple[str, bytes] | None
) -> None:
    """Raise if it would not get its values. Where the program does not get as far as its parser, nothing is held against it."""
    with tempfile.TemporaryDirectory(prefix="expman-check-") as scratch:
        trial = _StandIn()
        trial.dir = os.path.join(scratch, "trial-dir")
        os.mkdir(trial.dir)
        trial.config = config and Path(scratch, CONFIG_DIR, config[0])
        if config:
            files.write(trial.config, config[1])
        (fixed, _), *others = (_line(program, params, trial) for params in trials)
        alike = [rehearsal.packed(slots) for words, slots in others if words == fixed]
        Path(scratch, rehearsal.OTHERS).write_text(json.dumps(alike))
        listener, said, stops = pipe.Listener(), Parameters(), []
        if not (pid := os.fork()):
            os.environ.update({pipe.VARIABLE: listener.address, rehearsal.VARIABLE: scratch})
            os.environ["TMPDIR"] = tempfile.tempdir = scratch
            _run(program, trials[0], trial)
        give_up, is_over = time.monotonic() + _TIMEOUT_S, False
        while not (is_over or said.mismatch):
            is_over = bool(os.waitpid(pid, os.WNOHANG)[0]) or time.monotonic() > give_up
            select.select([listener], [], [], 0 if is_over else 0.01)
            for fact in listener.facts():
                stops += fact[1:] * (fact[0] == "stopped")
                said.hear(fact)
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    if texts := said.texts & {*getattr(program, "respelled", ())}:
        raise KeptAsTextError(*texts)
    if problem := said.mismatch or (said.unread() if stops[:1] == [True] else ""):
        # A parser may look for a file that only the job's prologue provides.
        is_about_a_path = "refuses" in problem and "/" in problem.partition("It was given")[0]
        raise (MissingProgramError if is_about_a_path else ExpmanError)(problem)


def _line(
    program: Script | Command, params: dict[str, Any], trial: Any
) -> tuple[list[str], list[Slot]]:
    """Return the words that no parser writes again, and the slots."""
    if isinstance(program, Script):
        return [], program.slots(params, trial)
    words, slots = program.line(params, trial)
    return without(words, slots), slots


def _run(program: Script | Command, params: dict[str, Any], trial: Any) -> NoReturn:
    try:
        os.setpgid(0, 0)
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        program(trial, **params)
        pipe.tell(["stopped", True])
    finally:
        os._exit(0)
