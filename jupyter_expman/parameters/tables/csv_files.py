"""Finds the header and the rows in a CSV file, as a spreadsheet or a person has saved it."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator

from ...model.errors import ExpmanError
from .sheet import EMPTY, Callee, Sheet, Text

_Row = tuple[int, list[str]]  # numbered as a spreadsheet does

_DELIMITERS = ";\t,|"  # the first one wins for a single column, whose commas are then decimal
_HEADER_WITHIN = 50  # rows
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_INVISIBLE = str.maketrans("\u00a0", " ", "\ufeff\u200b\u200e\u200f\u2060\x1a")
_NAME = re.compile(r"(?!(?:true|false|none|nan|inf)$)[+~]*[^\W\d][\w./:@-]*", re.IGNORECASE)


def read(data: bytes, name: str, callee: Callee) -> Sheet:
    text, warnings = _decoded(data, name)
    delimiter, (header_row, header) = _header(text, name, callee)
    rows = [
        (number, _fitted(cells, header, f"Row {number} of {name}", delimiter))
        for number, cells in _rows(text, name, delimiter)
        if number > header_row and cells != header
    ]
    columns: dict[str, list[object]] = {}
    for index, heading in enumerate(header):
        heading = callee.spelling(heading) or heading or f"Unnamed: {index}"
        if heading in columns:
            raise ExpmanError(f"{name} has two columns named {heading}. Remove one.")
        columns[heading] = [Text(cells[index]) if cells[index] else EMPTY for _, cells in rows]
    return Sheet(name, columns, [f"row {number}" for number, _ in rows], delimiter, warnings)


def _decoded(data: bytes, name: str) -> tuple[str, list[str]]:
    if data.startswith(_WORKBOOKS):
        raise ExpmanError(
            f"{name} is a workbook. Save it as CSV, or give pandas.read_excel({name!r}) as the parameters."
        )
    start = data[:200]
    encoding = next((encoding for mark, encoding in _MARKS if start.startswith(mark)), "utf-8")
    if encoding == "utf-8" and start.count(0) > len(start) / 4:
        encoding = "utf-16-be" if start[::2].count(0) > start[1::2].count(0) else "utf-16-le"
    warnings = []
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
        warnings.append(
            f"{name} is not UTF-8, and was read as Windows-1252. If its letters look wrong, save it as CSV UTF-8."
        )
    if "\0" in (text := text.rstrip("\0")):
        raise ExpmanError(f"{name} is not a text file. Save the table as CSV.")
    return re.sub(r"\r+\n|\r", "\n", text.translate(_INVISIBLE)), warnings


def _rows(text: str, name: str, delimiter: str) -> Iterator[_Row]:
    """Yield the rows that hold something, without the empty cells at their ends."""
    lines = ("\n" if _is_remark(line) else line for line in io.StringIO(text))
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
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _is_remark(line: str) -> bool:
    return re.match(r"#(?:\s|#+\s)|```\w*\s*$|sep=.\s*$", line) is not None


def _is_unclosed(text: str, line: int) -> bool:
    return text.split("\n", line)[-1].count('"') % 2 == 1


def _header(text: str, name: str, callee: Callee) -> tuple[str, _Row]:
    """Take the delimiter and the row that give the most of the function's names, or else of any."""

    def merit(candidate: tuple[str, _Row]) -> tuple[int, int, int]:
        number, cells = candidate[1]
        known = {callee.spelling(cell) for cell in cells} - {None}
        names = [cell for cell in cells if _NAME.fullmatch(cell)]
        has_values = any(re.match(r"[-+.]?\d", cell) for cell in cells)
        return len(known), 0 if has_values and not known else len(names), -number

    candidates, problem = [], None
    for delimiter in _DELIMITERS:
        try:
            for row in itertools.islice(_rows(text, name, delimiter), _HEADER_WITHIN):
                candidates.append((delimiter, row))
        except ExpmanError as error:
            problem = error
    if not candidates:
        raise problem or ExpmanError(
            f"{name} is empty. It needs a header, and a row for each trial."
        )
    best = max(candidates, key=merit)
    if not any(merit(best)[:2]):
        example = ",".join(callee.names[:3]) or "lr,hidden"
        raise ExpmanError(
            f"{name} has no header. Put the parameters' names in its first row, as in {example}, "
            "with commas, semicolons or tabs between them."
        )
    return best


def _fitted(cells: list[str], header: list[str], place: str, delimiter: str) -> list[str]:
    cells = _rejoined(cells, delimiter)
    if len(cells) > len(header):
        advice = (
            'Put a value with a comma in it, such as "0,5", in double quotes; or name the extra column.'
            if delimiter == ","
            else "Name the extra column, or remove it."
        )
        raise ExpmanError(
            f"{place} has {len(cells)} cells, and the header has {len(header)}. {advice}"
        )
    if len(cells) == 1 < len(header) and re.fullmatch(r"[^\[({]*[\s;,|].*", cells[0]):
        if not re.fullmatch(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", cells[0]):
            raise ExpmanError(
                f"{place} has only the text {cells[0]!r}, and the header has {len(header)} cells. "
                f"Put {delimiter!r} between its values; or, if it is a remark, begin it with '# '."
            )
    return cells + [""] * (len(header) - len(cells))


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
