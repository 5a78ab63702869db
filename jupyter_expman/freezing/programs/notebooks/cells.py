"""A notebook's cells, the names that their statements use, and edits to those statements."""

from __future__ import annotations

import ast
import dis
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypedDict

from ...capture import bytecode

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SEES_ALL = {"globals", "locals", "vars", "eval", "exec"}
_LOADING_MAGICS = {"run", "store"}


class Cell(TypedDict):
    """Pickles hold these, so they are part of the storage format."""

    kind: str
    source: str
    tags: list[str]
    python: str  # what runs, line for line, with each magic as a call


class Edit(NamedTuple):
    """Its places are as `ast` has them: a line from 1, and a byte in that line."""

    start: tuple[int, int]
    end: tuple[int, int]
    text: str


def statements(cells: Iterable[Cell]) -> Iterator[tuple[int, ast.stmt]]:
    """Yield those at the top level, each with its cell's place."""
    for place, cell in enumerate(cells):
        yield from ((place, statement) for statement in ast.parse(cell["python"]).body)


def span(node: ast.stmt | ast.expr) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def edited(text: str, edits: Iterable[Edit]) -> str:
    lines = text.encode().split(b"\n")
    for (first, start), (last, end), new in sorted(edits, reverse=True):
        joined = lines[first - 1][:start] + new.encode() + lines[last - 1][end:]
        lines[first - 1 : last] = joined.split(b"\n")
    return b"\n".join(lines).decode()


def end_in_source(cell: Cell, node: ast.stmt) -> tuple[int, int]:
    """Return the end of a statement's last line. A magic may go on for more lines than its Python."""
    lines, last = cell["source"].split("\n"), span(node)[1][0]
    while last < len(lines) and lines[last - 1].endswith("\\") and not is_plain(cell, node):
        last += 1
    return last, len(lines[last - 1].encode())


def is_plain(cell: Cell, node: ast.stmt) -> bool:
    """Tell whether a statement ends where its Python does, which a magic does not."""
    last = span(node)[1][0] - 1
    return cell["source"].split("\n")[last] == cell["python"].split("\n")[last]


class Names(NamedTuple):
    """The notebook's variables in one statement."""

    read: set[str]  # as it runs, before it has bound them itself
    later: set[str]  # by the functions that it defines
    bound: set[str]
    bound_later: set[str]
    may_read_any: bool
    may_bind_any: bool
    loads_any: bool  # from elsewhere, whatever it reads


def names_in(statement: ast.stmt) -> Names:
    module = ast.Module([statement], [])
    code = compile(module, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    read, later, bound = set[str](), set[str](), set[str]()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            read |= {step.argval} - bound
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL", "DELETE_NAME"):
            bound.add(step.argval)
        elif isinstance(step.argval, type(code)):
            inside = set(bytecode.globals_read(step.argval))
            later |= inside
            read |= set() if isinstance(statement, DEFINITIONS) else inside - bound
    if "get_ipython" in read:  # as in `!python train.py --lr {lr}`
        texts = (n.value for n in ast.walk(statement) if isinstance(n, ast.Constant))
        read |= {word for text in texts for word in re.findall(r"\w+", str(text))}
    nodes = [*ast.walk(statement)]
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    imports_all = any(isinstance(node, ast.alias) and node.name == "*" for node in nodes)
    loads_any = imports_all or ("get_ipython" in read and bool(_LOADING_MAGICS & read))
    reads_any, binds_any = bool(_SEES_ALL & (read | later)), bool(_SEES_ALL & read)
    return Names(read, later, bound, declared, reads_any, binds_any, loads_any)
