"""Patches a library as soon as a trial has imported it, and replaces built-in functions."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import io
import os
import pathlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def after_import(name: str, hook: Callable[[Any], object]) -> None:
    """This does not import the library for a trial that does not use it."""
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


class _Unpatched(threading.local):
    is_on = False  # this thread's calls are our own, and see the files as they are


unpatched = _Unpatched()
_HOME_OF_OPEN = sys.modules[io.open.__module__]
_latest_open: list[Callable[..., Any]] = [io.open]


class _BuiltIn(staticmethod):  # type: ignore[type-arg]
    def __reduce__(self) -> str:
        return str(self.__name__)  # as in pool.map(os.remove, paths)


def replace_built_in(name: str, function: Callable[..., Any], *owners: Any) -> None:
    """Like a built-in, the replacement does not become a method when a class keeps it."""
    old, new = getattr(owners[0], name), _BuiltIn(function)
    new.__module__ = owners[0].__name__
    # shutil asks these sets whether it may use a function on descriptors.
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        abilities.update([new] if old in abilities else [])
    for owner in owners:
        setattr(owner, name, new)
    if hasattr(accessor := getattr(pathlib, "_normal_accessor", None), name):
        setattr(accessor, name, new)  # Python 3.10 keeps its own references


def replace_open(function: Callable[..., Any]) -> None:
    """A notebook's `open` is frozen with its function, and finds Python's in the module that defines it."""
    replace_built_in("open", function, builtins, io, _HOME_OF_OPEN)
    _latest_open[0] = function


@contextmanager
def lending_open() -> Iterator[None]:
    """A library that is imported here and keeps `open`, as NumPy does, follows its later replacements."""

    @functools.wraps(real := io.open)
    def lent(*args: Any, **kwargs: Any) -> Any:
        return _latest_open[0](*args, **kwargs)

    replace_built_in("open", lent, builtins, io)
    try:
        yield
    finally:
        for owner in (builtins, io):
            vars(owner)["open"] = real
