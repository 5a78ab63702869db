"""Finds what the notebook has imported, which can matter to a function that never names it."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

# These serve the kernel, and a worker imports no Jupyter.
_OF_JUPYTER = ("IPython", "ipy", "jupyter", "anywidget", "traitlets", "google.colab", "__")


def cells() -> list[str]:
    """Return the code that the kernel has run. Of a program that is no notebook, it is its main file."""
    main = vars(sys.modules["__main__"])
    if "get_ipython" in main:
        return [cell for cell in main.get("_ih", ()) if isinstance(cell, str)]
    return ["".join(linecache.getlines(str(main.get("__file__"))))]


def find(function: Any) -> list[str]:
    """Of a program that is no notebook, it is the imports of the file that defines the function."""
    main = vars(sys.modules["__main__"])
    is_theirs = "get_ipython" in main or getattr(function, "__module__", "") == "__main__"
    sources = cells() if is_theirs else []
    # The history outlasts `%reset` and `del`, and each import costs every trial its time.
    names = dict.fromkeys(
        name
        for source in sources
        for name, bound in _imports_in(source)
        if bound in main or bound == "*"
    )
    return [
        name
        for name in names
        if name in sys.modules
        and name.partition(".")[0] not in sys.stdlib_module_names
        and not name.startswith(_OF_JUPYTER)
    ]


@functools.lru_cache(maxsize=4096)
def _imports_in(source: str) -> list[tuple[str, str]]:
    """Return each module, with a name that its import binds."""
    with suppress(SyntaxError, ValueError):  # a cell that failed
        return list(_outside_functions(ast.parse(source))) if "import" in source else []
    return []


def _outside_functions(node: ast.AST) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Import(names=aliases):
            yield from ((a.name, a.asname or a.name.partition(".")[0]) for a in aliases)
        case ast.ImportFrom(module=str(name), level=0, names=aliases):
            for alias in aliases:
                for module in (name, f"{name}.{alias.name}"):
                    yield module, alias.asname or alias.name
        case ast.Module() | ast.If() | ast.Try() | ast.ExceptHandler() | ast.With():
            for child in ast.iter_child_nodes(node):
                yield from _outside_functions(child)
