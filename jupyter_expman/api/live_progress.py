"""What the waiting modes do once a run is launched: show it, wait, download, clean up."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from tqdm import tqdm

from ..clusters import schedulers
from ..files import LATE_FILE_S
from ..manager import cleanup, control, download
from ..manager.wait import wait_for_end, wait_until
from ..model.errors import ExpmanError
from ..model.terminal import say
from ..store.run_folder import RunFolder, Snapshot
from ..views import summary, time_left
from ..views.static_table import Still


class Watcher(Protocol):
    def update(self, snapshot: Snapshot) -> None: ...

    def finish(self) -> None:
        """Leave a still table in place of the live display."""


class _Bar:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._bar = tqdm(desc=run.id, unit="trial", leave=False, disable=None)

    def update(self, snapshot: Snapshot) -> None:
        state = snapshot.state
        self._bar.total = state.planned
        left = time_left.text(time_left.seconds(state, snapshot.refreshed.time))
        self._bar.set_postfix_str(
            summary.reason(snapshot) or summary.tally(state) + (left and f", {left}"), refresh=False
        )
        self._bar.update(len(state.trials) - len(state.queued) - len(state.running) - self._bar.n)

    def finish(self) -> None:
        self._bar.close()
        say(Still.of(self._run).text())


# In a notebook the package puts its live display here.
make_watcher: Callable[[RunFolder], Watcher] = _Bar


class Canceled(KeyboardInterrupt):
    """Still an interrupt, so that Run All ends here, but with a message in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def see_through(run: RunFolder) -> None:
    watcher = None
    interrupted = False
    try:
        try:
            watcher = make_watcher(run)
            wait_for_end(run, show=watcher.update)
        except KeyboardInterrupt:
            interrupted = True
            control.ask(run, "cancel")
        _bring_home(run)
    finally:
        if watcher:
            watcher.finish()
    if interrupted:
        raise Canceled(
            f"Interrupted, so {run.id} was canceled. Its finished trials are kept: "
            f"expman.get({run.id!r}) has them, and its resume() runs the rest."
        )


def _bring_home(run: RunFolder) -> None:
    try:
        if (launch := run.snapshot().state.launch) and schedulers.of(launch).spans_hosts:
            wait_until(run, lambda snapshot: not snapshot.behind(), LATE_FILE_S)
        with download_bar(run) as progress:
            download.download(run, progress=progress)
        if run.recorded().live:
            raise ExpmanError("The run did not record its own end, so nothing is deleted unasked.")
        cleanup.cleanup(run)
    except ExpmanError as error:
        say(f"The job folder of {run.id} is kept. {error}", file=sys.stderr)


@contextmanager
def download_bar(run: RunFolder) -> Iterator[download.Progress]:
    """Show a bar, but only for a download that takes a while."""
    with tqdm(desc=f"Downloading {run.id}", unit="B", unit_scale=True, delay=2, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress
