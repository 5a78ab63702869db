"""The libraries that open their files in compiled code, and not with `open`."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.restore.patching import after_import
from .deciding import decide, to_read, to_write
from .folder_links import followed

_MAX_DEPTH = 3
_TABLES_S = 180.0  # after which a trial that makes MLflow's tables is taken to have died
Choice = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]  # from a path and its call


def _reads(path: Any, *_: Any) -> Any:
    return to_read(path, opens=True)


def _writes(path: Any, *_: Any) -> Any:
    return to_write(path)


def _by_h5py_mode(path: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    mode = args[2] if len(args) > 2 else kwargs.get("mode", "r")
    return _reads(path) if mode in ("r", None) else to_write(path, is_whole=mode == "w")


# By module: a function, the place and the keyword of its path, and what it does with that.
_CALLS: dict[str, list[tuple[str, int, str, Choice]]] = {
    "torch": [
        ("load", 0, "f", _reads),
        ("jit.load", 0, "f", _reads),
        ("jit.save", 1, "f", _writes),
        ("jit.RecursiveScriptModule.save", 1, "f", _writes),
    ],
    "safetensors": [
        ("serialize_file", 1, "filename", _writes),
        ("safe_open", 0, "filename", _reads),
    ],
    "h5py": [("File.__init__", 1, "name", _by_h5py_mode)],
}


def watch() -> None:
    """Outside a trial, the wrappers only pass each call on."""
    after_import("torch", _wrap_torch_save)
    after_import("mlflow.store.tracking.sqlalchemy_store", _take_turns)
    for module, calls in _CALLS.items():
        for call in calls:
            after_import(module, functools.partial(_wrap, *call))


def _wrap(dotted: str, place: int, keyword: str, choose: Choice, owner: Any) -> None:
    *parents, name = dotted.split(".")
    for parent in parents:
        owner = getattr(owner, parent, None)
    if not (real := getattr(owner, name, None)):  # a file of the user's may have a library's name
        return

    @functools.wraps(real, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > place:
            args = (*args[:place], choose(followed(args[place]), args, kwargs), *args[place + 1 :])
        elif keyword in kwargs:
            kwargs[keyword] = choose(followed(kwargs[keyword]), args, kwargs)
        return real(*args, **kwargs)

    setattr(owner, name, call)
    if getattr(home := sys.modules.get(real.__module__), name, None) is real:
        setattr(home, name, call)  # where pickle looks for it


def _take_turns(mlflow: Any) -> None:
    """MLflow makes its tables as it first opens a database. Two trials that do so at once break that."""

    @functools.wraps(real := mlflow.SqlAlchemyStore.__init__)
    def connect(self: Any, *args: Any, **kwargs: Any) -> None:
        with ExitStack() as turn:
            decide(lambda view: turn.enter_context(view.paths.claims.turn("/mlflow", _TABLES_S)))
            real(self, *args, **kwargs)

    mlflow.SqlAlchemyStore.__init__ = connect


def _wrap_torch_save(torch: Any) -> None:
    def is_model(value: Any, depth: int = _MAX_DEPTH) -> bool:
        """A module, a module's state, or an optimizer's."""
        if isinstance(value, dict):
            return (
                "_metadata" in getattr(value, "__dict__", ())
                or "param_groups" in value
                or (
                    depth > 0
                    and len(value) < 100
                    and any(is_model(v, depth - 1) for v in value.values())
                )
            )
        return isinstance(value, torch.nn.Module)

    @functools.wraps(real := torch.save)
    def save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(f, str | os.PathLike):
            is_shared = decide(lambda view: view.paths.ranks > 1)
            f = to_write(followed(f), is_model=is_model(obj), is_atomic=bool(is_shared))
            if is_shared:
                # Where every rank saves under one name, one whole copy is left, and not a mixture.
                with files.replacing(Path(os.path.realpath(f))) as file:
                    return real(obj, file, *args, **kwargs)
        return real(obj, f, *args, **kwargs)

    torch.save = torch.serialization.save = save
