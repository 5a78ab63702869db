"""Serves imports from a run's frozen modules, in place of today's files."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from ..model.manifest import FrozenModule


class FrozenImporter(MetaPathFinder):
    """Modules keep their `__file__`, so paths relative to it mean what they meant before."""

    def __init__(self, modules: Mapping[str, FrozenModule]) -> None:
        self._modules = modules

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        module = self._modules.get(fullname)
        if module is None:
            return None
        loader: Loader | None = _Loader(fullname, module) if module["path"] else None
        spec = ModuleSpec(fullname, loader, origin=module["path"] or None)
        spec.has_location = bool(module["path"])
        spec.submodule_search_locations = module["package_dirs"]
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, module: FrozenModule) -> None:
        super().__init__(name, module["path"])
        self._source = module["source"]

    def get_source(self, fullname: str) -> str:
        return self._source

    def get_code(self, fullname: str | None) -> Any:
        return compile(self._source, self.path, "exec", dont_inherit=True)


def remember_source(filename: str, text: str) -> None:
    """Make tracebacks quote this text. With no modification time, it is never read again."""
    lines = [f"{line}\n" for line in text.split("\n")]
    linecache.cache[filename] = (len(text), None, lines, filename)


@contextmanager
def borrowing(modules: Mapping[str, FrozenModule]) -> Iterator[None]:
    """Import the frozen modules for a while, then put back those that were imported before."""
    tops = {name.partition(".")[0] for name in modules}

    def take() -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in tops]
        return {name: sys.modules.pop(name) for name in names}

    importer = FrozenImporter(modules)
    live = take()
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        take()
        sys.modules.update(live)
