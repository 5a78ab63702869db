"""The display in the cell of a run that is being waited for."""

from __future__ import annotations

import base64
import time
from typing import TYPE_CHECKING

from IPython.core.getipython import get_ipython
from IPython.display import display

from ..api import live_progress
from ..api.interrupts import held_back
from ..store.run_folder import RunFolder, Snapshot
from ..views.protocol import replies

if TYPE_CHECKING:
    from ..views.protocol.reply_types import Update

_PUSH_EVERY_S = 0.5
_SHUTDOWN_FOLLOWS_S = 2.0
_SHARE_OF_TIME = 0.2  # that drawing may take, however large the run


def has_front_end() -> bool:
    return hasattr(get_ipython(), "kernel")


def install() -> None:
    if has_front_end():
        live_progress.make_watcher = Live


class Live:
    """The kernel is busy waiting, and may not hear the view's requests. So it sends unasked."""

    def __init__(self, run: RunFolder) -> None:
        from .widget import RunWidget

        self._run = run
        self._widget = RunWidget([run], live=True)
        self._handle = display(self._widget.bundle(), raw=True, display_id=True)  # type: ignore[no-untyped-call]
        self._push_due = 0.0

    def update(self, snapshot: Snapshot) -> None:
        with held_back():
            self._push()

    def is_closing(self) -> bool:
        """Jupyter interrupts a kernel just before it asks it to shut down or to restart."""
        shell, give_up = get_ipython(), time.monotonic() + _SHUTDOWN_FOLLOWS_S
        while not (is_closing := getattr(shell, "exit_now", False)) and time.monotonic() < give_up:
            time.sleep(0.02)
        return is_closing

    def _push(self) -> None:
        from ..views.analysis import bands, curves

        started = time.monotonic()
        if started >= self._push_due:
            table = replies.run_table(self._run)
            seeds = table["seeds"]
            update: Update = {
                "run": table,
                "curves": curves.as_json(self._run, table["drawn"]),
                "bands": bands.as_json(self._run, seeds["drawn"]) if seeds else None,
            }
            self._widget.push(update)
            self._push_due = started + max(
                _PUSH_EVERY_S, (time.monotonic() - started) / _SHARE_OF_TIME
            )

    def finish(self) -> None:
        """A saved widget would show only an error, so plain HTML takes its place."""
        from ..views.analysis.curves import Curves
        from ..views.plots import picture
        from ..views.text import saved_cells

        bundle = saved_cells.tables(self._run)
        if png := picture(Curves(self._run, self._run.snapshot())):
            source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
            bundle["text/html"] += (
                f'<img alt="Curves of the logged metrics" style="max-width:100%" src="{source}">'
            )
        self._handle.update(bundle, raw=True)
        self._widget.close()
