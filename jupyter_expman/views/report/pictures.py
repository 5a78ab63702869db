"""A report's pictures, as small PNGs in base64."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ...log import logged
from .. import plots
from ..analysis.colors import color_of
from ..analysis.curves import LOG_FROM_RATIO
from ..protocol import reply_types as rt
from ..protocol.reply_types import plain
from ..text import cells

_MAX_TEXT = 1500


def lines_of(parts: list[rt.ReportPart]) -> plots.Lines:
    """Where seeds are swept, these are their groups' bands."""
    lines: plots.Lines = {}
    first_color = 0
    for part in parts:
        table = cells.grouped(part["table"])
        by_number = {row["number"]: row for row in table["trials"]}
        for curve in (part["bands"] or []) if table["seeds"] else part["curves"]:
            number, values = curve["trial"], _finite(curve["values"])
            if band := curve.get("band"):
                deviations = _finite(band["deviations"])
                edges = [values - deviations, values + deviations]
            else:
                edges = [_finite(edge) for edge in (curve["lows"], curve["highs"]) if edge]
            swept = cells.each_setting(table, by_number[number])
            label = plots.label_of(table["id"] * (len(parts) > 1), None if band else number, swept)
            line = plots.Line(label, color_of(first_color + number), curve["steps"], values, edges)
            lines.setdefault(curve["metric"], []).append(line)
        first_color += table["size"]
    return lines


def curves(lines: plots.Lines) -> str:
    return _drawn(lambda: plots.matplotlib_figure(lines, quick=True))


def best_so_far(search: rt.Search, objective: str) -> str:
    def draw() -> Any:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5.4, 2.6))
        figure.subplots_adjust(0.16, 0.18, 0.97, 0.89)
        axes = figure.add_subplot()
        (trials, scores, stopped), (records, bests, _) = (
            map(_finite, zip(*dots, strict=True)) for dots in (search["points"], search["records"])
        )
        faces = np.where(stopped, "white", "#999999")
        axes.scatter(trials, scores, 12, faces, edgecolors="#999999", linewidths=0.7)
        axes.step([*records, trials[-1]], [*bests, bests[-1]], where="post", color=color_of(0))
        axes.scatter(records, bests, 16, color_of(0), zorder=3)
        finite = [score for score in (*scores, *bests) if np.isfinite(score)]
        if finite and not search["maximize"] and 0 < min(finite) * LOG_FROM_RATIO <= max(finite):
            axes.set_yscale("log")
        mean = "mean " if search.get("of_means") else ""
        axes.set_title(f"Best {mean}{objective} so far", fontsize=10, parse_math=False, y=1)
        axes.set_xlabel(
            ("first trial of the setting" if mean else "trial")
            + " (○ stopped early)" * bool(stopped.any())
        )
        axes.locator_params(axis="x", nbins=6, integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        return figure

    return _drawn(draw)


def _drawn(draw: Callable[[], Any]) -> str:
    import matplotlib
    from PIL import Image

    defaults: Any = {k: v for k, v in dict.items(matplotlib.rcParamsDefault) if k != "backend"}
    with matplotlib.rc_context(defaults):  # and not the notebook's, which would change the bytes
        return _small_png(Image.open(io.BytesIO(plots.png(draw()))))


def _finite(values: Any) -> Any:
    array = np.array([plain(value) for value in values], float)
    return np.where(np.isfinite(array), array, np.nan)


def size_of(figure: rt.Figure) -> int:
    return len(figure.get("png") or figure.get("plotly") or json.dumps(figure.get("text")))


def lightened(figure: rt.Figure, pixels: int) -> rt.Figure:
    """Shrink an image to this many pixels on its longer side, and shorten anything else."""
    from PIL import Image

    # It then stays as it is, and the view says that it is damaged.
    damage = OSError, ValueError, KeyError, Image.DecompressionBombError
    with logged(f"shrink the figure {figure['name']}", *damage):
        if "plotly" in figure:
            parsed = json.loads(figure["plotly"])
            parsed["layout"].pop("template", None)
            return {**figure, "plotly": json.dumps(parsed, separators=(",", ":"))}
        if "png" in figure:
            with Image.open(io.BytesIO(base64.b64decode(figure["png"]))) as image:
                image.thumbnail((pixels, pixels))
                return {**figure, "png": _small_png(image)}
    if len(text := figure.get("text", "")) > _MAX_TEXT:
        return {**figure, "text": text[:_MAX_TEXT] + "…"}
    return figure


def _small_png(image: Any) -> str:
    """Return it in base64, with a palette: a chart then takes a third of the bytes."""
    from PIL import Image

    buffer, paper = io.BytesIO(), Image.new("RGBA", image.size, "white")
    flat = Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    flat.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        buffer, "png", optimize=True
    )
    return base64.b64encode(buffer.getvalue()).decode()
