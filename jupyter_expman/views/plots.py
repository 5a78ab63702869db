"""Runs' curves as figures: Plotly's to explore, and matplotlib's for a paper or a saved notebook."""

from __future__ import annotations

import io
import itertools
import math
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from ..model import settings
from ..model.standings import Standings, counted
from ..store import rows
from .analysis import bands, ranking, seeds
from .analysis.colors import color_of
from .analysis.curves import Curves, thinned
from .legends import Label, fitted

MAX_PICTURE_CHARTS = 6
_MAX_LEGEND = 30
_MAX_LABEL = 48
_MAX_LABEL_LINES = 8
_BAND_OPACITY = 0.15
_ONE_SETTING = "mean ± standard deviation"


class Line(NamedTuple):
    label: Label
    color: str
    steps: Any
    values: Any
    band: Sequence[Any] = ()  # its lower and its upper edge


Lines = dict[str, list[Line]]  # by metric


def label_of(run: str, number: int | None, swept: tuple[str, ...], note: str = "") -> Label:
    """`run` is empty unless runs are compared. A group of seeds has no `number`."""
    if number is None:
        return Label(run or _ONE_SETTING * (not swept), swept, note)
    return Label(f"{run}:{number}" if run else f"{'trial ' * (not swept)}{number}", swept, note)


def _compared(readers: Sequence[Curves]) -> Iterator[tuple[Curves, str, int]]:
    """Yield each with its name in a legend, and the number that its colours start from."""
    first_color = 0
    for reader in readers:
        yield reader, reader.run.id * (len(readers) > 1), first_color
        first_color += reader.snapshot.state.planned


def _swept(reader: Curves, number: int, over: Sequence[str] = ()) -> tuple[str, ...]:
    drawn = reader.snapshot.state.trials[number].drawn
    return settings.worded(reader.snapshot.spec, number, drawn, over)


def _setting_label(
    reader: Curves, run: str, first: int, over: Sequence[str], note: str = ""
) -> Label:
    origin = settings.continuation(reader.snapshot.state.trials[first].drawn, over)
    return label_of(run, None, _swept(reader, first, over), f", {origin}" * bool(origin) + note)


def lines_of(
    readers: Sequence[Curves], metrics: Collection[str], trials: list[int] | None = None
) -> Lines:
    lines: Lines = {name: [] for name in metrics}
    for reader, run, first_color in _compared(readers):
        for number, name, series in reader.read(trials, metrics):
            chosen = thinned(series.value)
            values = series.value[chosen]
            line = Line(
                label_of(run, number, _swept(reader, number)),
                color_of(first_color + number),
                series.step[chosen],
                np.where(np.isfinite(values), values, np.nan),
            )
            lines.setdefault(name, []).append(line)
    return lines


def bands_of(readers: Sequence[Curves], metrics: Collection[str], over: Sequence[str]) -> Lines:
    """Return a band for each setting. It has the trials that are in the table's means."""
    lines: Lines = {name: [] for name in metrics}
    for reader, run, first_color in _compared(readers):
        spec, state = reader.snapshot.spec, reader.snapshot.state
        for group in settings.groups(spec, state, over):
            if not (trials := counted(group, state) or bands.plotted(state, group)):
                continue
            for metric, band, _ in bands.read(reader, trials, metrics, most=None):
                count = band.counts.max()
                note = f" ({count} of {len(group)} trials)" if count < len(group) else ""
                label = _setting_label(reader, run, group[0], over, note)
                line = _line_of(band, label, color_of(first_color + group[0]))
                lines.setdefault(metric, []).append(line)
    return lines


def _line_of(band: bands.Band, label: Label, color: str) -> Line:
    edges = band.mean - band.deviation, band.mean + band.deviation
    return Line(label, color, band.step, band.mean, edges)


def _best_bands(curves: Curves, standings: Standings, known: list[rows.Row]) -> Lines:
    order = [setting.trials for setting in standings.settings]
    lines: Lines = {}
    for group in sorted(seeds.worth_plotting(order, known), key=order.index):
        label = _setting_label(curves, "", group[0], [seeds.SEED])
        for name, band, _ in bands.read(curves, group):
            lines.setdefault(name, []).append(_line_of(band, label, color_of(group[0])))
    return lines


def plotly_figure(lines: Lines, *, x: str = "step") -> Any:
    from plotly.subplots import make_subplots

    count = max(1, len(lines))
    figure = make_subplots(rows=count, cols=1, subplot_titles=[_as_text(name) for name in lines])
    in_legend = set()
    for row, group in enumerate(lines.values(), 1):
        for line in group:
            key = f"{line.color} {line.label}"
            place = {"legendgroup": key, "row": row, "col": 1}
            if line.band:
                figure.add_scatter(**_plotly_band(line), **place)
            figure.add_scatter(
                x=line.steps,
                y=line.values,
                name=_as_text(str(line.label)),
                mode="lines" if len(line.steps) > 1 else "markers",
                line_color=line.color,
                showlegend=key not in in_legend,
                **place,
            )
            in_legend.add(key)
    figure.update_xaxes(title_text=_as_text(x), row=count, col=1)
    return figure.update_layout(
        height=120 + 260 * count,
        template="plotly_white",
        hoverlabel_namelength=-1,
        showlegend=True,
        legend_tracegroupgap=0,
    )


