"""A run's curves as figures: Plotly's to explore, and a picture that stays in a notebook."""

from __future__ import annotations

import io
import math
from collections.abc import Collection
from html import escape
from typing import Any

import numpy as np

from . import rows, summary
from .curves import COLORS, Curves, thinned

_MAX_PICTURE_CHARTS = 6

Lines = dict[str, list[tuple[int, Any, Any]]]  # by metric: trial, steps, values


def _lines(curves: Curves, trials: list[int] | None, metrics: Collection[str]) -> Lines:
    lines: Lines = {name: [] for name in metrics}
    for number, name, series in curves.read(trials, metrics):
        chosen = thinned(series.value)
        values = series.value[chosen]
        lines.setdefault(name, []).append(
            (number, series.step[chosen], np.where(np.isfinite(values), values, np.nan))
        )
    return lines


def plotly_figure(curves: Curves, metrics: Collection[str]) -> Any:
    from plotly.subplots import make_subplots

    lines = _lines(curves, None, metrics)
    count = max(1, len(lines))
    figure = make_subplots(rows=count, cols=1, subplot_titles=[_as_text(name) for name in lines])
    in_legend = set()
    for row, group in enumerate(lines.values(), 1):
        for number, steps, values in group:
            figure.add_scatter(
                x=steps,
                y=values,
                name=_as_text(summary.label(curves.run.spec, number)),
                mode="lines" if len(steps) > 1 else "markers",
                line_color=COLORS[number % len(COLORS)],
                legendgroup=str(number),
                showlegend=number not in in_legend,
                row=row,
                col=1,
            )
            in_legend.add(number)
    figure.update_xaxes(title_text="step", row=count, col=1)
    return figure.update_layout(
        height=120 + 260 * count, template="plotly_white", hoverlabel_namelength=-1
    )


def _as_text(text: str) -> str:
    """Plotly reads tags and dollar signs in labels."""
    return escape(text, quote=False).replace("$", "&#36;")


def picture(curves: Curves) -> bytes | None:
    """Return a PNG of the curves, or None if there are none."""
    spec = curves.run.spec
    drawn = summary.worth_drawing(spec, rows.rows(curves.run, curves.snapshot))
    lines = list(_lines(curves, drawn, ()).items())[:_MAX_PICTURE_CHARTS]
    if not lines:
        return None
    from matplotlib.figure import Figure

    across = min(3, len(lines))
    down = math.ceil(len(lines) / across)
    figure = Figure(
        figsize=(3.4 * across + 2, max(2.6 * down, 0.2 * len(drawn))), layout="constrained"
    )
    handles = {}
    for index, (name, group) in enumerate(lines, 1):
        axes = figure.add_subplot(down, across, index)
        axes.set_title(name, fontsize=10, parse_math=False)
        axes.set_xlabel("step")
        axes.spines[["top", "right"]].set_visible(False)
        for number, steps, values in group:
            style: dict[str, Any] = {
                "color": COLORS[number % len(COLORS)],
                "marker": "o" if len(steps) == 1 else "",
            }
            (handles[number],) = axes.plot(steps, values, linewidth=1.3, **style)
    labels = [summary.label(spec, number)[:40] for number in handles]
    legend = figure.legend(
        handles.values(), labels, loc="outside right upper", fontsize=8, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90)
    return buffer.getvalue()
