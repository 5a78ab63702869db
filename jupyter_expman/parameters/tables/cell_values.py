"""Reads a file's cells as values, refusing those that can be read in two ways."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import Any

from ...model.errors import ExpmanError
from .. import words
from ..distributions import KINDS
from . import numerals
from .numerals import Notation, UnclearError
from .sheet import Callee, Sheet, Text, Unreadable

GUARDED = re.compile(r"'\s*[-=+@]")  # which keeps a spreadsheet from taking text for a formula

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "falsch", "faux", "falso"), False),
    **dict.fromkeys(("inf", "+inf", "infinity"), math.inf),
    **dict.fromkeys(("-inf", "'-inf", "-infinity", "'-infinity"), -math.inf),
    "nan": math.nan,
}
_MISSING = re.compile(r"n/?a|n\.a\.|null|<na>|\\n|[-\u2013\u2014?.]+", re.IGNORECASE)
_FORMULA_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|N/A|NV|#+)")


def read(sheet: Sheet, callee: Callee) -> None:
    """Replace each `Text` with its value."""
    texts = {
        name: dict.fromkeys(cell for cell in cells if isinstance(cell, Text))
        for name, cells in sheet.columns.items()
    }
    marks = {
        mark
        for name, own in texts.items()
        for text in own
        if (mark := numerals.decimal_mark(text, sheet.delimiter, callee.kinds.get(name)))
    }
    for name, cells in sheet.columns.items():
        for row, cell in enumerate(cells):
            if isinstance(cell, Unreadable):
                raise ExpmanError(f"In {sheet.place(row)}, {name} is {cell}. {cell.advice}")
        own = texts[name]
        notation = Notation(own, callee.kinds.get(name), marks, sheet.delimiter)
        are_codes = any(re.fullmatch(r"0\d+", text) for text in own)  # such as 007
        has_numbers = not are_codes and (
            any(map(numerals.readings, own))
            or (sheet.is_typed_in and any(type(cell) in (int, float) for cell in cells))
        )
        values = {}
        for text in own:
            try:
                is_code = are_codes and text.isdigit()
                values[text] = str(text) if is_code else _value(str(text), notation, has_numbers)
            except UnclearError as error:
                row = next(n for n, cell in enumerate(cells) if cell is text)
                raise ExpmanError(f"In {sheet.place(row)}, {name} is {text}, {error}") from None
        cells[:] = [values[cell] if isinstance(cell, Text) else cell for cell in cells]


def _value(text: str, notation: Notation, has_numbers: bool) -> Any:
    as_text = f"For the text, write '{text}' with the quotes."
    if text == "None" or text.lower() in _WORDS:
        return _WORDS.get(text.lower())
    if (number := notation.number(text)) is not None:
        return number
    if text[0] in "[({" or text[0] == text[-1] == "'":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if not words.is_one_word(text):  # such as (baseline)
                return words.literal(text, lambda word: _WORDS.get(word.lower(), word))
    if text[0] in "[({" and sum(map(text.count, "[({")) != sum(map(text.count, "])}")):
        raise UnclearError(f"whose bracket is never closed. {as_text}")
    if GUARDED.match(text):
        return text[1:]
    if _FORMULA_ERROR.fullmatch(text) or text.startswith("="):
        raise UnclearError(
            f"which is a spreadsheet's formula or its error. Give the value. {as_text}"
        )
    if text.startswith(tuple(kind + sign for kind in KINDS for sign in "(:")):
        raise UnclearError("but a table cannot sample from a distribution. Give one value.")
    if has_numbers and _MISSING.fullmatch(text):
        raise UnclearError(
            f"among numbers. Leave the cell empty for the function's default, or write None. {as_text}"
        )
    if has_numbers and re.search(r"(?:^|\s)[-+\u2212$€£(~<>]*\.?\d", text):
        raise UnclearError(f"which is not a number, unlike other values in its column. {as_text}")
    return text
