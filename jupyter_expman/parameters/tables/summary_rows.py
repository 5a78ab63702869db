"""Refuses a row of totals or averages, and tells it from a trial such as `pooling=mean`."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from ...model.errors import ExpmanError
from . import numerals
from .sheet import EMPTY, Callee, Sheet, Text

_Aggregate = Callable[[list[float]], float]

_LABELS = {
    "total": "total totals totale totali totaal totalt totaux totales subtotal overall summary gesamt "
    "gesamtsumme gesamtergebnis insgesamt ergebnis zwischensumme razem celkem toplam yhteensä "
    "összesen итого итог всего разом 合计 总计 小计 合計 總計 総計 小計 합계 총계",
    "sum": "sum sums summe somme suma soma somma som summa сумма \u03c3 ∑ 总和 求和",
    "mean": "mean means average averages avg mittel mittelwert durchschnitt moyenne media média "
    "promedio gemiddelde medel średnia průměr ortalama среднее ø ⌀ 平均 平均值 平均値 均值 평균",
    "other": "median mediana médiane min minimum max maximum std stdev stddev sd count anzahl",
}
_FAMILIES = {word: family for family, words in _LABELS.items() for word in words.split()}
_LABEL = re.compile(
    r"(?:(?:grand|sub|sous|column|overall|общий)[ -])?(\w+|[∑⌀])\.?"
    r"(?: (?:g[eé]n[eé]ral|geral|total|sum|dev\.?|(?:of|over|for) .+)| ?\(.*\))?\s*([:\uff1a=]?)"
)
_AGGREGATES: dict[str, tuple[_Aggregate, ...]] = {
    "total": (math.fsum, statistics.fmean, len),
    "sum": (math.fsum,),
    "mean": (statistics.fmean,),
    "other": (statistics.median, min, max, statistics.pstdev, statistics.stdev, len),
}
_CHOOSES_ONE = re.compile(r"reduc|pool|agg|averag|readout|combin|merge|fusion|imput|strategy|mode$")


def refuse(sheet: Sheet, callee: Callee) -> None:
    """Look at every column, as the label may stand in one that is left out later."""
    for name, cells in sheet.columns.items():
        if (row := _labeled_row(sheet, name, callee)) is not None:
            raise ExpmanError(
                f"In {sheet.place(row)}, {'a cell' if name.startswith('Unnamed: ') else name} is {cells[row]}, so that row seems to be a summary of the others. "
                f"Remove it. If it is a trial, write '{cells[row]}' with the quotes."
            )
    if _ends_with_sums(sheet):
        raise ExpmanError(
            f"In {sheet.place(-1)}, each number is the sum of its column, so that row seems to be a summary of the others. "
            "Remove it. If it is a trial, move it higher."
        )


def _labeled_row(sheet: Sheet, name: str, callee: Callee) -> int | None:
    cells = sheet.columns[name]
    counts = Counter(cell for cell in cells if isinstance(cell, Text))
    labels = {text: label for text in counts if (label := _label(text))}
    if not labels:
        return None
    others = [cell for cell in cells if cell is not EMPTY and cell not in labels]
    has_numbers = bool(others) and all(_numbers(cell) for cell in others)
    has_capitals = any(isinstance(cell, Text) and cell[0].isupper() for cell in others)
    # Such a column is expected to hold these words.
    is_choice = (
        _CHOOSES_ONE.search(name.lower())
        or _label(str(callee.defaults.get(name)))
        or cells[0] in labels
    )
    for row, cell in enumerate(cells):
        if cell not in labels or _is_exported_trial(sheet, row):
            continue
        family, has_colon = labels[cell]
        is_capital = not cell[0].islower()
        if has_colon or name == "trial" or name.startswith("Unnamed: "):
            return row
        if family == "total" and is_capital:
            return row
        if counts[cell] > 1 and (family != "total" or counts[cell] > 20):
            continue  # a value that is crossed with others
        stands_out = is_capital and bool(others) and not has_capitals
        if is_choice and family != "total":
            stands_out = is_capital and str(cells[0]).islower()
            is_summary = stands_out and (_adds_up(sheet, row, family) or _has_gap(sheet, row))
        elif family == "other":
            is_summary = is_capital and (_adds_up(sheet, row, family) or _has_gap(sheet, row))
        else:
            is_summary = (
                stands_out
                or (has_numbers and (family != "mean" or cell == "average"))
                or ((is_capital or family == "total") and _has_gap(sheet, row))
                or _adds_up(sheet, row, family)
            )
        if is_summary:
            return row
    return None


def _label(text: str) -> tuple[str, bool] | None:
    """Return the word's family, and whether a colon follows it."""
    found = _LABEL.fullmatch(text.lower().strip("* "))
    return (_FAMILIES[found[1]], bool(found[2])) if found and found[1] in _FAMILIES else None


def _is_exported_trial(sheet: Sheet, row: int) -> bool:
    numbers, statuses = sheet.columns.get("trial"), sheet.columns.get("status")
    return bool(numbers and statuses and str(numbers[row]).isdigit() and statuses[row] is not EMPTY)


def _has_gap(sheet: Sheet, row: int) -> bool:
    """Tell whether this row is the first to leave some column empty."""
    return row > 0 and any(
        cells[row] is EMPTY and all(cell is not EMPTY for cell in cells[:row])
        for cells in sheet.columns.values()
    )


def _adds_up(sheet: Sheet, row: int, family: str) -> bool:
    """Tell whether each number of the row follows from those above it, and not merely repeats them."""
    columns = [cells for cells in sheet.columns.values() if _numbers(cells[row])]
    return all(_follows(c[row], c[:row], _AGGREGATES[family]) for c in columns) and any(
        _numbers(cell) not in ([], _numbers(c[row])) for c in columns for cell in c[:row]
    )


def _ends_with_sums(sheet: Sheet) -> bool:
    """With no label it takes more evidence, since 1, 2, 3 is an honest column."""
    last = len(sheet.places) - 1
    if last < 2 or _is_exported_trial(sheet, last) or (last == 2 and not _has_gap(sheet, last)):
        return False
    columns = [cells for cells in sheet.columns.values() if any(_numbers(cells[last]))]
    return len(columns) > 1 and all(
        _follows(cells[last], cells[:last], [math.fsum])
        and sum(any(_numbers(cell)) for cell in cells[:last]) > 1
        for cells in columns
    )


def _follows(cell: Any, above: list[Any], aggregates: Sequence[_Aggregate]) -> bool:
    """Try both decimal marks, and allow for the rounding of what is shown."""
    known = [numbers for other in above if (numbers := _numbers(other))]
    for values in ([numbers[0] for numbers in known], [numbers[-1] for numbers in known]):
        for result in (aggregate(values) for aggregate in aggregates if len(values) > 1):
            for number in _numbers(cell):
                shown = Decimal(repr(number)).normalize().as_tuple()
                step = 10.0 ** min(int(shown.exponent), 0)
                if math.isclose(number, result, abs_tol=min(step / 2, abs(result) / 20) * 1.001):
                    return True
    return False


def _numbers(cell: Any) -> list[float]:
    """Return what a cell may stand for, the lowest first. A huge number cannot be added up."""
    if isinstance(cell, Text):
        found = numerals.readings(cell)
    else:
        found = {cell} if type(cell) in (int, float) else set()
    return sorted(number for number in found if abs(number) < 1e100)
