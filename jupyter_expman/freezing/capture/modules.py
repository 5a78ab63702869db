"""Finds the user's own modules that a function needs, and reads their source."""

from __future__ import annotations

import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from ...log import logged, logger
from ...model.manifest import FrozenModule
from . import bytecode

_OWN = ("__main__", __name__.partition(".")[0])


@cache
def is_local(path: str) -> bool:
    """Tell the user's files from those of Python and of installed packages."""
    real = Path(path).resolve()
    homes = (Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib"))
    installed = {"site-packages", "dist-packages"} & {*real.parts, *Path(path).parts}
    return not installed and not any(real.is_relative_to(home) for home in homes)


def is_users(namespace: Mapping[str, Any]) -> bool:
    file = namespace.get("__file__")
    return namespace.get("__name__") == "__main__" or (isinstance(file, str) and is_local(file))


def collect(
    names: Iterable[str], warn: Callable[[str], None] = logger.warning, *, whole: bool = True
) -> tuple[dict[str, FrozenModule], list[str]]:
    """Follow imports from `names`, importing nothing. Return local modules, and the libraries.

    With `whole`, a package brings all its parts, since they may import each other by computed names.
    """
    importlib.invalidate_caches()
    modules: dict[str, FrozenModule] = {}
    libraries = set()
    seen: set[str] = set()
    todo = list(names)
    while todo:
        name = todo.pop()
        top = name.partition(".")[0]
        if not name or name in seen or top in _OWN:
            continue
        seen.add(name)
        if not is_local_package(top):
            if top not in sys.stdlib_module_names:
                libraries.add(name)
        elif (spec := _find(name)) and (module := _read(spec, warn)):
            modules[name] = module
            todo += [name.rpartition(".")[0], *_needed_by(name, module, whole)]
    return dict(sorted(modules.items())), sorted(libraries)


def is_local_package(top: str) -> bool:
    spec = _find(top)
    if spec is None:
        return False
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return bool(places) and all(place and is_local(place) for place in places)


def _find(name: str) -> ModuleSpec | None:
    spec: ModuleSpec | None = getattr(sys.modules.get(name), "__spec__", None)
    if spec is not None and spec.name == name:
        return spec
    parent = name.rpartition(".")[0]
    with logged(f"find the module {name}", ImportError, ValueError):
        if not parent:
            return importlib.util.find_spec(name)
        if (above := _find(parent)) and above.submodule_search_locations is not None:
            # Under its short name, since a namespace package would look for an imported parent.
            return PathFinder.find_spec(
                name.rpartition(".")[2], list(above.submodule_search_locations)
            )
    return None


def _read(spec: ModuleSpec, warn: Callable[[str], None]) -> FrozenModule | None:
    places = spec.submodule_search_locations
    package_dirs = None if places is None else [os.path.abspath(place) for place in _places(places)]
    if not spec.has_location or spec.origin is None:
        return {"path": "", "source": "", "package_dirs": package_dirs} if package_dirs else None
    if not spec.origin.endswith(".py"):
        return None  # compiled modules load from where they are
    try:
        source = importlib.util.decode_source(Path(spec.origin).read_bytes())
    except (SyntaxError, UnicodeError, FileNotFoundError) as error:
        warn(
            f"The module {spec.name} could not be read, so the run has no copy of it ({error}). "
            f"If the trials import it, restore {spec.origin} or save it as UTF-8, and submit again."
        )
        return None
    return {"path": os.path.abspath(spec.origin), "source": source, "package_dirs": package_dirs}


def is_edited(frozen: FrozenModule) -> bool:
    if not frozen["path"] or frozen["path"].endswith(".ipynb"):  # no file has that source
        return False
    with logged(f"check {frozen['path']} for edits", OSError, SyntaxError, UnicodeError):
        return importlib.util.decode_source(Path(frozen["path"]).read_bytes()) != frozen["source"]
    return False


def _places(places: Iterable[str]) -> list[str]:
    # Iterating over a namespace package's path would search again, under the short name.
    return list(getattr(places, "_path", places))


def _needed_by(name: str, module: FrozenModule, whole: bool) -> Iterator[str]:
    dirs = module["package_dirs"]
    with suppress(SyntaxError, ValueError):
        code = compile(module["source"], module["path"], "exec", dont_inherit=True)
        yield from bytecode.imports(code, name if dirs else name.rpartition(".")[0])
    for folder in dirs if whole and dirs and module["path"] else ():
        for child in Path(folder).iterdir():
            is_module = child.suffix == ".py" or (child / "__init__.py").is_file()
            if is_module and child.stem.isidentifier() and not child.stem.startswith("__"):
                yield f"{name}.{child.stem}"
