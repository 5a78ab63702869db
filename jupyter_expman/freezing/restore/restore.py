"""Turns an attempt's process into the place where the function was frozen."""

from __future__ import annotations

import builtins
import importlib
import os
import sys
import types
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ... import shared_disk
from ...model.manifest import Manifest
from ...model.spec import Param, readable
from ...store.layout import ADDED_OBJECTS
from ..capture import pickling, process_settings
from . import included
from .importer import FrozenImporter, remember_source
from .patching import after_import, import_first_with

_FROZEN_MAIN = "jupyter_expman.programs.frozen_main"


def furnish(manifest: Manifest) -> None:
    """Provide what a notebook had: `display`, progress bars, and its cells' text for tracebacks."""
    vars(builtins).setdefault("display", _display)
    after_import("tqdm.notebook", _draw_as_text)
    sources = {module["path"]: module["source"] for module in manifest.modules.values()}
    for filename, text in {**manifest.cells, **sources}.items():
        remember_source(filename, text)


def enter(
    manifest: Manifest,
    workdir: str,
    copies: Mapping[str, Path],
    stamps: Mapping[str, int],
    *,
    is_changed: bool,
) -> None:
    """Set up the working folder, the imports and the included files."""
    os.chdir(workdir)
    sys.argv, sys.orig_argv = [manifest.name], [sys.executable, manifest.name]
    if manifest.modules:
        import_first_with(FrozenImporter(manifest.modules))
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    main.__spec__ = ModuleSpec(_FROZEN_MAIN, None)  # which `spawn` imports in its place
    if manifest.modes:
        process_settings.put_back(manifest.modes)
    if copies:
        included.redirect(copies, stamps, is_changed=is_changed)


def import_as_the_notebook_did(manifest: Manifest) -> None:
    """An import can register an environment, a file format or a method that the function needs."""
    for name in manifest.notebook_imports:
        try:
            importlib.import_module(name)
        except Exception as error:
            print(
                f"The notebook imports {name}, but this trial could not import it and continues without it: {error!r}",
                file=sys.stderr,
            )


def load(
    function_file: Path, objects_file: Path, params: Mapping[str, Param]
) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Return the function and one trial's parameters."""
    # The objects go first, so that a corrected function's classes replace those stored with them.
    given = values(objects_file, params)
    function, definitions = pickling.load(function_file, to_cpu=False)
    # With these in `__main__`, plain pickle and torch.save work on notebook classes.
    vars(sys.modules["__main__"]).update(definitions)
    return function, given


def values(objects_file: Path, params: Mapping[str, Param]) -> dict[str, Any]:
    homes = {
        name: p.get("file", "")
        for name, p in params.items()
        if isinstance(p, dict) and "object" in p
    }
    objects = {}
    for home in set(homes.values()):
        path = objects_file.with_name(ADDED_OBJECTS) / home if home else objects_file
        if home:  # it may be newer than what this host knows of its folder
            shared_disk.shows(path)
        objects[home] = pickling.load(path, to_cpu=False)
    return {
        name: value_of(param, objects.get(homes.get(name), [])) for name, param in params.items()
    }


def value_of(param: Param, objects: list[Any]) -> Any:
    if isinstance(param, dict) and "object" in param:
        return objects[param["object"]]
    return readable(param)


def _display(*objects: Any, **_: Any) -> None:
    print(*objects, sep="\n")


def _draw_as_text(notebook: Any) -> None:
    """A widget would leave the log at 0%."""
    plain = sys.modules["tqdm.std"]
    vars(notebook).update(
        tqdm=plain.tqdm, tqdm_notebook=plain.tqdm, trange=plain.trange, tnrange=plain.trange
    )
