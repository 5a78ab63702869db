"""Starts a process's delivery, and wraps each parser that we know as soon as it is imported."""

from __future__ import annotations

import atexit
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ....log import logged
from ....model.errors import ScriptFailedError
from ...restore.patching import after_import
from . import VARIABLE, delivery, rehearsal
from .delivery import Delivery, Slot

# By the library's module: the function that wraps it.
_WRAPPERS = {
    "argparse": "of_argparse:wrap",
    "jsonargparse": "of_argparse:wrap_jsonargparse",
    "click": "of_click:wrap",
    "typer.core": "of_click:wrap_typer",
    "absl.flags": "of_absl:wrap",
    "fire": "of_fire:wrap",
    "tyro": "of_tyro:wrap",
    "hydra": "of_hydra:wrap",
    "omegaconf": "of_hydra:wrap_omegaconf",
}
# A program that imports none of these is not worth starting before it is queued.
LIBRARIES = {name.partition(".")[0] for name in _WRAPPERS} | {
    *("transformers", "trl", "lightning", "pytorch_lightning"),
    *("configargparse", "simple_parsing", "rich_click", "tap"),
}


@functools.cache
def _watch() -> None:
    """Once for each process. Without a delivery, the wrappers only pass each call on."""
    for module, wrapper in _WRAPPERS.items():
        after_import(module, functools.partial(_wrap, *wrapper.split(":")))


def _wrap(module: str, function: str, library: Any) -> None:
    # It may be a file of the user's with that name.
    with logged(f"watch {library.__name__}", AttributeError):
        getattr(importlib.import_module(f".{module}", __package__), function)(library)


def _begin(program: str, slots: list[Slot], folder: Callable[[], str]) -> Delivery:
    kind = rehearsal.Rehearsal if rehearsal.VARIABLE in os.environ else Delivery
    delivery.active.append(own := kind(program, slots, folder))
    _watch()
    own.offer()
    return own


@contextmanager
def delivering(program: str, slots: list[Slot], folder: Callable[[], str]) -> Iterator[None]:
    """For a script that runs in this process, with `sys.argv` in place."""
    own = _begin(program, slots, folder)
    try:
        yield
    except Exception as error:
        own.end(error)
        raise
    finally:
        delivery.active.pop()


def for_children(slots: list[Slot], folder: str) -> dict[str, str]:
    """Return the variables by which each Python that a command starts finds its words."""
    return {VARIABLE: json.dumps([folder, rehearsal.packed(slots)])}


def _give_folder(folder: str, hydra: Any) -> None:
    delivery.active.append(Delivery("Hydra", [], lambda: folder))
    _wrap("of_hydra", "wrap", hydra)


def begin_in_child() -> None:
    folder, packed = json.loads(os.environ[VARIABLE])
    slots = rehearsal.unpacked(packed)
    own = [slot for slot in slots if slot.place_in(sys.argv[1:]) or not slot.words]
    start = sys.orig_argv[: 1 - len(sys.argv) or None]
    program = "python" if sys.argv[0] == "-c" else os.path.basename(start[-1])
    if not any(slot.words for slot in own):  # it may be any helper, whose refusals are its own
        return after_import("hydra", functools.partial(_give_folder, folder))
    begun = _begin(program, own, lambda: folder)

    @atexit.register
    def end() -> None:
        with suppress(ScriptFailedError):  # the worker has been told
            begun.end(getattr(sys, "last_value", None))
