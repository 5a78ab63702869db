"""Tells whether the functions of a module in this process still match its file."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from ...model.manifest import FrozenModule
from . import bytecode


def difference(name: str, frozen: FrozenModule) -> str | None:
    """Name a function in which the imported module differs from this source."""
    module = sys.modules.get(name)
    if module is None or not frozen["path"]:
        return None
    try:
        compiled = compile(frozen["source"], frozen["path"], "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return "its syntax"
    on_disk = {_behaviour(code) for code in bytecode.nested(compiled)}
    for function in _functions(module):
        code = function.__code__
        if code.co_filename == module.__file__ and not on_disk >= set(
            map(_behaviour, bytecode.nested(code))
        ):
            return function.__qualname__
    return None


def _behaviour(code: CodeType) -> tuple[object, ...]:
    """Without line numbers, so that a new comment is no difference."""
    constants = tuple(repr(c) for c in code.co_consts if not isinstance(c, CodeType | frozenset))
    return code.co_name, code.co_code, code.co_names, constants


def _functions(module: ModuleType) -> Iterator[FunctionType]:
    for value in list(vars(module).values()):
        is_own_class = isinstance(value, type) and value.__module__ == module.__name__
        members = vars(value).values() if is_own_class else [value]
        yield from (member for member in members if isinstance(member, FunctionType))
