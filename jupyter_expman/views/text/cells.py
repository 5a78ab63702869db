"""A run's table as cells of text, for the shell, saved cells and reports."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ...model.errors import ExpmanError, suggest
from ...model.spec import Objective
from ...model.units import format_value
from ..analysis.seeds import Spread
from ..protocol import reply_types as rt


def text_of(value: rt.Value) -> str:
    if not isinstance(value, dict):
        return "" if value is None else format_value(value)
    if "mean" in value:
        deviation = math.nan if value["deviation"] is None else value["deviation"]
        return Spread(value["mean"], deviation, value["n"]).text()
    return str(value["number"])


def grouped(table: rt.ReportTable) -> rt.ReportTable:
    """Return it with a row for each group of seeds, if it has any."""
    if not (seeds := table["seeds"]):
        return table
    return {
        **table,
        "best": seeds["best"],
        "best_score": seeds["best_score"],
        "drawn": seeds["drawn"],
        "drawable": seeds.get("drawable", []),
        "trials": seeds["groups"],
    }


def settings(table: rt.RunTable, row: rt.TrialRow) -> str:
    return ", ".join(each_setting(table, row))


def each_setting(table: rt.RunTable, row: rt.TrialRow) -> tuple[str, ...]:
    return tuple(
        f"{column['name']}={text_of(row['values'][n]) or None}"
        for n, column in enumerate(table["columns"])
        if column["swept"] and n not in row.get("lacks", ())
    )


def is_starred(table: rt.RunTable, row: rt.TrialRow) -> bool:
    is_best = row["number"] == table["best"] and len(table.get("objectives", [])) < 2
    return is_best or row.get("on_front", False)


def check_metrics(tables: Iterable[rt.RunTable], names: Iterable[str]) -> None:
    known = list(
        dict.fromkeys(c["key"] for t in tables for c in t["columns"] if c["kind"] == "metric")
    )
    for name in names:
        if name not in known:
            raise ExpmanError(
                f"There is no metric {name!r}.{suggest(name, known)} Choose from: {', '.join(known)}."
            )


def cells(table: rt.RunTable, shown: Iterable[int] | None = None) -> list[list[str]]:
    """Return the header, and then the rows. `shown` picks the columns, by their indices."""
    is_grouped = any("members" in row for row in table["trials"])
    picked = (
        enumerate(table["columns"]) if shown is None else ((n, table["columns"][n]) for n in shown)
    )
    columns = [
        (n, c) for n, c in picked if not (is_grouped and (c["kind"], c["key"]) == ("param", "seed"))
    ]
    # What ranks the rows comes first, where no column has it.
    objectives = [Objective(**one) for one in table.get("objectives", [])]
    peaks = [o for o in objectives if o.statistic != "last" and o.metric in table["metrics"]]
    names = [*(peak.label for peak in peaks), *(column["name"] for _, column in columns)]
    body = []
    for row in table["trials"]:
        texts = [
            *(_peak(table, row, peak) for peak in peaks),
            *(_cell(row, row["values"][n], n, column["kind"]) for n, column in columns),
        ]
        star = " ★" * is_starred(table, row)
        if is_grouped:
            listed = ", ".join(map(str, row["members"][:3])) + "…" * (row["size"] > 3)
            early = ", some stopped early" * (row["status"] == "stopped")
            body.append([listed + star, f"{row['counted']} of {row['size']}{early}", *texts])
        else:
            body.append([f"{row['number']}{star}", row["status"].value, *texts])
    return [[*(["trials", "seeds"] if is_grouped else ["trial", "status"]), *names], *body]


def _peak(table: rt.RunTable, row: rt.TrialRow, peak: Objective) -> str:
    extremes = row["extremes"][table["metrics"].index(peak.metric)]
    return _cell(row, extremes[peak.statistic == "max"]) if extremes else ""


def _cell(row: rt.TrialRow, value: rt.Value, index: int = -1, kind: str = "metric") -> str:
    if kind == "param" and value is None:
        return "" if index in row.get("lacks", ()) else "None"
    if isinstance(value, dict) and "mean" in value and value["n"] != row.get("counted"):
        return f"{text_of(value)} (n={value['n']})"
    return text_of(value)
