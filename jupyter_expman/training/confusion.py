"""Draws a confusion matrix."""

from __future__ import annotations

import json
from typing import Any

_MAX_WRITTEN = 20  # classes, beyond which the counts no longer fit their cells


class ConfusionMatrix:
    """A Plotly figure as plain data. Importing a plotting library takes longer than many epochs."""

    def __init__(self, counts: list[list[int]], names: list[str]) -> None:
        self._counts, self._names = counts, names

    def to_plotly_json(self) -> dict[str, Any]:
        axis = {"type": "category", "automargin": True}
        heatmap = {
            "type": "heatmap",
            "z": self._counts,
            "x": self._names,
            "y": self._names,
            "colorscale": [[0, "#f7fbff"], [1, "#08306b"]],
            "texttemplate": "%{z}" if len(self._names) <= _MAX_WRITTEN else "",
            "hovertemplate": "true %{y}, predicted %{x}: %{z}<extra></extra>",
        }
        layout = {
            "xaxis": {**axis, "title": {"text": "predicted"}},
            "yaxis": {**axis, "title": {"text": "true"}, "autorange": "reversed"},
        }
        return {"data": [heatmap], "layout": layout}

    def to_json(self) -> str:
        return json.dumps(self.to_plotly_json())


def class_names(loader: Any, count: int) -> list[str]:
    """Use a data set's `classes`, as torchvision's have, looking through any Subset."""
    data = loader
    while not hasattr(data, "classes") and hasattr(data, "dataset"):
        data = data.dataset
    given = getattr(data, "classes", ())
    names = [str(name) for name in given] if isinstance(given, list | tuple) else []
    if len(names) != count or len(set(names)) != count:
        return [str(number) for number in range(count)]
    # Plotly reads tags in a label.
    return [name.replace("&", "&amp;").replace("<", "&lt;") for name in names]
