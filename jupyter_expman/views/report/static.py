"""A report as plain HTML, made only of what an untrusted notebook keeps: tables, inline styles and PNGs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from ..analysis.colors import color_of
from ..text.static_table import without_formulas
from .outline import Block, Items, Picture, Table, Text

_MAX_ROWS = 25
_CELL = "padding:2px 10px;text-align:left"
_TEXTS = {
    "title": ("h2", ""),
    "heading": ("h3", ""),
    "caption": ("p", "break-after:avoid"),
    "plain": ("p", ""),
    "bold": ("p", "font-weight:bold"),
    "quiet": ("p", "color:#808080"),
}


def _tag(name: str, text: str, style: str = "") -> str:
    return f"<{name}{f' style={chr(34)}{style}{chr(34)}' if style else ''}>{escape(text)}</{name}>"


def _table(table: Table, body: Iterable[Sequence[str]]) -> str:
    underlined = f"{_CELL};border-bottom:1px solid #808080"
    head = "".join(_tag("th", cell, underlined) for cell in table.header)
    last_cell = f"{_CELL};color:{color_of(0)}" if table.has_bars else _CELL
    lines = "".join(
        f"<tr>{''.join(_tag('td', cell, _CELL) for cell in first)}{_tag('td', last, last_cell)}</tr>"
        for *first, last in body
    )
    return f'<table style="margin:0.5em 0;border-collapse:collapse;table-layout:auto">{head and f"<thead><tr>{head}</tr></thead>"}<tbody>{lines}</tbody></table>'


def _folded(title: str, inside: str, *, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}>{_tag('summary', title)}{inside}</details>"


def _block(block: Block, *, on_paper: bool) -> str:
    match block:
        case Text(text, kind):
            return _tag(_TEXTS[kind][0], text, _TEXTS[kind][1])
        case Table() if on_paper:
            return "".join(_table(part, part.body) for part in block.on_paper())
        case Table(_, body, noun):
            more = body[_MAX_ROWS:]
            rest = _folded(f"{len(more):,} more {noun}", _table(block, more)) if more else ""
            return _table(block, body[:_MAX_ROWS]) + rest
        case Picture(png, alt):
            return f'<p><img alt="{escape(alt)}" style="max-width:100%" src="data:image/png;base64,{png}"></p>'
        case Items(texts):
            return f"<ul>{''.join(_tag('li', text, 'white-space:pre-wrap') for text in texts)}</ul>"
    return _folded(block.title, _tag("pre", block.text), is_open=block.is_open or on_paper)


def html(blocks: list[Block], *, on_paper: bool = False) -> str:
    """On paper nothing is folded away, and a wide table is cut into several."""
    return without_formulas("".join(_block(block, on_paper=on_paper) for block in blocks))
