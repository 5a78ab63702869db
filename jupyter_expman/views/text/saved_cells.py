"""What a notebook saves of a cell that shows runs, for readers who do not get the view."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from html import escape

from ...store.run_folder import RunFolder
from . import summary
from .static_table import Still, without_formulas


def tables(*runs: RunFolder) -> dict[str, str]:
    return _bundle([_still(run) for run in runs])


def behind_a_view(runs: Sequence[RunFolder]) -> dict[str, str]:
    """The view on the screen moves on without this. So it says nothing that can become untrue."""
    ids = [run.id for run in runs]
    command = f"%expman {'compare' if ids[1:] else 'show'} {shlex.join(ids)}"
    if any(not summary.unreadable(run) and run.snapshot().state.live for run in runs):
        return _bundle([], f"To see the status and results of {' and '.join(ids)}: {command}")
    when = summary.format_time(time.time())
    return _bundle([_still(run) for run in runs], f"As of {when}. To see it anew: {command}")


def of_a_waiting_cell(run: RunFolder) -> dict[str, str]:
    """This is saved if the cell never gets its table."""
    how = f"To see its status and results: %expman show {shlex.quote(run.id)}"
    return _bundle([], f"{run.id} was started here. {how}")


def _still(run: RunFolder) -> Still:
    try:
        return Still.of(run, like_the_view=True)
    except Exception as error:  # whatever is wrong with one run, the others are shown
        return Still(f"{run.id} cannot be read", [], [summary.why_unreadable(run, error)])


def _bundle(stills: list[Still], *lines: str) -> dict[str, str]:
    paragraphs = (without_formulas(f"<p>{escape(line)}</p>") for line in lines)
    return {
        "text/html": "".join([*(still.html() for still in stills), *paragraphs]),
        "text/plain": "\n\n".join([*(still.text() for still in stills), *lines]),
    }
