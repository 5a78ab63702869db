"""What a function's compiled code reads, assigns and imports, and the values that it holds."""

from __future__ import annotations

import dis
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple


class Variable(NamedTuple):
    name: str
    label: str  # the words that name it to the user
    value: Any
    is_default: bool = False  # of a parameter


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def renamed(code: CodeType, filename: str) -> CodeType:
    constants = tuple(
        renamed(c, filename) if isinstance(c, CodeType) else c for c in code.co_consts
    )
    return code.replace(co_filename=filename, co_consts=constants)


def globals_read(code: CodeType) -> list[str]:
    found = []
    for part in nested(code):
        # A class body reads globals and its own names with the same operation, as in `lr = lr`.
        own = {"__name__", "__annotations__"}
        for step in dis.get_instructions(part):
            if step.opname == "STORE_NAME":
                own.add(step.argval)
            elif step.opname == "LOAD_GLOBAL" or (
                step.opname == "LOAD_NAME" and step.argval not in own
            ):
                found.append(step.argval)
    return list(dict.fromkeys(found))


def globals_assigned(code: CodeType) -> set[str]:
    steps = (step for part in nested(code) for step in dis.get_instructions(part))
    return {step.argval for step in steps if step.opname == "STORE_GLOBAL"}


def globals_named(function: FunctionType, words: Iterable[str]) -> dict[str, Any]:
    """Return the globals that only strings name: for `eval`, `globals()`, or pandas as `@name`."""
    code, known = function.__code__, function.__globals__
    texts = [text for part in nested(code) for text in _texts(part.co_consts)]
    read = globals_read(code)
    names = (
        re.findall(r"@([A-Za-z]\w*)", " ".join(texts))
        if {"query", "eval"} & {n for part in nested(code) for n in part.co_names}
        else []
    )
    if {"globals", "eval"} & set(read):
        captured = _texts([function.__defaults__, *(known.get(name) for name in read)])
        names += re.findall(r"\b[A-Za-z]\w*", " ".join([*texts, *words, *captured]))
    kernels = {"In", "Out", "exit", "quit", "open", "get_ipython"}
    return {name: known[name] for name in sorted(set(names) - kernels) if name in known}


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


def variables(definition: Any) -> Iterator[Variable]:
    """Yield a class's attributes and bases, or a function's globals, closure and defaults."""
    owner = definition.__qualname__
    if not isinstance(definition, FunctionType):
        for name, value in vars(definition).items():
            if name not in ("__dict__", "__weakref__", "_abc_impl"):
                if not isinstance(value, MemberDescriptorType):
                    yield Variable(name, f"The class attribute {owner}.{name}", value)
        yield Variable("", f"A base class of {owner}", definition.__bases__)
        return
    code = definition.__code__
    for name in globals_read(code):
        if name in definition.__globals__:
            yield Variable(
                name, f"The global {name!r} that {owner} uses", definition.__globals__[name]
            )
    for name, cell in zip(code.co_freevars, definition.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            yield Variable(name, f"The variable {name!r} that {owner} captures", cell.cell_contents)
    positional = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional, reversed(definition.__defaults__ or ()), strict=False))
    for name, value in {**defaults, **(definition.__kwdefaults__ or {})}.items():
        yield Variable(name, f"The default of {owner}'s parameter {name!r}", value, is_default=True)


def _texts(value: Any, depth: int = 3) -> Iterator[str]:
    if isinstance(value, str):
        yield value[:1000]
    elif depth and isinstance(value, list | tuple | dict):
        for member in islice(value.values() if isinstance(value, dict) else value, 1000):
            yield from _texts(member, depth - 1)
