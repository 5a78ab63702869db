"""What `Run.usage` returns."""

from __future__ import annotations

from typing import Any

from ..manager.masks import Masks
from ..model import costs
from ..store import usage
from ..store.run_folder import RunFolder
from ..views.analysis import advice
from ..views.text import usage as words


class Usage(dict[str, float]):
    """A dict of `core_hours`, `gpu_hours` and `busy_share`, with advice for the next run.

    Attributes:
        options: The options that would have been enough, as `run` takes them.
        saved: The `core_hours`, `gpu_hours` and `memory_gb_hours` that they would have saved, if any.

    >>> expman.run(train, space, **run.usage().options)
    """

    options: dict[str, Any]
    saved: dict[str, float]
    _text = ""

    def __repr__(self) -> str:
        return self._text


def of(run: RunFolder) -> Usage:
    found, advised = Usage(usage.total(run)), advice.of_run(run)
    found.options, found.saved = advised.options, advised.saved
    ceilings = costs.ceilings(launch.options) if (launch := run.snapshot().state.launch) else {}
    budget = f" Its budget is {costs.in_words(ceilings)}." * bool(ceilings)
    lines = [f"{run.id}: {words.held(found)}.{budget}", *words.lines(advised)]
    found._text = Masks([run]).message("\n".join(lines))
    return found
