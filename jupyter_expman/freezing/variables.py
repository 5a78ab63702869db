"""What a function or a class holds on to."""

from __future__ import annotations

import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from . import bytecode


class Variable(NamedTuple):
    name: str
    label: str  # the words that name it to the user
    value: Any
    is_default: bool = False  # of a parameter


def variables(definition: Any) -> Iterator[Variable]:
    owner = definition.__qualname__
    if not isinstance(definition, types.FunctionType):
        for name, value in vars(definition).items():
            if name not in ("__dict__", "__weakref__", "_abc_impl"):
                if not isinstance(value, types.MemberDescriptorType):
                    yield Variable(name, f"The class attribute {owner}.{name}", value)
        yield Variable("", f"A base class of {owner}", definition.__bases__)
        return
    code = definition.__code__
    for name in bytecode.globals_read(code):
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
