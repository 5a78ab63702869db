"""Serves imports from a run's frozen modules, in place of today's files."""

from __future__ import annotations

import builtins
import linecache
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from ...model.manifest import FrozenModule


class FrozenImporter:
    """Modules keep their `__file__`, so paths relative to it mean what they meant before."""

    def __init__(
        self, modules: Mapping[str, FrozenModule], own_builtins: dict[str, Any] | None = None
    ) -> None:
        self._modules, self._builtins = modules, own_builtins

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        module = self._modules.get(fullname)
        if module is None:
            return None
        loader = _Loader(fullname, module, self._builtins) if module["path"] else None
        spec = ModuleSpec(fullname, loader, origin=module["path"] or None)
        spec.has_location = bool(module["path"])
        spec.submodule_search_locations = module["package_dirs"]
        return spec


class _Loader(SourceFileLoader):
    def __init__(
        self, name: str, module: FrozenModule, own_builtins: dict[str, Any] | None
    ) -> None:
        super().__init__(name, module["path"])
        self._source, self._builtins = module["source"], own_builtins

    def exec_module(self, module: ModuleType) -> None:
        if self._builtins:
            vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)

    def get_source(self, fullname: str) -> str:
        return self._source

    def get_code(self, fullname: str | None) -> Any:
        return compile(self._source, self.path, "exec", dont_inherit=True)


def remember_source(filename: str, text: str) -> None:
    """Make tracebacks quote this text. With no modification time, it is never read again."""
    lines = [f"{line}\n" for line in text.split("\n")]
    linecache.cache[filename] = (len(text), None, lines, filename)


class Borrowed:
    """A private set of frozen modules. Inside a `with`, imports are served from it."""

    def __init__(self, modules: Mapping[str, FrozenModule]) -> None:
        self._tops = {name.partition(".")[0] for name in modules}
        # What their functions import as they run, long after the `with`, is frozen too.
        self._importer = FrozenImporter(modules, {**vars(builtins), "__import__": self._import})
        self._own: dict[str, ModuleType] = {}
        self._live: dict[str, ModuleType] = {}

    def _swap(self, replacements: dict[str, ModuleType]) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self._tops]
        taken = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(replacements)
        return taken

    def __enter__(self) -> None:
        self._live = self._swap(self._own)
        sys.meta_path.insert(0, self._importer)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self._importer)
        self._own = self._swap(self._live)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        is_ours = level or name.partition(".")[0] in self._tops
        with self if is_ours and self._importer not in sys.meta_path else nullcontext():
            return __import__(name, globals, locals, fromlist, level)
