"""What a function's compiled code reads, assigns and imports."""

from __future__ import annotations

import dis
from collections.abc import Iterator
from types import CodeType


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _names(code: CodeType, *operations: str) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname in operations]


def globals_read(code: CodeType) -> list[str]:
    found = []
    for part in nested(code):
        # A class body reads globals and its own names with the same operation.
        own = {"__name__", "__annotations__", *_names(part, "STORE_NAME")}
        found += _names(part, "LOAD_GLOBAL")
        found += [name for name in _names(part, "LOAD_NAME") if name not in own]
    return list(dict.fromkeys(found))


def globals_assigned(code: CodeType) -> set[str]:
    return {name for part in nested(code) for name in _names(part, "STORE_GLOBAL")}


def imports(code: CodeType, package: str = "") -> Iterator[str]:
    """Yield each name that the code may import, `a.b` for `from a import b` among them."""
    for part in nested(code):
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for index, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, members = steps[index - 2].argval, steps[index - 1].argval
                parents = package.rsplit(".", level - 1)[:1] if level else []
                name = ".".join(filter(None, [*parents, step.argval]))
                yield name
                yield from (f"{name}.{member}" for member in members or ())


def renamed(code: CodeType, filename: str) -> CodeType:
    constants = tuple(
        renamed(c, filename) if isinstance(c, CodeType) else c for c in code.co_consts
    )
    return code.replace(co_filename=filename, co_consts=constants)
