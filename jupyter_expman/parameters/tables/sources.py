"""Reads trials that are given row by row: a list of dicts, a DataFrame or a file."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...model.errors import ExpmanError, explaining, no_such_file, suggest
from ...model.spec import MAX_TRIALS
from . import cell_values, csv_files, exported, summary_rows, workbooks
from .sheet import EMPTY, Callee, Sheet, Text

_LARGEST_FILE_BYTES = 100 << 20
_REMARKS = r"(?:note|comment|remark)s?"  # a column for people
_JSON_NUMBERS = ("NaN", "Infinity", "-Infinity")  # which an export has as text


def is_table(params: Any) -> bool:
    return isinstance(params, str | os.PathLike | list | tuple) or hasattr(params, "iloc")


def read(source: Any, callee: Callee, runs: exported.Runs, replaced: Collection[str]) -> Sheet:
    """Return the parameters' values, less the columns that the caller has `replaced`."""
    if isinstance(source, str | os.PathLike):
        sheet = _from_file(os.fspath(source), callee)
    elif isinstance(source, list | tuple):
        sheet = _from_dicts(source, "the list")
    elif hasattr(source, "columns"):
        sheet = _from_frame(source)
    else:
        raise ExpmanError(
            f"A {type(source).__name__} is not a table of trials. "
            "Give a dict, a list of dicts, a DataFrame, or the path of a CSV or .xlsx file. "
            "For one row of a DataFrame, write table.loc[[3]]."
        )
    if not 0 < len(sheet.places) <= MAX_TRIALS:
        raise ExpmanError(
            f"There are {len(sheet.places):,} rows of trials in {sheet.name}. A run takes from 1 to {MAX_TRIALS:,}."
        )
    if sheet.is_typed_in:
        summary_rows.refuse(sheet, callee)
    _check_headings(sheet)
    is_cut = any(name in sheet.columns for name in replaced)
    sheet.columns = {name: c for name, c in sheet.columns.items() if name not in replaced}
    exported.to_params(sheet, callee, runs)
    for name in list(sheet.columns):
        if not callee.takes(name) and re.fullmatch(_REMARKS, name.lower()):
            del sheet.columns[name]
        elif not callee.takes(name):
            raise ExpmanError(
                f"The column {name!r} of {sheet.name} is not a parameter of {callee.name}.{suggest(name, callee.names)} It takes: {', '.join(callee.names) or 'none'}. "
                "Rename the column, or remove it."
            )
    cell_values.read(sheet, callee)
    if sheet.is_typed_in or hasattr(source, "columns"):
        for name, column in sheet.columns.items():
            column[:] = _whole(column, callee.kinds.get(name))
    return sheet.without_repeats() if is_cut else sheet


def _from_file(name: str, callee: Callee) -> Sheet:
    path = Path(name).expanduser()
    with explaining(f"read {name}"):
        if not os.path.exists(path) or path.is_dir():
            absent = no_such_file(name, path, "*.xls?" if ".xls" in name.lower() else "*.?sv")
            raise ExpmanError(
                f"{absent} If `params` is text, it must be the path of a CSV or .xlsx file of trials."
            )
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE_BYTES + 1)
    if len(data) > _LARGEST_FILE_BYTES:
        raise ExpmanError(f"{name} is too large for a table of trials. Is it the right file?")
    if workbooks.is_workbook(data):
        return workbooks.read(data, name, callee)
    if path.suffix.lower() != ".json":
        return csv_files.read(data, name, callee)
    try:
        records = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ExpmanError(f"{name} is not valid JSON: {error}.") from None
    sheet = _from_dicts(records if isinstance(records, list) else [records], name)
    if {"trial", "status"} <= sheet.columns.keys():
        for column in sheet.columns.values():
            column[:] = [
                EMPTY if c is None else Text(c) if c in _JSON_NUMBERS else c for c in column
            ]
    return sheet


def _from_dicts(rows: Sequence[Any], name: str) -> Sheet:
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise ExpmanError(
                f"The parameters must be a dict such as {{'lr': [0.1, 0.01]}}, or a list with a dict for each trial. "
                f"Item {index} of {name} is a {type(row).__name__}."
            )
    names = dict.fromkeys(key for row in rows for key in row)
    # NaN is what DataFrame.to_dict gives for an empty cell.
    columns = {
        key: [
            EMPTY if isinstance(v := row.get(key, EMPTY), float) and v != v else v for row in rows
        ]
        for key in names
    }
    return Sheet(name, columns, [f"item {index}" for index in range(len(rows))])


def _from_frame(frame: Any) -> Sheet:
    places = [f"row {label}" for label in frame.index]
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise ExpmanError(f"The DataFrame has two columns named {twice[0]}. Remove one.")
    columns = {
        name: [EMPTY if gap else cell for cell, gap in zip(c.tolist(), c.isna(), strict=True)]
        for name, c in frame.items()
    }
    return Sheet("the DataFrame", columns, places)


def _check_headings(sheet: Sheet) -> None:
    """Drop a column with no name that is empty, or is the index that pandas saves."""
    for index, (name, column) in enumerate(list(sheet.columns.items())):
        if not isinstance(name, str):
            raise ExpmanError(f"A parameter's name must be text, and {sheet.name} has {name!r}.")
        if name.startswith("Unnamed: "):
            filled = [str(cell) for cell in column if cell is not EMPTY]
            is_index = (
                index == 0 and all(map(str.isdigit, filled)) and len({*filled}) == len(column)
            )
            if filled and not is_index:
                raise ExpmanError(
                    f"Column {index + 1} of {sheet.name} has values, such as {filled[0]}, and no name. Name it, or remove it."
                )
            del sheet.columns[name]


def _whole(column: list[Any], kind: type | None) -> list[Any]:
    """Undo how pandas makes 64.0 of 64 beside an empty cell, and a spreadsheet 1E+05 of 100000."""
    floats = [cell for cell in column if type(cell) is float]
    has_gaps = any(cell is EMPTY for cell in column)
    are_integers = kind is int or (has_gaps and kind is not float)
    if are_integers and all(cell.is_integer() and abs(cell) <= 2**53 for cell in floats):
        return [int(cell) if type(cell) is float else cell for cell in column]
    return column
