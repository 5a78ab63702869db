"""Finds what the user's modules hold when they have just been imported, by importing them in a fork."""

from __future__ import annotations

import importlib
import io
import os
import pickle
import random
import select
import signal
import sys
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from ....model.manifest import FrozenModule
from ...restore.importer import Borrowed
from ...restore.patching import replace_built_in, replace_open
from .. import side_effects
from . import leaves
from .leaves import Place

_TIMEOUT_S = 20.0
# A value that differs between two imports, such as the time or a random number, is left out.
_ZONES = ("EAST-14:01", "WEST+12")
_known: dict[int, Fresh] = {}


class Fresh:
    def __init__(self, one: dict[Place, str], other: dict[Place, str]) -> None:
        self.modules = {place[0] for place in one.keys() & other.keys() if len(place) == 1}
        self.digests = {
            place: digest if other.get(place) == digest else leaves.OPAQUE
            for place, digest in one.items()
            if len(place) > 1
        }


def imported(frozen: Mapping[str, FrozenModule], names: list[str]) -> Fresh:
    """A module whose import fails, or takes too long, is not among the result's `modules`."""
    key = hash(repr([frozen, names, os.getcwd(), sorted(os.environ.items())]))
    if key not in _known:
        forks = [_begin(frozen, names, zone) for zone in _ZONES if hasattr(os, "fork")]
        give_up = time.monotonic() + _TIMEOUT_S
        one, other = [_result(*fork, give_up) for fork in forks] or [{}, {}]
        _known.clear()
        _known[key] = Fresh(one, other)
    return _known[key]


def _begin(frozen: Mapping[str, FrozenModule], names: list[str], zone: str) -> tuple[int, int]:
    theirs, ours = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a fork beside threads, for which there is the timeout
        if not (pid := os.fork()):
            _import(frozen, names, zone, ours)
    os.close(ours)
    return pid, theirs


def _import(frozen: Mapping[str, FrozenModule], names: list[str], zone: str, out: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        sys.stdin = sys.stdout = sys.stderr = open(nothing, "r+")  # noqa: SIM115
        os.environ["TZ"] = zone
        time.tzset()
        random.seed()
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # the kernel's threads are not in this process
            torch.default_generator.seed()
        found: dict[Place, str] = {}
        _change_nothing()
        Borrowed(frozen).__enter__()
        for name in names:
            with suppress(BaseException):
                importlib.import_module(name)
        for module in filter(None, map(sys.modules.get, names)):
            found[module.__name__,] = ""
            found |= {p: leaves.digest(*rest) for p, *rest in leaves.of_module(module)}
        with open(out, "wb") as file:
            file.write(len(data := pickle.dumps(found)).to_bytes(8, "big") + data)
    finally:
        os._exit(0)


def _change_nothing() -> None:
    """A module may make its output folder, or begin its log. Any other change ends its import."""
    real = io.open

    def reading_open(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        writes = not isinstance(file, int) and not {*mode}.isdisjoint("wax")
        return real(os.devnull if writes else file, mode.replace("x", "w"), *args, **kwargs)

    def refuse() -> NoReturn:
        raise PermissionError("This import only compares the module's values.")

    replace_open(reading_open)
    replace_built_in("mkdir", lambda *_, **__: None, os)
    side_effects.forestall(refuse)


def _result(pid: int, source: int, give_up: float) -> dict[Place, str]:
    data = b""
    try:
        while len(data) < 8 + int.from_bytes(data[:8], "big"):
            is_ready = select.select([source], [], [], max(0, give_up - time.monotonic()))[0]
            if not (block := os.read(source, 1 << 20) if is_ready else b""):
                return {}
            data += block
        return dict(pickle.loads(data[8:]))
    finally:
        os.close(source)
        for end in (os.kill, os.killpg):
            with suppress(OSError):
                end(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.waitpid(pid, 0)
