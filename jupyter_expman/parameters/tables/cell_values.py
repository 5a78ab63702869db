"""Reads a file's cells as values, refusing those that can be read in two ways."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ...model.errors import ExpmanError
from .. import literals
from ..distributions import KINDS
from .sheet import Sheet, Text

GUARDED = re.compile(r"'\s*[-=+@]")  # which keeps a spreadsheet from taking text for a formula

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "falsch", "faux", "falso"), False),
    **dict.fromkeys(("inf", "+inf", "infinity"), math.inf),
    **dict.fromkeys(("-inf", "'-inf", "-infinity", "'-infinity"), -math.inf),
    "nan": math.nan,
}
_NUMBER = re.compile(r"([-+]?)(\d[\d.,_' ]*|[.,]\d+)([eE][-+]?\d{1,4})?( ?%)?", re.ASCII)
_TYPOGRAPHY = {
    **str.maketrans("\u2212\u2013\u202f\u2009\u2019", "--  '"),
    **{code + 0xFEE0: code for code in range(0x21, 0x7F)},  # full-width forms
}
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # one and a bit, or over a thousand
_MISSING = re.compile(r"n/?a|n\.a\.|null|<na>|\\n|[-\u2013\u2014?.]+", re.IGNORECASE)
_FORMULA_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|N/A|NV|#+)")
_LONGEST_NUMBER = 400


class _UnclearError(Exception):
    pass


def read(sheet: Sheet) -> None:
    """Replace each `Text` with its value."""
    texts = {cell for cells in sheet.columns.values() for cell in cells if isinstance(cell, Text)}
    marks = {mark for text in texts if (mark := _decimal_mark(text, sheet.delimiter))}
    if not marks and sheet.delimiter != ";":
        marks = {"."}
    for name, cells in sheet.columns.items():
        own = dict.fromkeys(cell for cell in cells if isinstance(cell, Text))
        are_codes = any(re.fullmatch(r"0\d+", text) for text in own)  # such as 007
        has_numbers = not are_codes and any(_is_number(text) for text in own)
        values = {}
        for text in own:
            try:
                is_code = are_codes and text.isdigit()
                values[text] = str(text) if is_code else _value(str(text), marks, has_numbers)
            except _UnclearError as error:
                row = next(n for n, cell in enumerate(cells) if cell is text)
                raise ExpmanError(f"In {sheet.place(row)}, {name} is {text}, {error}") from None
        cells[:] = [values[cell] if isinstance(cell, Text) else cell for cell in cells]


def _value(text: str, marks: set[str], has_numbers: bool) -> Any:
    as_text = f"For the text, write '{text}' with the quotes."
    if text == "None" or text.lower() in _WORDS:
        return _WORDS.get(text.lower())
    if (number := _number(text, marks)) is not None:
        return number
    if text[0] in "[({" or text[0] == text[-1] == "'":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if not literals.is_one_word(text):  # such as (baseline)
                return literals.read(text, lambda word: _WORDS.get(word.lower(), word))
    if text[0] in "[({" and sum(map(text.count, "[({")) != sum(map(text.count, "])}")):
        raise _UnclearError(f"whose bracket is never closed. {as_text}")
    if GUARDED.match(text):
        return text[1:]
    if _FORMULA_ERROR.fullmatch(text) or text.startswith("="):
        raise _UnclearError(
            f"which is a spreadsheet's formula or its error. Give the value. {as_text}"
        )
    if text.startswith(tuple(kind + sign for kind in KINDS for sign in "(:")):
        raise _UnclearError("and a table cannot draw from a distribution. Give one value.")
    if has_numbers and _MISSING.fullmatch(text):
        raise _UnclearError(
            f"among numbers. Leave the cell empty for the function's default, or write None. {as_text}"
        )
    if has_numbers and re.fullmatch(r"(?:grand )?total|sum|summe|gesamt|average", text.lower()):
        raise _UnclearError(f"so that row seems to sum the others up. Remove it. {as_text}")
    if has_numbers and re.search(r"(?:^|\s)[-+\u2212$€£(~<>]*\.?\d", text):
        raise _UnclearError(f"which is no number, unlike others in its column. {as_text}")
    return text


def _parts(text: str) -> tuple[str, str, str, str] | None:
    """Return a number's sign, digits, exponent and percent sign."""
    plain = text if text.isascii() else text.translate(_TYPOGRAPHY)
    found = len(text) < _LONGEST_NUMBER and _NUMBER.fullmatch(plain)
    return (found[1], found[2].strip(), found[3] or "", found[4] or "") if found else None


def _is_number(text: str) -> bool:
    try:
        return _number(text, {".", ","}) is not None
    except _UnclearError:
        return True


def _decimal_mark(text: str, delimiter: str) -> str | None:
    """Return the mark that this cell proves to be in use. "64,64" in quotes may be a list."""
    if not (parts := _parts(text)) or (_EITHER.fullmatch(parts[1]) and not parts[2]):
        return None
    if re.fullmatch(r"\d*\.\d+", parts[1]):
        return "."
    whole = "0" if delimiter == "," and not parts[2] else r"\d*"
    return "," if re.fullmatch(rf"{whole},\d+", parts[1]) else None


def _number(text: str, marks: set[str]) -> int | float | None:
    if not (parts := _parts(text)):
        return None
    sign, digits, exponent, percent = parts
    if (plain := _plain(digits, marks, is_sure=bool(exponent))) is None:
        return None
    if plain.isdigit() and not exponent and not percent:
        return int(sign + plain)
    return float(
        Decimal(sign + plain + exponent).scaleb(-2) if percent else sign + plain + exponent
    )


def _plain(digits: str, marks: set[str], *, is_sure: bool) -> str | None:
    """Drop the marks between thousands, and make the decimal one a point."""
    if _EITHER.fullmatch(digits) and not is_sure:
        whole, mark, rest = digits[:-4], digits[-4], digits[-3:]
        if len(marks) != 1:
            raise _UnclearError(
                f"which can be read in two ways. Write {whole}{rest} or {whole}{mark}{rest}0."
            )
        return f"{whole}.{rest}" if mark in marks else whole + rest
    if re.fullmatch(r"\d+(?:_\d+)*\.?\d*|\.\d+", digits):
        return digits.replace("_", "")
    if re.fullmatch(r"\d*,\d+", digits):
        if marks != {","} and not is_sure and not digits.startswith("0,"):
            raise _UnclearError(
                f"which may be a number or a list. Write {digits.replace(',', '.')} or [{digits}]."
            )
        return digits.replace(",", ".")
    if grouped := _GROUPED.match(digits):
        rest = digits[grouped.end() :]
        if not rest or (re.fullmatch(r"[.,]\d+", rest) and rest[0] != grouped[1]):
            return grouped[0].replace(grouped[1], "") + rest.replace(",", ".")
    return None
