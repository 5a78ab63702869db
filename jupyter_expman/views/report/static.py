"""A report as plain HTML, made only of what an untrusted notebook keeps: tables, inline styles and PNGs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from ...model.units import plural
from .. import reply_types as rt
from ..curves import color_of
from ..plots import MAX_PICTURE_CHARTS
from ..static_table import without_formulas
from . import pictures
from .tables import cells, grouped, text_of

_MAX_ROWS = 25
_BAR_LENGTH = 25
_MAX_SEARCH_PICTURES = 3
_CELL = "padding:2px 10px;text-align:left;vertical-align:top"
_QUIET = "color:#808080"


def _tag(name: str, text: str, style: str = "") -> str:
    return f"<{name}{f' style={chr(34)}{style}{chr(34)}' if style else ''}>{escape(text)}</{name}>"


def _table(header: Sequence[str], body: Iterable[Sequence[str]], last_style: str = "") -> str:
    head = "".join(_tag("th", cell, f"{_CELL};border-bottom:1px solid #808080") for cell in header)
    last_cell = f"{_CELL};{last_style}" if last_style else _CELL
    lines = "".join(
        f"<tr>{''.join(_tag('td', cell, _CELL) for cell in first)}{_tag('td', last, last_cell)}</tr>"
        for *first, last in body
    )
    return f'<table style="margin:0.5em 0;border-collapse:collapse;table-layout:auto">{head and f"<thead><tr>{head}</tr></thead>"}<tbody>{lines}</tbody></table>'


def _image(png: str, alt: str) -> str:
    return (
        f'<p><img alt="{escape(alt)}" style="max-width:100%" src="data:image/png;base64,{png}"></p>'
    )


def _list(title: str, texts: Sequence[str]) -> str:
    items = "".join(_tag("li", text, "white-space:pre-wrap") for text in texts)
    return items and f"{_tag('h3', title)}<ul>{items}</ul>"


def headlines(part: rt.ReportPart) -> list[str]:
    table = part["table"]
    tally = ", ".join(f"{count:,} {status}" for status, count in table["counts"].items())
    lines = [
        f"{table['id']}: {table['plan']}, on {table['cluster']}. {tally or 'No trial yet'}.",
        table["note"],
        table["reason"],
    ]
    if part["best"] is not None:
        score = f"{table['objective_label']} = {text_of(table['best_score'])}"
        lines.append(f"★ Best: trial {table['best']}, with {score}{_at(part['best'])}.")
    mean = table["seeds"]["best_score"] if table["seeds"] else None
    if mean and part["best_mean"] is not None:
        score = f"{table['objective_label']} = {text_of(mean)} over {plural(mean['n'], 'seed')}"
        lines.append(f"★ Best mean: {score}{_at(part['best_mean'])}.")
    return [line for line in lines if line]


def _at(params: rt.Params) -> str:
    settings = ", ".join(f"{name}={text_of(value) or None}" for name, value in params)
    return settings and f" at {settings}"


def _rows(table: rt.ReportTable, heading: str, noun: str) -> str:
    header, *body = cells(table)
    more = body[_MAX_ROWS:]
    rest = (
        more
        and f"<details>{_tag('summary', f'{len(more):,} more {noun}')}{_table(header, more)}</details>"
    )
    return f"{_tag('h3', heading)}{_table(header, body[:_MAX_ROWS])}{rest or ''}" if body else ""


def _results(part: rt.ReportPart, suffix: str) -> str:
    table = part["table"]
    heading = f"Mean ± deviation over seeds{suffix}"
    means = _rows(grouped(table), heading, "groups") if table["seeds"] else ""
    return means + _rows(table, f"Results{suffix}", "trials")


def _curves(parts: list[rt.ReportPart]) -> str:
    if not (lines := pictures.lines_of(parts)):
        return ""
    png = pictures.curves(dict(list(lines.items())[:MAX_PICTURE_CHARTS]))
    more = len(lines) - MAX_PICTURE_CHARTS
    notes = [
        "A band is the mean ± deviation over seeds." * any(part["bands"] for part in parts),
        f"{more} more are in the interactive view." * (more > 0),
    ]
    note = " ".join(filter(None, notes))
    image = _image(png, "Curves of the logged metrics")
    return _tag("h3", "Curves") + image + (note and _tag("p", note, _QUIET))


def _search(part: rt.ReportPart, suffix: str, *, with_picture: bool) -> str:
    search, objective = part["table"]["search"], part["table"]["objective_label"]
    if not search or not search["scored"]:
        return ""
    if with_picture:
        png = pictures.best_so_far(search, objective or "score")
        chart = _image(png, "The best score so far, against the trial")
    else:
        chart = _tag("p", "The best so far is in the interactive view.", _QUIET)
    effects = [[e["name"], f"{e['share']:.0%}", _bar(e)] for e in search["effects"]]
    return (
        _tag("h3", f"Search{suffix}")
        + chart
        + (
            _table(["parameter", "importance", ""], effects, f"color:{color_of(0)}")
            if effects
            else ""
        )
        + _tag("p", f"{'' if effects else 'Parameter importance. '}{search['verdict']}", _QUIET)
    )


def _bar(effect: rt.Effect) -> str:
    if effect["clear"]:
        return "█" * round(float(effect["share"]) * _BAR_LENGTH)
    return "could be chance" if effect["share"] >= 0.005 else ""


def _appendix(part: rt.ReportPart, suffix: str) -> str:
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


def html(report: rt.Report) -> str:
    parts = report["runs"]
    suffixes = [f" of {part['table']['id']}" * (len(parts) > 1) for part in parts]
    body = [
        _tag("h2", report["title"]),
        *(
            _tag("p", line, "font-weight:bold" * line.startswith("★"))
            for part in parts
            for line in headlines(part)
        ),
        _curves(parts),
        *(
            _search(part, suffix, with_picture=index < _MAX_SEARCH_PICTURES)
            for index, (part, suffix) in enumerate(zip(parts, suffixes, strict=True))
        ),
        *(
            section(part, suffix)
            for section in (_results, _appendix)
            for part, suffix in zip(parts, suffixes, strict=True)
        ),
    ]
    return without_formulas("".join(body))
