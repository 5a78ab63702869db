"""Finds the function that a command line names."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ..freezing.scripts import script
from ..grammar.values import look_up
from ..model.errors import ExpmanError, no_such_file, suggest


def find(
    target: str, namespace: Mapping[str, Any] | None, style: str | None = None
) -> Callable[..., Any]:
    """Resolve `train` in a notebook; and anywhere `train.py`, `train.py:train` or `package.module:train`."""
    if target.endswith(".py") and "=" not in target:
        return script(target, style)
    if style:
        raise ExpmanError(f"--style is for a script, such as train.py, and {target} is none.")
    where, colon, name = target.rpartition(":")
    if colon:
        module = _import(where)
        if not hasattr(module, name):
            raise ExpmanError(f"{where} has no function {name!r}.{suggest(name, dir(module))}")
        function = getattr(module, name)
    elif namespace is None or "=" in target:
        example = "train.py:train" if namespace is None else "train"
        raise ExpmanError(
            f"{target!r} does not name a function. Name it first, as in: run {example} lr=0.1,0.01"
        )
    else:
        function = look_up(target, namespace)
    if not callable(function):
        raise ExpmanError(f"{target} is not a function: its type is {type(function).__name__}.")
    found: Callable[..., Any] = function
    return found


def _import(where: str) -> ModuleType:
    path = Path(where).absolute() if where.endswith(".py") else None
    if path and not path.is_file():
        raise ExpmanError(no_such_file(where, path, "*.py"))
    # As for `python train.py`: the file's neighbours can be imported.
    folder = str(path.parent if path else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = importlib.import_module(path.stem if path else where)
    except (Exception, SystemExit) as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(folder)
        ]
        place = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
        raise ExpmanError(
            f"Importing {where} failed{place}: {type(error).__name__}: {error}"
        ) from None
    if path and Path(getattr(module, "__file__", None) or "").resolve() != path.resolve():
        raise ExpmanError(
            f"{where} has the name of another module that is in use ({path.stem}). Rename the file."
        )
    return module
