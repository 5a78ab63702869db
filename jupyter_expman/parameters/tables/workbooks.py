"""Reads the rows of an Excel workbook, whose cells have types, formats and formulas."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...model.errors import ExpmanError
from ...model.units import first_few
from . import layout, numerals
from .layout import Row
from .sheet import Callee, Sheet, Unreadable

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also of a new workbook that has a password
_LARGEST_UNPACKED_BYTES = 200 << 20
_THOUSANDS = "#,##0"  # the format that Excel gives to a typed 64,128
_AGGREGATE = re.compile(
    r"\b(?:SUM|AVERAGE|MEDIAN|SUBTOTAL)\((?:\d+,)?(?:([A-Z]+)(\d+):\1(\d+)|\w*\[[^@\[\]]+\])\)"
)
_MERGED = Unreadable("merged with the cell to its left", "Unmerge them, and give each a value.")


class _Tab(NamedTuple):
    title: str
    rows: list[Row]
    hidden_rows: list[int]
    hidden_columns: list[int]  # from 0
    sums: dict[int, str]  # by row, a formula that sums up the column above it


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_OFFICE))


def read(data: bytes, name: str, callee: Callee) -> Sheet:
    tabs = [tab for tab in _tabs(data, name) if tab.rows]
    if not tabs:
        raise layout.empty(name)
    tab, header = _chosen(tabs, name, callee)
    layout.check_header(header, name, callee, "each in a cell of its own")
    shown = f"{name} (sheet {tab.title})" if len(tabs) > 1 else name
    for number, formula in tab.sums.items():
        if number > header[0]:
            raise ExpmanError(
                f"Row {number} of {shown} has {formula}, so it is a summary of the other rows, not a trial. "
                "Remove that row. If it is a trial, type the value in place of the formula."
            )
    sheet = layout.sheet(shown, header, tab.rows, callee)
    if others := [other.title for other in tabs if other is not tab]:
        sheet.warnings.append(
            f"The trials are from the sheet {tab.title} of {name}. These sheets were not read: {', '.join(others)}."
        )
    hidden = [f"row {number}" for number in tab.hidden_rows if number > header[0]]
    hidden += [f"column {c}" for n, c in enumerate(header[1]) if n in tab.hidden_columns and c]
    if hidden:
        sheet.warnings.append(
            f"What is hidden or filtered out in {shown} was read too: {first_few(hidden, 5)}. To leave it out, delete it."
        )
    return sheet


def _chosen(tabs: list[_Tab], name: str, callee: Callee) -> tuple[_Tab, Row]:
    """Take the sheet whose header has the most of the function's names."""
    found = []
    for tab in tabs:
        header = max(tab.rows[: layout.HEADER_WITHIN], key=lambda row: layout.merit(row, callee))
        known, names, _ = layout.merit(header, callee)
        found.append(((tab.rows[-1] is not header and bool(known or names), known), tab, header))
    top = max(rank for rank, _, _ in found)
    best = [(tab, header) for rank, tab, header in found if rank == top]
    if len(best) > 1 and top[0]:
        raise ExpmanError(
            f"Several sheets of {name} could hold the trials: {', '.join(tab.title for tab, _ in best)}. "
            "Hide all but one, or save that one as a file of its own."
        )
    return best[0]


