"""Lets what earlier releases have stored load today."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..model.events import Event

_PACKAGE = __name__.partition(".")[0]

# Stored pickles name the modules on the left. Add a line when you move one that a pickle can name.
MOVED = {
    "freezing.command_lines": "store.migrations",
    "freezing.commands": "freezing.programs.commands",
    "freezing.rebuild": "freezing.restore.rebuild",
    "freezing.scripts": "freezing.programs.scripts",
    "manager.track": "manager.launch.track",
    "search.distributions": "parameters.distributions",
    "search.grid": "parameters.grid",
    "worker.current": "trial.current",
    "worker.library_loop": "integrations.library_loop",
    "worker.trial": "trial.trial",
}


class Argument:
    """A frozen script of format 1 or 2 holds one of these for each of its arguments."""


class _Forward(Loader):
    def exec_module(self, module: ModuleType) -> None:
        home = MOVED[module.__name__.removeprefix(f"{_PACKAGE}.")]
        sys.modules[module.__name__] = importlib.import_module(f"{_PACKAGE}.{home}")


def moved_module(name: str) -> ModuleSpec | None:
    """It works by import, as users load their own pickles with `pickle.load` and `torch.load`."""
    return ModuleSpec(name, _Forward()) if name.removeprefix(f"{_PACKAGE}.") in MOVED else None


def add_codes(events: list[Event]) -> None:
    """Before format 3, a warning had only its words."""
    from ..model.events import Warned
    from ..model.spec import UNSEEN

    for event in events:
        if isinstance(event, Warned) and event.text.startswith("A trial finished, and neither"):
            event.code = UNSEEN
