"""What `plot()` returns, and the files that it is saved to."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from .. import files
from ..manager.masks import Masks
from ..model.errors import ExpmanError
from ..store.run_folder import RunFolder
from ..views import plots
from ..views.analysis.curves import Curves
from . import dataframes

_DRAW = {"plotly": plots.plotly_figure, "matplotlib": plots.matplotlib_figure}
_BACKENDS = {".pdf": "matplotlib", ".png": "matplotlib", ".svg": "matplotlib", ".html": "plotly"}


def plot(
    runs: Sequence[RunFolder],
    metrics: Collection[str],
    backend: str,
    over: str | Sequence[str] | None,
    x: str | None,
) -> Any:
    if backend not in _DRAW:
        raise ExpmanError(f"There is no backend {backend!r}. Choose from: {', '.join(_DRAW)}.")
    if not isinstance(x, str | None):
        raise ExpmanError(f"x={x!r} must be the name of one metric, such as 'epoch'.")
    readers: Sequence[Curves] = dataframes.curves_of(runs, metrics)
    if x is not None and (x != "step" or x in dataframes.logged_by(readers)):
        readers = [
            Curves(reader.run, reader.snapshot, x, is_sorted=bool(over))
            for reader in dataframes.curves_of(runs, [x])
        ]
    if over:
        lines = plots.bands_of(readers, metrics, dataframes.averaged(runs, over))
    else:
        lines = plots.lines_of(readers, metrics)
    masked = Masks(runs).text
    lines = {
        name: [line._replace(label=line.label.through(masked)) for line in own]
        for name, own in lines.items()
    }
    dataframes.warn_if_incomplete(*readers)
    return _DRAW[backend](lines, x=x or "step")


def backend_for(path: Path, asked: str | None) -> str:
    """Return the backend that writes such a file."""
    if (backend := _BACKENDS.get(path.suffix.lower())) is None:
        raise ExpmanError(f"A plot's file must end in {', '.join(_BACKENDS)}, but {path} does not.")
    if asked not in (None, backend):
        raise ExpmanError(f"A {path.suffix} file is drawn by {backend}. Leave out --backend.")
    return backend


def save(figure: Any, path: Path) -> None:
    kind = path.suffix.lower()[1:]
    with files.replacing(path) as file:
        if kind == "html":
            file.write(figure.to_html().encode(errors="replace"))
        else:
            figure.savefig(file, format=kind, dpi=200)
