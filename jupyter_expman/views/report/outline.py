"""A report as a row of plain blocks, which `static` writes as HTML and `latex` as LaTeX."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ...model.units import plural
from ..plots import MAX_PICTURE_CHARTS
from ..protocol import reply_types as rt
from ..text.cells import cells, grouped, text_of
from . import pictures

BAR = "█"
_BAR_LENGTH = 25
_MAX_SEARCH_PICTURES = 3
_PAPER_CHARACTERS = 95  # that fit across a page
_WIDEST_CELL = 24  # a longer one is wrapped


class Text(NamedTuple):
    text: str
    kind: Literal["title", "heading", "caption", "plain", "bold", "quiet"] = "plain"


class Table(NamedTuple):
    header: Sequence[str]
    body: Sequence[Sequence[str]]
    noun: str = "rows"
    has_bars: bool = False

    def widths(self) -> list[int]:
        """Return each column's, in characters."""
        columns = zip(*filter(None, [self.header, *self.body]), strict=True)
        return [min(_WIDEST_CELL, max(map(len, column))) + 3 for column in columns]

    def on_paper(self) -> list[Table]:
        """Cut it into tables that fit a page, each of which begins with the first column."""
        widths, groups = self.widths(), [[0]]
        for column in range(1, len(widths)):
            if sum(widths[n] for n in (*groups[-1], column)) > _PAPER_CHARACTERS:
                groups.append([0])
            groups[-1].append(column)
        return [
            self._replace(
                header=[self.header[n] for n in group if self.header],
                body=[[row[n] for n in group] for row in self.body],
            )
            for group in groups
        ]


class Picture(NamedTuple):
    png: str  # in base64
    alt: str


class Items(NamedTuple):
    texts: Sequence[str]


class Listing(NamedTuple):
    title: str
    text: str
    is_open: bool = False


Block = Text | Table | Picture | Items | Listing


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
        lines.append(
            f"★ Best{' trial of the best setting' * bool(table['seeds'])}: trial {table['best']}, with {score}{_at(part['best'])}."
        )
    mean = table["seeds"]["best_score"] if table["seeds"] else None
    if mean and part["best_mean"] is not None:
        score = f"{table['objective_label']} = {text_of(mean)} over {plural(mean['n'], 'seed')}"
        lines.append(f"★ Best mean: {score}{_at(part['best_mean'])}.")
    if unbeaten := part.get("unbeaten"):
        numbers = ("; " if table["seeds"] else ", ").join(row[0] for row in unbeaten[1:])
        which = (
            "Trials whose means no other setting"
            if table["seeds"]
            else "Trials that no other trial"
        )
        lines.append(f"★ {which} beats in both objectives: {numbers}.")
    return [line for line in lines if line]


def _at(params: rt.Params) -> str:
    settings = ", ".join(f"{name}={text_of(value) or None}" for name, value in params)
    return settings and f" at {settings}"


def _rows(table: rt.ReportTable, heading: str, noun: str) -> list[Block]:
    header, *body = cells(table)
    return [Text(heading, "heading"), Table(header, body, noun)] if body else []


def _results(part: rt.ReportPart, suffix: str) -> Iterator[Block]:
    table = part["table"]
    if unbeaten := part.get("unbeaten"):
        yield Text(f"Pareto front{suffix}", "heading")
        yield Table(unbeaten[0], unbeaten[1:], "trials")
    if table["seeds"]:
        yield from _rows(grouped(table), f"Mean ± standard deviation over seeds{suffix}", "groups")
    yield from _rows(table, f"Results{suffix}", "trials")


def _curves(parts: list[rt.ReportPart]) -> Iterator[Block]:
    if not (lines := pictures.lines_of(parts)):
        return
    yield Text("Curves", "heading")
    png = pictures.curves(dict(list(lines.items())[:MAX_PICTURE_CHARTS]))
    yield Picture(png, "Curves of the logged metrics")
    more = len(lines) - MAX_PICTURE_CHARTS
    notes = [
        "A band is the mean ± standard deviation over seeds."
        * any(part["bands"] for part in parts),
        f"The curves of {plural(more, 'more metric')} are only in the interactive view."
        * (more > 0),
    ]
    yield Text(" ".join(filter(None, notes)), "quiet")


def _search(part: rt.ReportPart, suffix: str, *, with_picture: bool) -> Iterator[Block]:
    search, objective = part["table"]["search"], part["table"]["objective_label"]
    if not search or not search["scored"]:
        return
    yield Text(f"Search{suffix}", "heading")
    if with_picture:
        png = pictures.best_so_far(search, objective or "score")
        yield Picture(png, "The best score so far, against the trial")
    else:
        yield Text("The chart of the best score so far is only in the interactive view.", "quiet")
    if effects := [[e["name"], f"{e['share']:.0%}", _bar(e)] for e in search["effects"]]:
        yield Table(["parameter", "importance", ""], effects, has_bars=True)
    yield Text(f"{'' if effects else 'Parameter importance. '}{search['verdict']}", "quiet")


def _bar(effect: rt.Effect) -> str:
    if effect["clear"]:
        return BAR * round(float(effect["share"]) * _BAR_LENGTH)
    return "could be chance" if effect["share"] >= 0.005 else ""


def _differences(report: rt.Report) -> Iterator[Block]:
    ids, found = [part["table"]["id"] for part in report["runs"]], report["difference"]
    if len(ids) < 2:
        return
    yield Text("Differences", "heading")
    changed = [row for row in found["params"] if len(set(row[1:])) > 1]
    yield Table(["parameter", *ids], changed) if changed else Text("The parameters are the same.")
    for source in found["sources"]:
        title = f"{source['name']}: from {ids[0]} to {source['run']}"
        yield Listing(title, "\n".join(source["lines"]), is_open=True)
    if not found["sources"]:
        yield Text("The source code is the same.")


def _appendix(part: rt.ReportPart, suffix: str) -> Iterator[Block]:
    table = part["table"]
    if part["figures"]:
        yield Text(f"Figures{suffix}", "heading")
    for figure in part["figures"]:
        step = f", at step {figure['step']}" if figure.get("step") is not None else ""
        name = f"{figure['name']}, of trial {figure['trial']}{step}"
        if "png" in figure:
            yield from (Text(name, "caption"), Picture(figure["png"], name))
        elif "text" in figure:
            yield Listing(name, figure["text"], is_open=True)
        else:
            yield Text(f"{name}: this Plotly figure is only in the interactive view.", "quiet")
    failures = table["remarks"] + table["problems"]
    for title, texts in (("Notes", part["notes"]), ("Failures and warnings", failures)):
        if texts:
            yield from (Text(title + suffix, "heading"), Items(texts))
    yield Text(f"Provenance{suffix}", "heading")
    yield Table([], part["details"]["facts"])
    yield from (Listing(title, text) for title, text in part["details"]["texts"])
    yield Text(" ".join(part["left_out"]), "quiet")


def blocks(report: rt.Report) -> list[Block]:
    parts = report["runs"]
    named = [(part, f" of {part['table']['id']}" * (len(parts) > 1)) for part in parts]
    found: list[Block] = [Text(report["title"], "title")]
    for line in (line for part in parts for line in headlines(part)):
        found.append(Text(line, "bold" if line.startswith("★") else "plain"))
    found += [*_differences(report), *_curves(parts)]
    for index, (part, suffix) in enumerate(named):
        found += _search(part, suffix, with_picture=index < _MAX_SEARCH_PICTURES)
    for section in (_results, _appendix):
        found += (block for part, suffix in named for block in section(part, suffix))
    return [block for block in found if not isinstance(block, Text) or block.text]
