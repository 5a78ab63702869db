"""A report as plain HTML, made only of what an untrusted notebook keeps: tables, inline styles and PNGs."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from .. import figures, summary
from ..curves import color_of
from ..replies import Json
from .contents import small_png

_MAX_ROWS = 25
_CELL = "padding:2px 10px;text-align:left;vertical-align:top"
_QUIET = "color:#808080"


def plain(value: Any) -> Any:
    """Undo `wire`."""
    return float(value["number"]) if isinstance(value, dict) else value


def _text(value: Any) -> str:
    return (
        value["number"]
        if isinstance(value, dict)
        else ""
        if value is None
        else summary.format_value(value)
    )


def _tag(name: str, text: str, style: str = "") -> str:
    return f"<{name}{f' style={chr(34)}{style}{chr(34)}' if style else ''}>{escape(text)}</{name}>"


def _table(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    head = "".join(_tag("th", cell, f"{_CELL};border-bottom:1px solid #808080") for cell in header)
    lines = "".join(f"<tr>{''.join(_tag('td', cell, _CELL) for cell in row)}</tr>" for row in body)
    return f'<table style="margin:0.5em 0;border-collapse:collapse;table-layout:auto">{head and f"<thead><tr>{head}</tr></thead>"}<tbody>{lines}</tbody></table>'


def _image(png: str, alt: str) -> str:
    return (
        f'<p><img alt="{escape(alt)}" style="max-width:100%" src="data:image/png;base64,{png}"></p>'
    )


def _list(title: str, texts: Sequence[str]) -> str:
    items = "".join(_tag("li", text, "white-space:pre-wrap") for text in texts)
    return items and f"{_tag('h3', title)}<ul>{items}</ul>"


def headlines(part: Json) -> list[str]:
    table = part["table"]
    tally = ", ".join(f"{count:,} {status}" for status, count in table["counts"].items())
    lines = [
        f"{table['id']}: {table['plan']}, on {table['cluster']}. {tally}.",
        table["note"],
        table["reason"],
    ]
    if part["best"] is not None:
        settings = ", ".join(f"{name}={_text(value) or None}" for name, value in part["best"])
        lines.append(
            f"★ Best: trial {table['best']}, with {table['objective_label']} = {_text(table['best_score'])}{settings and f' at {settings}'}."
        )
    return [line for line in lines if line]


def cells(table: Json) -> list[list[str]]:
    """Return the header, and then the rows, which are in the order of their rank."""
    names = [column["name"] for column in table["columns"]]
    body = [
        [
            f"{r['number']}{' ★' * (r['number'] == table['best'])}",
            r["status"],
            *map(_text, r["values"]),
        ]
        for r in table["trials"]
    ]
    if table["statistic"] != "last" and table["objective"] in table["metrics"]:  # what ranks them
        metric, end = table["metrics"].index(table["objective"]), int(table["statistic"] == "max")
        names.insert(0, table["objective_label"])
        for line, row in zip(body, table["trials"], strict=True):
            line.insert(2, "".join(map(_text, row["extremes"][metric][end : end + 1])))
    return [["trial", "status", *names], *body]


def _results(part: Json, heading: str) -> str:
    header, *body = cells(part["table"])
    more = body[_MAX_ROWS:]
    rest = (
        more
        and f"<details>{_tag('summary', f'{len(more):,} more trials')}{_table(header, more)}</details>"
    )
    return f"{_tag('h3', heading)}{_table(header, body[:_MAX_ROWS])}{rest or ''}"


def _picture(parts: list[Json]) -> str:
    import matplotlib
    from PIL import Image

    lines: figures.Lines = {}
    first_color = 0
    for part in parts:
        table = part["table"]
        by_number = {row["number"]: row["values"] for row in table["trials"]}
        swept = [(n, c["name"]) for n, c in enumerate(table["columns"]) if c["swept"]]
        for curve in part["curves"]:
            number = curve["trial"]
            settings = ", ".join(f"{name}={_text(by_number[number][n])}" for n, name in swept)
            label = f"{table['id'] + ':' if len(parts) > 1 else ''}{number} {settings}"
            values, *band = (
                _finite(curve[key]) for key in ("values", "lows", "highs") if curve[key]
            )
            line = figures.Line(
                label,
                color_of(first_color + table["drawable"].index(number)),
                curve["steps"],
                values,
                band,
            )
            lines.setdefault(curve["metric"], []).append(line)
        first_color += summary.colors_taken(table["size"])
    if not lines:
        return ""
    defaults: Any = {k: v for k, v in dict.items(matplotlib.rcParamsDefault) if k != "backend"}
    more = len(lines) - figures.MAX_PICTURE_CHARTS
    with matplotlib.rc_context(defaults):  # and not the notebook's, which would change the bytes
        png = figures.png(
            figures.matplotlib_figure(
                dict(list(lines.items())[: figures.MAX_PICTURE_CHARTS]), quick=True
            )
        )
    rest = _tag("p", f"{more} more are in the interactive view.", _QUIET) if more > 0 else ""
    return (
        _tag("h3", "Curves")
        + _image(small_png(Image.open(io.BytesIO(png))), "Curves of the logged metrics")
        + rest
    )


def _finite(values: list[Any]) -> Any:
    array = np.array([plain(value) for value in values], float)
    return np.where(np.isfinite(array), array, np.nan)


def _appendix(part: Json, suffix: str) -> str:
    table = part["table"]
    drawn = [
        _tag("p", f["name"]) + _image(f["png"], f["name"])
        if "png" in f
        else _tag("p", f"{f['name']}: in the interactive view.", _QUIET)
        for f in part["figures"]
    ]
    sources = (
        f"<details>{_tag('summary', title)}{_tag('pre', text)}</details>"
        for title, text in part["details"]["texts"]
    )
    return "".join(
        [
            _tag("h3", f"Figures{suffix}") * bool(drawn),
            *drawn,
            _list(
                f"Notes{suffix}",
                part["notes"],
            ),
            _list(f"Failures and warnings{suffix}", table["problems"] + table["remarks"]),
            _tag("h3", f"Provenance{suffix}"),
            _table([], part["details"]["facts"]),
            *sources,
            _tag("p", " ".join(part["left_out"]), _QUIET),
        ]
    )


def html(report: Json) -> str:
    parts = report["runs"]
    suffixes = [f" of {part['table']['id']}" * (len(parts) > 1) for part in parts]
    body = [
        _tag("h2", report["title"]),
        *(
            _tag("p", line, "font-weight:bold" * line.startswith("★"))
            for part in parts
            for line in headlines(part)
        ),
        _picture(parts),
        *(_results(part, f"Results{suffix}") for part, suffix in zip(parts, suffixes, strict=True)),
        *(_appendix(part, suffix) for part, suffix in zip(parts, suffixes, strict=True)),
    ]
    # The classes keep MathJax from reading dollar signs in users' text as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(body)}</div>'