def _tabs(data: bytes, name: str) -> list[_Tab]:
    """Return the sheets that are not hidden."""
    import openpyxl

    if data.startswith(_OLD_OFFICE):
        raise ExpmanError(
            f"{name} is an old .xls workbook, or has a password. Save it as .xlsx with no password, or as CSV."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions that it would not save
            if "xl/workbook.xml" not in archive.namelist():
                raise ExpmanError(
                    f"{name} is not an .xlsx workbook. It may be an .ods, .xlsb, .numbers or .zip file. Save the table as .xlsx or CSV."
                )
            if sum(part.file_size for part in archive.infolist()) > _LARGEST_UNPACKED_BYTES:
                raise ExpmanError(
                    f"{name} is too large for a table of trials. Save the sheet of trials by itself."
                )
            is_computed = b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml")
            # openpyxl gives either the formulas or their values.
            written = openpyxl.load_workbook(io.BytesIO(data))
            values = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return [
                _tab(page, values[page.title], is_computed)
                for page in written.worksheets
                if page.sheet_state == "visible"
            ]
    except ExpmanError:
        raise
    except Exception as error:  # a damaged file fails in zip, XML or any part of openpyxl
        raise ExpmanError(
            f"{name} is a damaged workbook ({type(error).__name__}: {error}). Copy it again, or open it and save it again."
        ) from error


def _tab(written: Any, values: Any, is_computed: bool) -> _Tab:
    cells: dict[tuple[int, int], Any] = {}
    sums, grouped = {}, []
    values.reset_dimensions()  # which some programs write wrongly
    for cell in (cell for row in values.iter_rows() for cell in row if hasattr(cell, "row")):
        source = written.cell(cell.row, cell.column)
        formula = getattr(source.value, "text", source.value) if source.data_type == "f" else None
        if formula and _sums_up(formula, cell.column_letter, cell.row):
            sums[cell.row] = formula
        if (value := _value(cell, formula, is_computed)) != "":
            cells[cell.row, cell.column] = value
            if type(value) is int and cell.number_format == _THOUSANDS:
                grouped.append((cell.row, cell.column))
    formatted = {at[1] for at in grouped if not numerals.could_be_list(f"{cells[at]:,}")}
    for at in (at for at in grouped if at[1] not in formatted):
        cells[at] = Unreadable(
            f"{cells[at]:,}, which may be a number or a list",
            f"For a list, write [{cells[at]:,}]. For the number {cells[at]}, give the cell the format General.",
        )
    for merged in written.merged_cells.ranges:
        if (value := cells.get((merged.min_row, merged.min_col))) is not None:
            cells |= {at: value if at[1] == merged.min_col else _MERGED for at in merged.cells}
    rows = list(_rows(cells))
    hidden = {number for number, row in written.row_dimensions.items() if row.hidden}
    spans = [(c.min - 1, c.max) for c in written.column_dimensions.values() if c.hidden]
    return _Tab(
        written.title,
        rows,
        [number for number, _ in rows if number in hidden],
        [index for span in spans for index in range(*span)],
        sums,
    )


def _sums_up(formula: str, column: str, row: int) -> bool:
    found = _AGGREGATE.fullmatch(formula.replace("$", "").lstrip("=+"))
    return bool(found and (not found[1] or (found[1] == column and int(found[3]) < row)))


def _value(cell: Any, formula: str | None, is_computed: bool) -> Any:
    value = cell.value
    # A program that cannot compute a formula stores nothing for it, or 0.
    if formula and cell.data_type == "n" and (value is None or (value == 0 and not is_computed)):
        return Unreadable(
            f"the formula {formula}, which was never computed",
            "Open the workbook in a spreadsheet program and save it, or give the value.",
        )
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"{value}, which is a formula's error", "Give the value.")
    if isinstance(value, str):
        return layout.visible(value).strip()
    if not isinstance(value, int | float):
        return Unreadable(
            f"the date or time {str(value).removesuffix(' 00:00:00')}",
            "A spreadsheet turns text such as 1-2 or 1:2 into a date or time. "
            "Give the cell the format Text, and type the value again.",
        )
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        value = int(value)  # a workbook has only one kind of number
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # such as 007
    return value


def _rows(cells: dict[tuple[int, int], Any]) -> Iterator[Row]:
    rows: dict[int, list[Any]] = {}
    for (number, column), value in sorted(cells.items()):
        row = rows.setdefault(number, [])
        row += [*[""] * (column - 1 - len(row)), value]
    return (row for row in rows.items() if not layout.is_remark(str(row[1][0])))
