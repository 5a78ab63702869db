"""Finds the header and the trials among the rows of a CSV file or a workbook."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ...model.errors import ExpmanError
from .sheet import EMPTY, Callee, Sheet, Text, Unreadable

Row = tuple[int, list[Any]]  # numbered as a spreadsheet does; an empty cell is ""

HEADER_WITHIN = 50  # rows
_INVISIBLE = str.maketrans("", "", "\ufeff\u200b\u200e\u200f\u2060\x1a")
_NAME = re.compile(r"(?!(?:true|false|none|nan|inf)$)[+~]*[^\W\d][\w./:@-]*", re.IGNORECASE)


def visible(text: str) -> str:
    """Drop what takes no room. A no-break space stays only between digits, where it marks thousands."""
    return re.sub(r"\xa0(?:(?!\d)|(?<!\d\xa0))", " ", text.translate(_INVISIBLE))


def trimmed(cells: list[Any]) -> list[Any]:
    """Return a row without stray spaces, and without the empty cells at its end."""
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def is_remark(line: str) -> bool:
    return re.match(r"#(?:\s|#+\s)|```\w*\s*$|sep=.\s*$", line) is not None


def merit(row: Row, callee: Callee) -> tuple[int, int, int]:
    """Rank a row as the header: by the function's names in it, then by any names, then by place."""
    number, cells = row
    texts = [str(cell) for cell in cells if not isinstance(cell, Unreadable)]
    known = {callee.spelling(text) for text in texts} - {None}
    names = [text for text in texts if _NAME.fullmatch(text)]
    has_values = any(re.match(r"[-+.]?\d", text) for text in texts)
    return len(known), 0 if has_values and not known else len(names), -number


def check_header(header: Row, name: str, callee: Callee, how: str) -> None:
    if not any(merit(header, callee)[:2]):
        example = ",".join(callee.names[:3]) or "lr,hidden"
        raise ExpmanError(
            f"{name} has no header. Put the parameters' names in its first row, as in {example}, {how}."
        )


def empty(name: str) -> ExpmanError:
    return ExpmanError(f"{name} is empty. It needs a header, and a row for each trial.")


def sheet(
    name: str, header: Row, rows: Iterable[Row], callee: Callee, delimiter: str = ""
) -> Sheet:
    """Keep the rows under the header, except those that repeat it."""
    top, headings = header
    body = [
        (number, _fitted(cells, len(headings), f"Row {number} of {name}", delimiter))
        for number, cells in rows
        if number > top and cells != headings
    ]
    columns: dict[str, list[Any]] = {}
    for index, cell in enumerate(headings):
        heading = "" if isinstance(cell, Unreadable) else str(cell)
        heading = callee.spelling(heading) or heading or f"Unnamed: {index}"
        if heading in columns:
            raise ExpmanError(f"{name} has two columns named {heading}. Remove one.")
        columns[heading] = [_unread(cells[index]) for _, cells in body]
    places = [f"row {number}" for number, _ in body]
    return Sheet(name, columns, places, delimiter, is_typed_in=True)


def _unread(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return Text(cell) if cell else EMPTY


def _fitted(cells: list[Any], width: int, place: str, delimiter: str) -> list[Any]:
    if len(cells) > width:
        advice = (
            'If a value contains a comma, put it in double quotes, as in "0,5". Otherwise, name the extra column.'
            if delimiter == ","
            else "Name the extra column, or remove it."
        )
        raise ExpmanError(f"{place} has {len(cells)} cells, but the header has {width}. {advice}")
    if len(cells) == 1 < width and isinstance(text := cells[0], str):
        is_number = re.fullmatch(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?", text)
        if re.fullmatch(r"[^\[({]*[\s;,|].*", text) and not is_number:
            advice = f"{delimiter!r} between its values" if delimiter else "each value in a cell"
            raise ExpmanError(
                f"{place} has only the text {text!r}, but the header has {width} cells. Put {advice}. "
                "If the row is a comment, begin it with '# '."
            )
    return cells + [""] * (width - len(cells))
