"""An existing program as the function of a run."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...model.errors import ExpmanError, ScriptFailedError, no_such_file
from ...model.manifest import SCRIPT_MODULE
from . import placeholders
from .parsers import known, of_hydra, values
from .parsers.delivery import SEED, Slot

STYLES = ("argparse", "hydra")


@dataclass(frozen=True)
class Script:
    """Pickles name this class, so it is part of the storage format."""

    path: str
    style: str | None
    args: tuple[str, ...]
    has_parser: bool = (
        False  # it imports one that we know, so it can be checked before it is queued
    )
    respelled: tuple[str, ...] = ()  # the parameters whose numbers were typed otherwise, as 1.10 is

    @property
    def __name__(self) -> str:
        return Path(self.path).stem

    def slots(self, params: Mapping[str, Any], trial: Any) -> list[Slot]:
        """The seed is last, out of the way of a script that counts its words."""
        given = values.plain(placeholders.in_params(params, trial))
        return [
            Slot(name, name, given[name], [self._word(name, given[name])])
            for name in sorted(given, key=lambda name: name == SEED)
        ]

    def _word(self, name: str, value: Any) -> str:
        if self.style == "hydra":
            return of_hydra.override(name, value)
        return f"--{name}={values.literal(value)}"

    def __call__(self, trial: Any, **params: Any) -> None:
        """Run the frozen script in this process, as `python script.py` would."""
        spec: Any = importlib.util.find_spec(SCRIPT_MODULE)
        slots = self.slots(params, trial)
        fixed = [str(placeholders.in_value(word, trial)) for word in self.args]
        sys.argv = [spec.origin, *fixed, *(word for slot in slots for word in slot.words)]
        sys.orig_argv = [sys.executable, *sys.argv]
        namespace = vars(sys.modules["__main__"])
        namespace.update(__file__=spec.origin, __spec__=None)
        try:
            with known.delivering(os.path.basename(self.path), slots, lambda: str(trial.dir)):
                exec(spec.loader.get_code(SCRIPT_MODULE), namespace)
        except SystemExit as end:
            if isinstance(end.code, int) and end.code:
                raise ScriptFailedError(f"The script exited with code {end.code}.") from None
            if end.code:
                raise ScriptFailedError(f"The script exited with: {end.code}") from None


def script(
    path: str | os.PathLike[str], style: str | None = None, args: Sequence[str] = ()
) -> Script:
    """Describe an existing Python script, so that `run` can sweep it unchanged.

    Args:
        path: The script's file.
        style: How a parser that is not known gets the parameters: "argparse" (`--name=value`, the
            default) or "hydra" (`name=value`). A known parser gets them in its own way.
        args: Fixed arguments for every trial's command line, such as a subcommand.

    >>> expman.run(expman.script("train.py"), {"optim.lr": [0.1, 0.01]})
    """
    if style not in (None, *STYLES):
        raise ExpmanError(f"There is no style {style!r}. Choose from: {', '.join(STYLES)}.")
    if isinstance(args, str):
        raise ExpmanError("Give args as a list of words, as in args=['fit', '--quiet'].")
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise ExpmanError(no_such_file(path, file, "*.py"))
    return Script(os.path.normpath(file), style, tuple(map(str, args)))
