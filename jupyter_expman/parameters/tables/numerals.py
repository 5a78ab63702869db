"""Reads a number as people write it, where a comma may mark decimals, thousands or a list."""

from __future__ import annotations

import re
from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

_NUMBER = re.compile(r"([-+]?)(\d[\d.,_' ]*|[.,]\d+)([eE][-+]?\d{1,4})?( ?%)?", re.ASCII)
_TYPOGRAPHY = {
    **str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '"),
    **{code + 0xFEE0: code for code in range(0x21, 0x7F)},  # full-width forms
}
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # one and a bit, or over a thousand
_LIST = re.compile(r"[-+]?(?:0|[1-9]\d*)(?:[, \uff0c][1-9]\d*)+")  # no item begins with a 0
_SIZES = re.compile(r"\d{2,4},\d{2,4}")  # such as a network's layers
_LONGEST = 400


class UnclearError(Exception):
    """A cell can be read in several ways. The text follows the cell's name and value."""


class _Parts(NamedTuple):
    sign: str
    digits: str
    exponent: str
    percent: str


class Notation:
    """How one column writes numbers, by what its cells, its parameter and the whole file show."""

    def __init__(
        self, texts: Collection[str], kind: type | None, marks: set[str], delimiter: str
    ) -> None:
        """`marks` are the decimal marks that the file is known to use."""
        self._kind, self._marks, self._delimiter = kind, marks, delimiter
        marked = [text for text in texts if "," in text or " " in text]
        sure = [p.digits for text in marked if not could_be_list(text) and (p := _parts(text))]
        self._has_thousands = any(_GROUPED.match(digits) for digits in sure)
        # A size such as 32,64 needs more evidence than 1,5 does, and so does an integer parameter.
        self._has_decimals = kind is float or any(
            decimal_mark(text, "," if kind is int else ";", kind) == ","
            and not (could_be_list(text) and _SIZES.fullmatch(text))
            for text in marked
        )

    def number(self, text: str) -> int | float | None:
        """Return None for what is no number, and raise for what may be something else too."""
        if not (parts := _parts(text)):
            return None
        marks = self._marks
        # With no evidence, a point is decimal; but 1,024 is taken for 1024 only in an integer.
        if not marks and self._delimiter != ";" and ("," not in parts.digits or self._kind is int):
            marks = {"."}
        if could_be_list(text) and _plain(parts, marks) and not self._is_one(text, marks):
            raise UnclearError(f"which may be a number or a list. Write {_spellings(parts)}.")
        if _EITHER.fullmatch(parts.digits) and not parts.exponent and len(marks) != 1:
            whole, mark, rest = parts.digits[:-4], parts.digits[-4], parts.digits[-3:]
            raise UnclearError(
                f"which can be read in two ways. Write {whole}{rest} or {whole}{mark}{rest}0."
            )
        return _number(parts, marks)

    def _is_one(self, text: str, marks: set[str]) -> bool:
        """Tell whether what could be a list is surely one number."""
        digits = text.translate(_TYPOGRAPHY).lstrip("+-")
        if self._kind in (list, tuple):
            return False
        if digits.startswith("0,"):
            return True
        if marks == {","} and digits.count(",") == 1:
            return self._has_decimals
        return self._has_thousands and _GROUPED.fullmatch(digits) is not None


def could_be_list(text: str) -> bool:
    return _LIST.fullmatch(text) is not None


def decimal_mark(text: str, delimiter: str, kind: type | None) -> str | None:
    """Return the mark that this cell proves to be in use."""
    if not (parts := _parts(text)) or (_EITHER.fullmatch(parts.digits) and not parts.exponent):
        return None
    if re.fullmatch(r"\d*\.\d+", parts.digits):
        return "."
    if not re.fullmatch(r"\d*,\d+", parts.digits):
        return None
    if not could_be_list(text):
        return ","
    # Spreadsheets put semicolons between cells where the comma is decimal.
    is_likely = parts.digits[0] == "0" or delimiter == ";" or (kind is float and delimiter != ",")
    return "," if is_likely and kind not in (list, tuple) else None


def readings(text: str) -> set[int | float]:
    """Return each number that the text may stand for."""
    if not (parts := _parts(text)):
        return set()
    return {number for mark in ".," if (number := _number(parts, {mark})) is not None}


def _parts(text: str) -> _Parts | None:
    plain = text if text.isascii() else text.translate(_TYPOGRAPHY)
    found = len(text) < _LONGEST and _NUMBER.fullmatch(plain)
    return _Parts(found[1], found[2].strip(), found[3] or "", found[4] or "") if found else None


def _number(parts: _Parts, marks: set[str]) -> int | float | None:
    if (plain := _plain(parts, marks)) is None:
        return None
    if plain.isdigit() and not parts.exponent and not parts.percent:
        return int(parts.sign + plain)
    written = parts.sign + plain + parts.exponent
    return float(Decimal(written).scaleb(-2) if parts.percent else written)


def _plain(parts: _Parts, marks: set[str]) -> str | None:
    """Drop the marks between thousands, and make the decimal one a point."""
    digits = parts.digits
    if _EITHER.fullmatch(digits) and not parts.exponent:
        whole, mark, rest = digits[:-4], digits[-4], digits[-3:]
        return f"{whole}.{rest}" if mark in marks else whole + rest
    if re.fullmatch(r"\d+(?:_\d+)*\.?\d*|\.\d+", digits):
        return digits.replace("_", "")
    if re.fullmatch(r"\d*,\d+", digits):
        return digits.replace(",", ".")
    if grouped := _GROUPED.match(digits):
        rest = digits[grouped.end() :]
        if not rest or (re.fullmatch(r"[.,]\d+", rest) and rest[0] != grouped[1]):
            return grouped[0].replace(grouped[1], "") + rest.replace(",", ".")
    return None


def _spellings(parts: _Parts) -> str:
    """Word each meaning so that it reads in one way only."""
    items = re.split("[, ]", parts.digits)
    numbers = ["".join(items)] if _GROUPED.fullmatch(parts.digits) else []
    if parts.digits.count(",") == 1:
        numbers.append(".".join(items) + "0" * len(numbers))
    listed = f"[{parts.sign}{','.join(items)}]"
    return (
        f"{' or '.join(parts.sign + number for number in numbers)} or {listed}; "
        "or, to try each value, give each a row"
    )
