"""Tells whether a module in this process still matches its file."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType

from ..model.manifest import FrozenModule
from . import bytecode


def difference(name: str, frozen: FrozenModule) -> str | None:
    """Name a function or a constant in which the imported module differs from this source."""
    module = sys.modules.get(name)
    if module is None or not frozen["path"]:
        return None
    try:
        tree = ast.parse(frozen["source"])
        compiled = compile(tree, frozen["path"], "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return "its syntax"
    on_disk = {_behaviour(code) for code in bytecode.nested(compiled)}
    for function in _functions(module):
        code = function.__code__
        if function.__globals__.get("__name__") == "__main__":
            return f"that the notebook has put its {function.__qualname__} there"
        if code.co_filename == module.__file__ and not on_disk >= set(
            map(_behaviour, bytecode.nested(code))
        ):
            return function.__qualname__
    changed_by_itself = bytecode.globals_assigned(compiled)
    for constant, value in _constants(tree):
        live = getattr(module, constant, value)
        if constant not in changed_by_itself and (type(live) is not type(value) or live != value):
            return constant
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


def _constants(tree: ast.Module) -> Iterator[tuple[str, object]]:
    """Yield the names that the module sets once, to a number or a string."""
    stores = [
        n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    ]
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=node) if stores.count(name) == 1:
                with suppress(ValueError, TypeError):
                    if isinstance(value := ast.literal_eval(node), int | float | str):
                        yield name, value
