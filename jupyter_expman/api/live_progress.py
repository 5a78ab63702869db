"""What happens once a run is launched. The waiting modes show it, wait, download and clean up."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from tqdm import tqdm

from ..clusters import schedulers
from ..files import LATE_FILE_S
from ..manager import guards
from ..manager.launch import first_jobs, launch
from ..manager.steer import stop_restart
from ..manager.sync import cleanup, download
from ..manager.sync.wait import wait_for_end, wait_until
from ..model.errors import ExpmanError
from ..model.spec import is_batch
from ..model.terminal import say
from ..store.run_folder import RunFolder, Snapshot
from ..views.analysis import time_left
from ..views.text import summary
from ..views.text.static_table import Still
from .interrupts import held_back


class Watcher(Protocol):
    def update(self, snapshot: Snapshot) -> None: ...

    def is_closing(self) -> bool:
        """After an interrupt: tell whether it was only the first step of ending this process."""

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

    def is_closing(self) -> bool:
        return False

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
            with held_back():
                watcher = make_watcher(run)
            wait_for_end(run, show=watcher.update)
        except KeyboardInterrupt:
            with held_back(then_raise=False):
                if watcher and watcher.is_closing():
                    watcher = None
                    raise Canceled(
                        f"The kernel was stopped, but {run.id} continues. To see it: %expman refresh {shlex.quote(run.id)}"
                    ) from None
                interrupted = True
                stop_restart.ask(run, "cancel")
        try:
            _bring_home(run)
        except KeyboardInterrupt:
            kept = f"Its job folder is kept. To fetch the rest: expman.get({run.id!r}).download()"
            if not interrupted:
                raise Canceled(f"Interrupted while downloading {run.id}. {kept}") from None
            say(kept, file=sys.stderr)
    finally:
        if watcher:
            with held_back(then_raise=False):
                watcher.finish()
    if interrupted:
        raise Canceled(
            f"Interrupted, so {run.id} was canceled. Its finished trials are kept. To run the rest: expman.get({run.id!r}).resume()"
        )


def _bring_home(run: RunFolder) -> None:
    try:
        if (launch := run.snapshot().state.launch) and schedulers.of(launch).spans_hosts:
            wait_until(run, lambda snapshot: not snapshot.behind(), LATE_FILE_S)
        with download_bar(run) as progress:
            download.download(run, progress=progress)
        if run.recorded().live:
            raise ExpmanError(
                "The run did not record its own end, so its files are not deleted automatically."
            )
        cleanup.cleanup(run)
    except ExpmanError as error:
        say(f"The job folder of {run.id} is kept. {error}", file=sys.stderr)


def download_bar(run: RunFolder) -> AbstractContextManager[download.Progress]:
    return bytes_bar(f"Downloading {run.id}")


@contextmanager
def bytes_bar(doing: str) -> Iterator[download.Progress]:
    """Show a bar, but only for a copy that takes a while."""
    with tqdm(desc=doing, unit="B", unit_scale=True, delay=2, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress


def follow(run: RunFolder) -> None:
    """Do what the run's mode says after a launch: wait for it, or say how to get back to it."""
    started = guards.launch_of(run, state := run.snapshot().state)
    for warning in launch.warnings(run, state):
        say(f"Warning: {warning}", file=sys.stderr)
    job = ""
    if schedulers.of(started).has_queue and started.per_job:
        trials = started.pool if started.follows else state.unfinished
        say(first_jobs.describe(started, trials), flush=True)
        job = f" as job {next(iter(state.jobs)).partition('_')[0]}" if state.jobs else ""
    if not is_batch(started.mode):
        return see_through(run)
    say(
        f"Submitted to {started.cluster}{job}. The run continues if you close Jupyter.\n"
        f"To see it: Refresh in the Experiments sidebar, or `expman refresh {shlex.quote(run.id)}`."
    )
