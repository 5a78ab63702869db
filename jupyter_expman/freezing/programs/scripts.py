"""An existing program as the function of a run."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import files
from ...model.errors import ExpmanError, ScriptFailedError, no_such_file
from ...model.manifest import SCRIPT_MODULE
from ...receipts import parameters, pipe
from ...store import permissions
from . import placeholders
from .notebooks import assignments
from .notebooks.cells import Cell
from .parsers import known, of_hydra, values
from .parsers.delivery import SEED, Slot

STYLES = ("argparse", "hydra")
NOTEBOOK = ".ipynb"
_RUNNING = "EXPMAN_NOTEBOOK"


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
            _check_exit("script", end)


@dataclass(frozen=True)
class Notebook(Script):
    """Pickles name this class, so it is part of the storage format."""

    cells: list[Cell] = field(default_factory=list, hash=False, repr=False)
    mode: int = files.OPEN  # of its executed copies, which are as closed as it is

    def filled(self, params: Mapping[str, Any], trial: Any) -> list[Cell]:
        given = placeholders.in_params(params, trial)
        return assignments.Assignments(Path(self.path).name, self.cells).filled(given)

    def __call__(self, trial: Any, **params: Any) -> None:
        """Run the frozen cells in the notebook's own folder, as Jupyter would."""
        from .notebooks import kernel  # which imports Jupyter

        spec: Any = importlib.util.find_spec(SCRIPT_MODULE)
        path = Path(spec.origin)
        sys.argv = [spec.origin, *(str(placeholders.in_value(word, trial)) for word in self.args)]
        os.environ[_RUNNING] = os.path.realpath(path)
        path.parent.mkdir(parents=True, exist_ok=True)  # over SSH, only its frozen files were sent
        os.chdir(path.parent)

        def keep(executed: bytes) -> None:
            if not trial._order.rank:
                files.write(trial.dir / path.name, executed, mode=self.mode)

        if not permissions.is_closed(self.mode, beside=trial._folder.spec_file):
            constants = assignments.Assignments(path.name, self.cells).constants()
            parameters.tell_defaults({n: v for n, v in constants.items() if n not in params})
        try:
            kernel.run(path.name, self.filled(params, trial), keep)
        except SystemExit as end:
            _check_exit("notebook", end)
        except AssertionError as error:
            pipe.tell(*[["mismatch", str(error)]] * (assignments.OVERWRITTEN in str(error)))
            raise


def _check_exit(noun: str, end: SystemExit) -> None:
    if isinstance(end.code, int) and end.code:
        raise ScriptFailedError(f"The {noun} exited with code {end.code}.") from None
    if end.code:
        raise ScriptFailedError(f"The {noun} exited with: {end.code}") from None


def script(
    path: str | os.PathLike[str], style: str | None = None, args: Sequence[str] = ()
) -> Script:
    """Describe an existing Python script or notebook, so that `run` can sweep it unchanged.

    Args:
        path: The script's file, or the notebook's (.ipynb).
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
    is_notebook = file.suffix == NOTEBOOK
    if not file.is_file():
        raise ExpmanError(no_such_file(path, file, f"*{NOTEBOOK}" if is_notebook else "*.py"))
    if is_notebook and style:
        raise ExpmanError(f"A style is for a script, but {path} is a notebook. Leave it out.")
    if os.path.realpath(file) == os.environ.get(_RUNNING):
        raise ExpmanError(
            f"A trial of {file.name} would submit that notebook again, without end. Tag this cell skip-execution."
        )
    kind = Notebook if is_notebook else Script
    return kind(os.path.normpath(file), style, tuple(map(str, args)))
