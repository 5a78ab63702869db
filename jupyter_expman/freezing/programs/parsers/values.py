"""How a value is spelled on a command line, and whether a parser has returned that value."""

from __future__ import annotations

import ast
import json
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any

_WORDS = {
    True: ("true", "t", "yes", "y", "on", "1"),
    False: ("false", "f", "no", "n", "off", "0"),
    None: ("none", "null", "no", "off", ""),
}


def plain(value: Any) -> Any:
    """Return Python's own data for an array or a range, and the text of any other object."""
    if isinstance(value, Enum):
        return value.name
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    return value if isinstance(value, int | float | str | None) else str(value)


def is_many(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def items(value: Any) -> list[Any]:
    return list(value) if is_many(value) else [value]


def literal(value: Any) -> str:
    """Return text as it is, and anything else as a Python literal. That is JSON too, where it can be."""
    if isinstance(value, list | dict):
        with suppress(ValueError, TypeError):
            if ast.literal_eval(text := json.dumps(value, ensure_ascii=False)) == value:
                return text
    return str(value)


def spellings(value: Any) -> Iterator[str]:
    """Yield the ways in which people write a value, the most usual first."""
    yield literal(value)
    if value is None:
        yield from ("none", "null", "")
    elif isinstance(value, bool):
        yield from ("true", "1", "yes") if value else ("false", "0", "no", "")
    elif isinstance(value, float) and value.is_integer():
        yield str(int(value))  # 1e5 is a whole number, and `int` does not read "100000.0"
    elif isinstance(value, list | tuple | dict):
        with suppress(TypeError):
            yield json.dumps(value, ensure_ascii=False)
        if is_many(value):
            yield from (between.join(map(str, value)) for between in ", ")


def spelled(value: Any, read: Callable[[str], Any] | None) -> str:
    """Return the first spelling that `read` turns into the value, or else the most usual one."""
    for text in spellings(value) if read and not isinstance(value, str) else ():
        with suppress(Exception):  # the user's own converter may raise anything
            if read and is_same(read(text), value):
                return text
    return literal(value)


def whole(value: Any) -> Any:
    """For a parser that takes an int for a float, but not the reverse. To some, 1.0 means all and 1 means one."""
    is_whole = isinstance(value, float) and value.is_integer() and 1 < abs(value) < 2**53
    return int(value) if is_whole else value


def without_exponent(word: str) -> str:
    """As a word of its own, -1e-08 would be taken for an option."""
    with suppress(ArithmeticError):
        if word.startswith("-") and "e" in word:
            return format(Decimal(word), "f")
    return word


def is_same(got: Any, value: Any) -> bool:
    """A parser may leave a value as text, for the program to read. Only None and False must not stay text."""
    if isinstance(got, Enum):
        return is_same(got.value, value) or got.name.lower() == str(value).lower()
    if value is None:
        return got is None or (is_many(got) and not got)
    if is_many(got):
        if len(got) == len(given := items(value)) and all(map(is_same, got, given)):
            return True
        return len(got) == 1 and is_same(got[0], value)
    if isinstance(value, bool):
        return got == value if isinstance(got, int) else got is None if not value else got == "True"
    if isinstance(got, str):
        return got in spellings(value) or (
            isinstance(value, float) and got == without_exponent(str(value))
        )
    if isinstance(value, list | tuple):
        return (got is None and not value) or (
            hasattr(got, "tolist") and is_same(got.tolist(), value)
        )
    if isinstance(value, dict):
        return all(is_same(inside(got, str(key)), item) for key, item in value.items())
    if isinstance(got, PurePath):
        return got == PurePath(str(value))
    if isinstance(got, numbers.Real):
        with suppress(ValueError):  # the text is no number
            number = float(value) if isinstance(value, str) else value
            return bool(got == number or (math.isnan(got) and math.isnan(number)))
    return False


def may_stand_for(got: Any, value: Any) -> bool:
    """The program's own converter may make anything of a word, such as a class of its name.

    It must not cut a number short, or turn a word into a yes, a no or nothing that it does not say.
    """
    if isinstance(value, float) and isinstance(got, int) and math.isfinite(value):
        return got not in (math.floor(value), math.ceil(value))
    if isinstance(value, str) and isinstance(got, bool | None):
        return value.lower() in _WORDS[got]
    return type(value) in (int, float, str) and got is not None and not isinstance(got, bool)


MISSING: Any = object()


def inside(parsed: Any, dotted: str) -> Any:
    """Look a name up in a parser's result, whose levels may be objects, mappings or lists."""
    with suppress(Exception):  # each kind of configuration has its own error for a missing key
        return parsed[dotted] if isinstance(parsed, Mapping) else getattr(parsed, dotted)
    first, dot, rest = dotted.partition(".")
    if dot:
        return MISSING if (level := inside(parsed, first)) is MISSING else inside(level, rest)
    with suppress(Exception):
        return parsed[int(first)]
    return MISSING
