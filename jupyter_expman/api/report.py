"""What `report()` returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import files
from ..model.errors import explaining
from ..model.terminal import say
from ..store.run_folder import RunFolder

if TYPE_CHECKING:
    from ..views import reply_types


class Report:
    """As a cell's last value, or given to `display`, it puts the report into the notebook."""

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
    from ..views.report import contents, formats

    metrics, unmask = ([names] if isinstance(names, str) else names for names in (metrics, unmask))
    options = contents.Options(title, metrics, top, source, unmask, keep_figures)
    with explaining("make the report"):
        found = contents.contents(runs, options)
        if html is None:
            return Report(found)
        files.write(Path(html).expanduser(), formats.page(found).encode(errors="replace"))
    is_named_so = Path(html).suffix.lower() in (".html", ".htm")
    say(f"Wrote {html}.{'' if is_named_so else ' It is an HTML page, whatever its name.'}")
    return None