def _plotly_band(line: Line) -> dict[str, Any]:
    """Each stretch between gaps is an outline of its own, or Plotly would fill across the gaps."""
    (low, high), known = line.band, np.flatnonzero(np.isfinite(line.values))
    parts = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    xs = [(line.steps[part], line.steps[part][::-1], [np.nan]) for part in parts]
    ys = [(low[part], high[part][::-1], [np.nan]) for part in parts]
    return {
        "x": np.concatenate([*itertools.chain(*xs)]),
        "y": np.concatenate([*itertools.chain(*ys)]),
        "mode": "lines",
        "fill": "toself",
        "fillcolor": line.color,
        # A single point has no area, so its band is a bar.
        "line": {"width": 0 if len(known) > 1 else 8, "color": line.color},
        "opacity": _BAND_OPACITY,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _as_text(text: str) -> str:
    """Plotly reads tags and dollar signs in labels."""
    return escape(text, quote=False).replace("$", "&#36;")


def matplotlib_figure(lines: Lines, *, x: str = "step", quick: bool = False) -> Any:
    """Return a figure that pyplot does not know of, so that it changes nothing in a notebook.

    A `quick` one has fixed margins and fewer ticks, and is drawn in a third of the time.
    """
    from matplotlib.figure import Figure

    class Shown(Figure):
        def _repr_png_(self) -> bytes:
            return png(self)

    across = min(3, len(lines)) or 1
    down = math.ceil(len(lines) / across) or 1
    keys = list(dict.fromkeys(line[:2] for group in lines.values() for line in group))
    room = _MAX_LABEL * (1 if quick else _MAX_LABEL_LINES)
    labels = [*map(_wrapped, fitted([label for label, _ in keys[:_MAX_LEGEND]], room))]
    texts = "\n".join(labels).splitlines()
    width = max(map(len, texts), default=0) * 0.072 + 0.6
    more = f"{len(keys) - len(labels):,} more are not listed" if keys[_MAX_LEGEND:] else ""
    inches = 3.4 * across + width, max(2.6 * down, 0.19 * (len(texts) + bool(more)))
    figure = Shown(figsize=inches, layout=None if quick else "constrained")
    if quick:
        margins = 0.7 / inches[0], 0.5 / inches[1], 1 - width / inches[0], 1 - 0.3 / inches[1]
        figure.subplots_adjust(*margins, wspace=0.3, hspace=0.45)
    handles = {}
    for index, (name, group) in enumerate(lines.items(), 1):
        axes = figure.add_subplot(down, across, index)
        axes.set_title(name, fontsize=10, parse_math=False, y=1)
        axes.set_xlabel(x, parse_math=False)
        if quick:
            axes.locator_params(nbins=4)
            axes.tick_params(labelsize=8)
            axes.ticklabel_format(axis="y", scilimits=(-3, 5))  # or long labels leave the margin
            axes.xaxis.set_label_coords(0.5, -0.16)
            axes.yaxis.set_label_coords(0, 0.5)
        else:  # or long labels overlap
            axes.ticklabel_format(axis="x", scilimits=(-3, 4), useMathText=True)
        axes.spines[["top", "right"]].set_visible(False)
        for line in group:
            marker = "o" if len(line.steps) == 1 else ""
            (handles[line[:2]],) = axes.plot(
                line.steps, line.values, linewidth=1.2, color=line.color, marker=marker
            )
            if line.band:
                # A single point has no area, so its band is a bar.
                style: dict[str, Any] = {"alpha": _BAND_OPACITY, "linewidth": 6 if marker else 0}
                axes.fill_between(line.steps, *line.band, color=line.color, **style)
    if labels:
        # A label that starts with an underscore would be left out.
        legend = figure.legend(
            [handles[key] for key in keys[:_MAX_LEGEND]],
            [f" {label}" for label in labels],
            title=more or None,
            title_fontsize=8,
            loc="upper right" if quick else "outside right upper",
            fontsize=8,
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _wrapped(label: str) -> str:
    """Break it between parameters where possible."""
    lines = [""]
    for part in re.split(r"(?<=,) ", label):
        if lines[-1] and len(lines[-1]) + len(part) >= _MAX_LABEL:
            lines.append("")
        lines[-1] = f"{lines[-1]} {part}".lstrip()
    return "\n ".join(part for line in lines for part in textwrap.wrap(line, 2 * _MAX_LABEL))


def png(figure: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90, facecolor="white")
    return buffer.getvalue()


def best_lines(curves: Curves) -> Lines:
    """Return the lines of the metrics that matter most. The best trial is first."""
    spec, known = curves.snapshot.spec, rows.rows(curves.run, curves.snapshot)
    standings = rows.standings(spec, curves.snapshot.state, known)
    if standings.groups:
        lines = _best_bands(curves, standings, known)
    else:
        chosen = ranking.worth_plotting(standings, known)
        order = [number for number in standings.trials if number in chosen]
        lines = lines_of([curves], (), order)
    return {name: lines[name] for name in ranking.in_chart_order(spec, lines)[:MAX_PICTURE_CHARTS]}


def picture(curves: Curves) -> bytes | None:
    """Return a PNG of the curves that are most worth it, or None if there are none."""
    lines = best_lines(curves)
    return png(matplotlib_figure(lines, quick=True)) if lines else None
