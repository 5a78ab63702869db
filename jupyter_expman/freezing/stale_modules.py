"""Tells whether a module in this process still matches its file."""

from __future__ import annotations

import ast
import operator
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType

from ..model.manifest import FrozenModule
from . import bytecode

_CHANGING = {
    "append",
    "extend",
    "update",
    "add",
    "insert",
    "pop",
    "setdefault",
    "remove",
    "clear",
    "sort",
}


def difference(name: str, frozen: FrozenModule) -> str | None:
    """Name a function, or the values, in which the imported module differs from this source."""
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
            return f"the notebook has put its own {function.__qualname__} into the module"
        if code.co_filename == module.__file__ and not on_disk >= set(
            map(_behaviour, bytecode.nested(code))
        ):
            return function.__qualname__
    changed = []
    for path, value in _literals(tree, bytecode.globals_assigned(compiled)):
        with suppress(AttributeError, ValueError):  # an array does not answer with a yes or a no
            live = operator.attrgetter(path)(module)
            if (
                isinstance(live, type(value) | int | float | str | None)
                and repr(live) != repr(value)
                and live != value
            ):
                changed.append(f"{path}, which is {repr(live)[:200]} here")
    return "; ".join(changed) or None


def _behaviour(code: CodeType) -> tuple[object, ...]:
    """Without line numbers, so that a new comment is no difference."""
    constants = tuple(repr(c) for c in code.co_consts if not isinstance(c, CodeType | frozenset))
    return code.co_name, code.co_code, code.co_names, constants


def _functions(module: ModuleType) -> Iterator[FunctionType]:
    for value in list(vars(module).values()):
        is_own_class = isinstance(value, type) and value.__module__ == module.__name__
        members = vars(value).values() if is_own_class else [value]
        yield from (member for member in members if isinstance(member, FunctionType))


def _literals(tree: ast.Module, reassigned: set[str]) -> Iterator[tuple[str, object]]:
    """Yield what the module sets once to a literal, by dotted name: also in its classes and their instances."""
    touched = Counter(reassigned)
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                touched[name] += 1
            # The module may fill or change it by itself.
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                touched[name] += 1
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)) if (
                method in _CHANGING
            ):
                touched[name] += 1
    classes = {
        node.name: dict(_assigned(node.body))
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    }
    nodes = {
        f"{owner}.{name}": node
        for owner, members in classes.items()
        for name, node in members.items()
    }
    for name, node in _assigned(tree.body):
        nodes[name] = node
        if isinstance(node, ast.Call) and not node.args and touched[name] == 1:
            members = {
                **classes.get(ast.unparse(node.func), {}),
                **{str(k.arg): k.value for k in node.keywords},
            }
            nodes |= {f"{name}.{member}": value for member, value in members.items()}
    for path, node in nodes.items():
        with suppress(ValueError, TypeError):
            if touched[path.rpartition(".")[2]] <= 1 and (value := ast.literal_eval(node)) not in (
                {},
                [],
            ):
                yield path, value


def _assigned(body: list[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    for statement in body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=node):
                yield name, node
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as node):
                yield name, node
