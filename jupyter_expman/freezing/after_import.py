"""Acts on a library as soon as a trial has imported it, without importing it for those that do not."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(name: str, hook: Callable[[Any], object]) -> None:
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
        _FINDER.hooks.setdefault(name, []).append(hook)


def import_first_with(finder: Any) -> None:
    """The hooks also see what this finder imports, such as a frozen checkout of a library."""
    others = [other for other in sys.meta_path if other is not _FINDER]
    sys.meta_path[:] = [_FINDER, finder, *others]


class _Finder:
    def __init__(self) -> None:
        self.hooks: dict[str, list[Callable[[Any], object]]] = {}
        self._looking = False

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self.hooks or self._looking:
            return None
        self._looking = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self._looking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                for hook in self.hooks.pop(fullname, []) if module.__name__ == fullname else ():
                    hook(module)

            spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


_FINDER = _Finder()
