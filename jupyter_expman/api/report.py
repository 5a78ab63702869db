"""What `report()` returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import files
from ..model.errors import ExpmanError, explaining
from ..model.terminal import say
from ..store.run_folder import RunFolder

if TYPE_CHECKING:
    from ..views.protocol import reply_types

_OF_PAGES = (".html", ".htm")


class Report:
    """A report. To put it into the notebook, make it a cell's last value, or pass it to `display`."""

    def __init__(self, contents: reply_types.Report) -> None:
        self._contents = contents

    def __repr__(self) -> str:
        from ..views.report import formats

        return formats.text(self._contents)

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        from ..views.report import formats

        return formats.bundle(self._contents)


def make(
    runs: list[RunFolder],
    html: str | os.PathLike[str] | None,
    title: str | None,
    metrics: str | Sequence[str],
    top: int | None,
    source: bool,
    unmask: str | Sequence[str],
    keep_figures: bool,
) -> Report | None:
    """Return a report on these runs, or write it as an HTML page and return None.

    Args:
        runs: The runs. Each later run is compared with the first.
        html: The file for one interactive page that needs nothing else.
        title: The heading. The default names the runs.
        metrics: Show only these metrics, and the objective. The default is all.
        top: Show only this many of the best trials of each run, up to 50.
        source: Whether to include the source code.
        unmask: Show the values of these names, although the names look like secrets.
        keep_figures: Keep the best trials' figures at full size, however large they are.
    """
    from ..views.report import contents, formats

    metrics, unmask = ([names] if isinstance(names, str) else names for names in (metrics, unmask))
    options = contents.Options(title, metrics, top, source, unmask, keep_figures)
    with explaining("make the report"):
        if html is not None:
            _check_may_write(Path(html).expanduser())
        found = contents.contents(runs, options)
        if html is None:
            return Report(found)
        files.write(Path(html).expanduser(), formats.page(found).encode(errors="replace"))
    is_named_so = Path(html).suffix.lower() in _OF_PAGES
    say(
        f"Wrote {html}.{'' if is_named_so else ' The file is an HTML page, although its name does not end in .html.'}"
    )
    return None


def _check_may_write(path: Path) -> None:
    """A page replaces only a page."""
    if path.suffix.lower() in _OF_PAGES:
        return
    is_page = files.read(path, 0, 20).lower().startswith(b"<!doctype html")
    if path.suffix.lower() == ".ipynb" or (files.size_of(path) and not is_page):
        raise ExpmanError(
            f"{path} is not an HTML page, so the report was not written to it. "
            f"Give a name that ends in .html, such as {path.with_suffix('.html')}."
        )
