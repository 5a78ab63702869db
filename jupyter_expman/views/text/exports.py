"""Takes results out: as CSV or JSON for other programs, and as the code of a notebook's cell."""

from __future__ import annotations

import csv
import json
import keyword
import math
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import IO, TYPE_CHECKING, Any

from ...model.errors import ExpmanError
from ...store import rows, table
from ...store.run_folder import RunFolder
from ..plain_data import plain

if TYPE_CHECKING:
    import pandas as pd

    from ..analysis.curves import Curves  # which loads NumPy

LOADABLE = ("model", "history", "output")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

Records = Iterator[Sequence[Any]]  # the header first


class _Param(Enum):
    """Read back as trials, an empty cell is the function's default, which None need not be."""

    ABSENT = ""
    NONE = "None"


def results(run: RunFolder) -> Records:
    snapshot = run.snapshot()
    known, notes = rows.rows(run, snapshot), run.notes()
    columns = [(column.name, _cells(column)) for column in table.columns(snapshot.spec, known)]
    columns += [(peak.name, peak.values) for peak in table.peaks(snapshot.spec, known)]
    if notes:
        name = "trial:note" if "note" in dict(columns) else "note"
        columns.append((name, [notes.get(r.number) for r in known]))
    yield ["trial", "status", *(name for name, _ in columns)]
    for r in known:
        yield [r.number, r.status.value, *(values[r.number] for _, values in columns)]


def _cells(column: table.Column) -> list[Any]:
    if column.kind != "param":
        return column.values
    return [
        _Param.ABSENT if number in column.absent else _Param.NONE if value is None else value
        for number, value in enumerate(column.values)
    ]


def points(curves: Curves) -> Records:
    yield ["trial", "metric", "step", "time", "value"]
    for number, name, series in curves.read():
        for point in zip(
            series.step.tolist(), series.time.tolist(), series.value.tolist(), strict=True
        ):
            yield [number, name, *point]


def history(frame: pd.DataFrame) -> Records:
    """Return a trial's history: a row for each step, and a column for each metric."""
    yield ["step", *frame.columns]
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    for step, row in zip(frame.index.tolist(), cells, strict=True):
        yield [step, *row]


def requirements(python_version: str, installed: str) -> str:
    """Turn a list of `name==version` lines into a file that pip can install on another machine."""
    lines = [
        f"# The run's code was frozen with Python {python_version}.",
        "# To install its packages: pip install -r requirements.txt",
    ]
    for line in installed.splitlines():
        public, _, build = line.partition("+")
        if line.partition("==")[0] == "jupyter-expman":
            lines.append(f"# {line} (install it as you did before, in this or a later version)")
        else:  # PyPI has no version with a build's label, such as torch 2.13.0+cu128
            lines.append(f"{public}  # the run had the build +{build}" if build else line)
    return "\n".join([*lines, ""])


def write_csv(records: Iterable[Sequence[Any]], file: IO[str]) -> None:
    csv.writer(file).writerows([_never_a_formula(cell) for cell in record] for record in records)


def _never_a_formula(cell: Any) -> Any:
    if isinstance(cell, _Param):
        return cell.value
    if isinstance(cell, str):
        is_risky = cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_risky else cell
    return "'-inf" if cell == -math.inf else cell


def write_json(records: Records, file: IO[str]) -> None:
    """Write a list of objects. JSON has no NaN or infinity, so those are text."""
    header = next(records)
    file.write("[")
    for index, record in enumerate(records):
        pairs = zip(header, record, strict=True)
        cells = {name: _for_json(cell) for name, cell in pairs if cell is not _Param.ABSENT}
        file.write(",\n"[not index :] + json.dumps(cells))
    file.write("\n]\n")


def _for_json(cell: Any) -> Any:
    return None if cell is _Param.NONE else plain(cell)


def loading_code(run: RunFolder, trial: int, what: str, variable: str | None = None) -> str:
    variable = variable or what
    if what not in LOADABLE:
        raise ExpmanError(f"There is no {what!r} to export. Choose from: {', '.join(LOADABLE)}.")
    if not variable.isidentifier() or keyword.iskeyword(variable):
        raise ExpmanError(
            f"{variable!r} cannot name a variable. Give --name a Python name, such as net."
        )
    found = f"expman.get({json.dumps(run.id, ensure_ascii=False)}).trials[{trial}]"
    return f"import jupyter_expman as expman\n\n{variable} = {found}.{what}()"


def report_code(ids: list[str]) -> str:
    listed = json.dumps(ids, ensure_ascii=False)[1:-1]
    return f"import jupyter_expman as expman\n\nexpman.{'compare' if ids[1:] else 'get'}({listed}).report()"
