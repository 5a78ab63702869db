"""Lists what some code assigns to. That tells who made a change, where a fresh import cannot."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from .leaves import Place

_ANY_KEY = ...
_CHANGING = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}
_CHANGING |= {"sort", "fit", "fit_transform", "set_params", "load_state_dict"}
_CHANGING |= {"merge_from_file", "merge_from_list", "merge_with"}
Target = tuple[str, Place]  # the function that it is in, or ""; and the names that lead to it


@functools.lru_cache(maxsize=4096)
def targets(source: str) -> list[Target]:
    with suppress(SyntaxError, ValueError):  # a cell that failed
        return [found for found in _targets(ast.parse(source), "") if found[1]]
    return []


def _targets(node: ast.AST, function: str) -> Iterator[Target]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            function = function or node.name
        case ast.Global(names=names):
            yield from ((function, ("", name)) for name in names)
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            yield function, _chain(node)
        case ast.Call(func=ast.Name(id="setattr"), args=[owner, name, _]):
            yield function, _chain(ast.Subscript(owner, name))
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _CHANGING:
            yield function, (*_chain(owner), _ANY_KEY)
    for child in ast.iter_child_nodes(node):
        yield from _targets(child, function)


def _chain(node: ast.expr) -> Place:
    match node:
        case ast.Name(id=name):
            return (name,)
        case ast.Attribute(value=owner, attr=name):
            return *_chain(owner), name
        case ast.Subscript(value=owner, slice=key):
            return *_chain(owner), key.value if isinstance(key, ast.Constant) else _ANY_KEY
        case ast.Call(func=ast.Name(id="vars"), args=[owner]):
            return _chain(owner)
    return (_ANY_KEY,)


class Assigned:
    def __init__(self, chains: Iterable[Place], aliases: Collection[tuple[str, str]] = ()) -> None:
        """`aliases` pairs a name in the code with the module or the container that it stands for."""
        self._pairs = {chain[-2:] for chain in chains if len(chain) > 1}
        self._pairs |= {
            (module, key) for own, key in self._pairs for name, module in aliases if name == own
        }

    def has(self, place: Place, value: Any = None, *, by_any_key: bool = True) -> bool:
        """Tell whether the code sets this place, or changes a container on the way to it."""
        names = (place[0].rpartition(".")[2], *place[1:])
        steps = [*itertools.pairwise(names), ("", names[1]), (place[0], names[1])]
        is_container = not isinstance(value, int | float | str | None)
        steps += [
            (name, _ANY_KEY) for name in (place[0], *names[: len(names) - (not is_container)])
        ]
        return not self._pairs.isdisjoint(s for s in steps if by_any_key or s[1] is not _ANY_KEY)
