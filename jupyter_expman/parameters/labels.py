"""Stores parameters' values: a plain one as itself, any other as a short label beside its pickle."""

from __future__ import annotations

import ast
import functools
import inspect
import numbers
import re
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple

from ..log import logger
from ..model import settings
from ..model.spec import Drawn, Param, RunSpec, is_distribution, shown

_LENGTH = 60
_LITERAL_LENGTH = 1000  # a literal is kept whole, as `where` and `params` read it back


class Stored(NamedTuple):
    """A value that is in its stored form already."""

    param: Param


def as_typed(param: Param) -> str:
    """Write a stored value as one would type it. An object is its label, in angle brackets."""
    if isinstance(param, dict):
        return (
            str(param["show"])
            if param.get("literal") or is_distribution(param)
            else f"<{param['show']}>"
        )
    is_word = isinstance(param, str) and re.fullmatch(r"[A-Za-z][\w./-]*", param)
    is_plain = is_word and str(param).lower() not in ("true", "false", "none", "inf", "nan")
    return str(param) if is_plain else repr(param)


def encode(name: str, values: list[Any], objects: list[tuple[str, Any]]) -> list[Param]:
    """Add to `objects` those that JSON cannot hold. Different values get different labels."""
    encoded: list[Param] = []
    alike: dict[Any, list[Any]] = {}
    for value in values:
        if value is None or type(value) in (bool, int, float, str):
            encoded.append(value)
            continue
        if isinstance(value, Stored):
            encoded.append(value.param)
            continue
        label = _label(value)
        if isinstance(label["show"], str) and not label.get("literal"):
            others = alike.setdefault(label["show"], [])
            place = next(
                (n for n, other in enumerate(others[:100]) if _same(other, value)), len(others)
            )
            others[place : place + 1] = [value]
            label["show"] += f" #{place + 1}" if place else ""
        objects.append((name, value))
        encoded.append({**label, "object": len(objects) - 1})
    return encoded


class Column(NamedTuple):
    values: list[Any]  # each once
    places: list[int | None]  # of each cell's value


def distinct(cells: list[Any], empty: Any) -> Column:
    column, known = Column([], []), dict[Hashable, int]()
    for cell in cells:
        if cell is empty:
            column.places.append(None)
            continue
        if (key := _key(cell)) not in known:
            known[key] = len(column.values)
            column.values.append(cell)
        column.places.append(known[key])
    return column


def _key(value: Any) -> Hashable:
    """Plain data is the same if it is equal and of the same types. An object is only itself."""
    if isinstance(value, Stored):
        return Stored, repr(value.param)
    if type(value) in (list, tuple):
        return type(value), *map(_key, value)
    if type(value) is dict:
        return dict, *map(_key, value.items())
    return id(type(value)), repr(value) if isinstance(value, numbers.Number | str) else id(value)


def identity(param: Param) -> Hashable:
    """Return what tells a value from the others of its parameter, also after a trip through JSON."""
    label = shown(param)
    return type(label).__name__, label if label == label else "nan", isinstance(param, dict)


def repeated(values: list[Param]) -> str | None:
    counts = Counter((isinstance(shown(value), bool), shown(value)) for value in values)
    return next((str(label) for (_, label), count in counts.items() if count > 1), None)


def _same(a: Any, b: Any) -> bool:
    with suppress(Exception):  # arrays, among others, do not answer with a yes or a no
        return a is b or (a == b) is True
    return False


def _label(value: Any) -> dict[str, Any]:
    if getattr(value, "ndim", None) == 0 and isinstance(item := value.item(), numbers.Real | str):
        return {"show": item}
    text = " ".join(_text(value).split())
    with suppress(ValueError, SyntaxError, TypeError):
        if len(text) <= _LITERAL_LENGTH and _same(ast.literal_eval(text), value):
            return {"show": text, "literal": True}
    return {"show": text if len(text) <= _LENGTH else text[: _LENGTH - 1] + "…"}


def _text(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(shape := getattr(value, "shape", None), tuple) and shape:
        return f"{type(value).__name__} {'×'.join(map(str, shape))}"
    if isinstance(value, functools.partial):
        given = [*map(_text, value.args), *(f"{k}={_text(v)}" for k, v in value.keywords.items())]
        return f"{_text(value.func)}({', '.join(given)})"
    if isinstance(name := getattr(value, "__name__", None), str):
        return _lambda_text(value) if name == "<lambda>" else name
    if type(value) in (list, tuple) and not all(
        isinstance(v, int | float | str) for v in value[:_LENGTH]
    ):
        inside = ", ".join(map(_text, value[:_LENGTH]))
        return f"[{inside}]" if type(value) is list else f"({inside}{',' * (len(value) == 1)})"
    try:
        text = repr(value)
    except Exception as error:
        logger.warning("Could not make a label for a %s. %r", type(value).__name__, error)
        return type(value).__name__
    text = re.sub(r"<class '(?:\w+\.)*(\w+)'>", r"\1", text)
    return re.sub(r"<(?:function )?(?:[\w<>]+\.)*([\w<>]+)[^<>]*? at 0x\w+>", r"\1", text)


def _lambda_text(function: Any) -> str:
    """Return its source, where it is the only one on its line."""
    with suppress(OSError, SyntaxError, TypeError):
        lambdas = [
            node
            for node in ast.walk(ast.parse("".join(inspect.findsource(function)[0])))
            if isinstance(node, ast.Lambda) and node.lineno == function.__code__.co_firstlineno
        ]
        if len(lambdas) == 1:
            return ast.unparse(lambdas[0])
    return "lambda"


def trial_label(spec: RunSpec, number: int, drawn: Drawn | None) -> str:
    """Name a trial by its number and its swept parameters."""
    swept = ", ".join(settings.worded(spec, number, drawn, over=()))
    return f"{number}: {swept}" if swept else f"trial {number}"
