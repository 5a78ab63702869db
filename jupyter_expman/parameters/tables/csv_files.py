"""Reads the rows of a CSV file, as a spreadsheet or a person has saved it."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator

from ...model.errors import ExpmanError
from . import layout
from .layout import Row
from .sheet import Callee, Sheet

_DELIMITERS = ";\t,|"  # the first one wins for a single column, whose commas are then decimal
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read(data: bytes, name: str, callee: Callee) -> Sheet:
    text, encoding = decoded(data)
    if "\0" in (text := text.rstrip("\0")):
        raise ExpmanError(f"{name} is not a text file. Save the table as CSV or .xlsx.")
    text = re.sub(r"\r+\n|\r", "\n", layout.visible(text))
    delimiter, header = _header(text, name, callee)
    rows = ((n, _rejoined(cells, delimiter)) for n, cells in _rows(text, name, delimiter))
    sheet = layout.sheet(name, header, rows, callee, delimiter)
    if encoding == "cp1252" and not text.isascii():
        sheet.warnings.append(
            f"{name} is not UTF-8, and was read as Windows-1252. If its letters look wrong, save it as CSV UTF-8."
        )
    elif "\ufffd" in text:
        sheet.warnings.append(f"{name} has damaged letters, which were read as \ufffd.")
    return sheet


def decoded(data: bytes) -> tuple[str, str]:
    """Return the text and its encoding.

    charset-normalizer misreads some short UTF-8 tables. ftfy, cchardet and Beautiful Soup do not
    know UTF-16 without a byte-order mark.
    """
    import chardet

    # Given once, a last é could pass for the start of a UTF-8 letter that was cut off.
    found = chardet.detect(
        data * 2, max_bytes=len(data) + 16, include_encodings=_ENCODINGS, compat_names=False
    )
    encoding = found["encoding"] or "cp1252"  # it names none for text with control characters
    return data.decode(encoding, "replace"), encoding


def _rows(text: str, name: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows that hold something, without the empty cells at their ends."""
    lines = ("\n" if layout.is_remark(line) else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for number in itertools.count(1):
        before = reader.line_num
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = ['"']
        if cells is None:
            return
        if cells == ['"'] or (reader.line_num > before + 1 and _is_unclosed(text, before)):
            raise ExpmanError(f'Row {number} of {name} has a " that is never closed. Close it.')
        if cells := layout.trimmed(cells):
            yield number, cells


def _is_unclosed(text: str, line: int) -> bool:
    return text.split("\n", line)[-1].count('"') % 2 == 1


def _header(text: str, name: str, callee: Callee) -> tuple[str, Row]:
    """Take the delimiter and the row that give the most of the function's names, or else of any."""
    candidates, problem = [], None
    for delimiter in _DELIMITERS:
        try:
            for row in itertools.islice(_rows(text, name, delimiter), layout.HEADER_WITHIN):
                candidates.append((delimiter, row))
        except ExpmanError as error:
            problem = error
    if not candidates:
        raise problem or layout.empty(name)
    delimiter, header = max(candidates, key=lambda found: layout.merit(found[1], callee))
    layout.check_header(header, name, callee, "with commas, semicolons or tabs between them")
    if len(header[1]) == 1 and re.search(r'^"[^"\n]*,', text, re.MULTILINE):
        delimiter = ","  # nothing else needs a comma to be quoted
    return delimiter, header


def _rejoined(cells: list[str], delimiter: str) -> list[str]:
    """People type [64, 64] with no quotes around it."""
    joined: list[str] = []
    depth = 0
    for cell in cells:
        if depth > 0:
            joined[-1] += delimiter + cell
        else:
            joined.append(cell)
        if depth > 0 or cell.startswith(("[", "(", "{")):
            depth = max(0, depth + sum(map(cell.count, "[({")) - sum(map(cell.count, "])}")))
    return cells if depth else joined
