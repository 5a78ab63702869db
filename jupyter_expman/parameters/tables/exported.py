"""Takes a table of results back to the parameters that it was made from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...log import logged
from ...model.errors import ExpmanError
from ...model.spec import Param, readable, shown
from ...model.status import Status
from ...store.run_folder import RunFolder
from . import cell_values, numerals
from .sheet import EMPTY, Callee, Sheet, Text

Runs = Callable[[], Iterable[RunFolder]]  # the project's, which are read only if they are needed

_PREFIXES = ("metric:", "info:", "run:", "trial:")  # of a column whose name was taken
_OWN = ("run", "note", "version", "parent")
_RUNS_COMPARED = 20
_ROWS_COMPARED = 20
_VALUES_COMPARED = 200


class _Origin:
    """A run that the table may have come from. It knows what a table cannot show."""

    def __init__(self, run: RunFolder, sheet: Sheet, numbers: list[Any]) -> None:
        snapshot = run.snapshot()
        self.id, self.spec, self._sheet = run.id, snapshot.spec, sheet
        self._trials, self._numbers = snapshot.state.trials, numbers
        self.names = [name for name in self.spec.grid if name in sheet.columns]
        self.matches = sum(
            name in (params := self._params(row) or {})
            and _shows(cell, params[name], sheet.is_typed_in)
            for name in self.names
            for row, cell in enumerate(sheet.columns[name][:_ROWS_COMPARED])
        )
        ends = (a.end for trial in self._trials for a in trial.attempts if a.end)
        found = {name for end in ends for name in (*end.metrics, *end.returned, *end.info)}
        self.results = (found & sheet.columns.keys()) - self.spec.grid.keys()

    def _params(self, row: int) -> dict[str, Param] | None:
        number = str(self._numbers[row])
        if not number.isdecimal() or int(number) >= len(self._trials):
            return None
        return self.spec.params(int(number), self._trials[int(number)].drawn)

    def restore(self) -> None:
        """Give each cell that was left as it was the very value that it showed."""
        for row in range(len(self._numbers)):
            params = self._params(row)
            for name in self.names:
                column = self._sheet.columns[name]
                known = [params[name]] if params and name in params else []
                if params is None or column[row] is not EMPTY:
                    known += self.spec.grid[name][:_VALUES_COMPARED]
                for param in (p for p in known if _shows(column[row], p, self._sheet.is_typed_in)):
                    column[row] = self._value(param, name, row)
                    break

    def _value(self, param: Param, name: str, row: int) -> Any:
        if (
            not isinstance(param, dict)
            or param.get("literal")
            or not isinstance(param["show"], str)
        ):
            return readable(param)
        raise ExpmanError(
            f"In {self._sheet.place(row)}, {name} is {param['show']!r}, which is only the label of an object of {self.id}. "
            f"Put the object itself in a DataFrame, as in table[{name!r}].map({{{param['show']!r}: …}}), or give {name}=$variable beside --params."
        )


def _shows(cell: Any, param: Param, is_typed_in: bool) -> bool:
    label = shown(param)
    if cell is EMPTY:  # a CSV file has None so, and a DataFrame NaN too
        return label is None or (isinstance(label, float) and math.isnan(label))
    if isinstance(cell, Text):
        return str(label).strip() in (cell, cell.removeprefix("'").strip())
    if is_typed_in and isinstance(cell, int | float):
        return _became(label, cell)
    return isinstance(cell, str | int | float) and cell == label


def _became(label: Any, cell: int | float) -> bool:
    """A spreadsheet keeps 15 digits of a number, and makes numbers and booleans of text."""
    if isinstance(cell, bool) or isinstance(label, bool):
        return str(cell).lower() == str(label).lower()
    return any(
        abs(number) < 1e308 and math.isclose(number, cell, rel_tol=1e-14)
        for number in numerals.readings(str(label))
        if number == label or isinstance(label, str)
    )


def to_params(sheet: Sheet, callee: Callee, runs: Runs) -> None:
    """Remove the columns that are no parameters, if this is a run's table or a part of one."""
    columns, statuses = sheet.columns, [EMPTY, *(status.value for status in Status)]
    numbers = columns.pop("trial", None)
    has_status = "status" in columns and all(
        (cell is EMPTY or isinstance(cell, str)) and cell in statuses for cell in columns["status"]
    )
    if numbers is None and (not has_status or "status" in callee.names):
        return
    if has_status:
        del columns["status"]
    if "param:status" in columns:
        columns["status"] = columns.pop("param:status")
    for column in columns.values():  # pandas.read_csv leaves all of such a column as text
        if any(type(cell) is str and cell_values.GUARDED.match(cell) for cell in column):
            column[:] = [Text(cell) if type(cell) is str else cell for cell in column]
    origin = max(
        _origins(sheet, callee, runs, numbers or [None] * len(sheet.places)),
        key=lambda origin: (origin.matches, len(origin.names) + len(origin.results)),
        default=None,
    )
    if not has_status and not (origin and (origin.matches or origin.results)):
        return
    if not origin and callee.takes_any and set(columns) - {*callee.names, "seed"}:
        raise ExpmanError(
            f"{sheet.name} has the results of a run that is not in this project. "
            f"The signature of {callee.name} does not show which columns are parameters. "
            "Remove all other columns, including trial and status."
        )
    unknown = []
    for name in [name for name in columns if not origin or name not in origin.names]:
        is_own = name.startswith(_PREFIXES) or (name in _OWN and name not in callee.names)
        if is_own or (origin and name in origin.results):
            del columns[name]
        elif not callee.takes(name):
            unknown.append(name)
            del columns[name]
    if unknown:
        sheet.warnings.append(
            f"{callee.name} does not take {', '.join(unknown)}, so those columns of {sheet.name} were treated as results and left out."
        )
    if origin:
        origin.restore()
        sheet.warnings += [
            f"The column {name} of {sheet.name} is a result of {origin.id}, and was left out. "
            "To pass it as a parameter, remove trial, status and the other results."
            for name in callee.names
            if name in origin.results
        ]
    for name, column in columns.items():  # a DataFrame has a list as its label
        if not origin or name not in origin.names:
            column[:] = [Text(c) if type(c) is str and c[:1] in tuple("[({") else c for c in column]


def _origins(sheet: Sheet, callee: Callee, runs: Runs, numbers: list[Any]) -> Iterator[_Origin]:
    related = []
    for run in runs():
        with logged(f"compare {sheet.name} with {run.id}", ExpmanError):
            if shared := len(run.submitted.grid.keys() & sheet.columns.keys()):
                related.append((shared, run.submitted.created, run))
    for *_, run in sorted(related, key=lambda found: found[:2], reverse=True)[:_RUNS_COMPARED]:
        with logged(f"compare {sheet.name} with {run.id}", ExpmanError):
            origin = _Origin(run, sheet, numbers)
            if origin.matches or run.submitted.function == callee.name:
                yield origin
