"""What a function will need of the machine where it runs: modules to import, and a device."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
import types
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...log import logged
from . import bytecode
from .bytecode import variables

_DEVICE = re.compile(r"(cpu|cuda)(:\d+)?")


def unconditional_imports(body: Iterable[ast.stmt]) -> Iterator[str]:
    for statement in body:
        match statement:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=str(name), level=0):
                yield name
        # What follows may not be reached, or may be found where nothing is looked for yet.
        if any(isinstance(n, ast.Return) for n in ast.walk(statement)) or "sys.path" in ast.unparse(
            statement
        ):
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                return


def imports(top: Any, definitions: Iterable[Any]) -> dict[str, bool]:
    found: dict[str, bool] = {}
    for function in (*definitions, top):
        if isinstance(function, types.FunctionType) and any(bytecode.imports(function.__code__)):
            with logged(f"read what {function.__qualname__} imports", OSError, SyntaxError):
                body = getattr(
                    ast.parse(textwrap.dedent(inspect.getsource(function))).body[0], "body", []
                )
                found |= dict.fromkeys(unconditional_imports(body), function is top)
    return found


def devices(top: Any, definitions: Iterable[Any], params: Collection[str]) -> dict[str, str]:
    """Find the captured variables, and their attributes and keys, that are named for a device."""
    found = {}
    for definition in definitions:
        for name, label, value, is_default in variables(definition):
            # A helper's default is there to be overridden, and so is one that a parameter is given for.
            if is_default and (definition is not top or name in params):
                continue
            inside = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            members = () if isinstance(value, types.ModuleType | type) else inside.items()
            candidates = [(label, name, value)]
            candidates += [
                (f"{label}, in its {k!r},", k, v) for k, v in members if k in ("device", "DEVICE")
            ]
            for words, key, item in candidates:
                is_plain = isinstance(item, str) or type(item).__name__ == "device"
                if "device" in key.lower() and is_plain and (match := _DEVICE.fullmatch(str(item))):
                    found[words] = match[1]
    return found
