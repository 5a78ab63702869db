"""One trial of a run, seen from outside."""

from __future__ import annotations

import fnmatch
import sys
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..manager.steer import stop_restart
from ..manager.sync import download
from ..manager.sync import figures as fetching
from ..manager.sync.outputs import load_model, load_output, own_files, whole_logs
from ..model import events as ev
from ..model.errors import ExpmanError, explaining
from ..model.secrets import safe
from ..model.spec import Scalar, readable
from ..model.state import AttemptState, TrialState
from ..model.status import FAILED, Status
from ..model.terminal import say
from ..model.units import first_few, format_value
from ..store import figures, rows
from ..store.run_folder import RunFolder
from ..views.text import summary
from .live_progress import download_bar

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Attempt:
    """One start of a trial. A trial that is retried, resumed or restarted has several.

    Attributes:
        number: The attempt's number, from 1.
        status: How the attempt ended, or its current status.
        reason: Why it failed or stopped.
        version: Which of the run's frozen functions it ran, from 1.
        host: The machine that it ran on.
        job_id: The job that it ran in.
        device: The GPUs and cores that it had.
        started: When it started.
        ended: When it ended, or None if no end was recorded.
    """

    number: int
    status: Status
    reason: str
    version: int
    host: str
    job_id: str
    device: str
    started: datetime
    ended: datetime | None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc).astimezone()


class TrialResult:
    """One trial and its results, as of the run's last refresh.

    >>> best = run.best
    >>> best.params, best.metrics
    >>> model = best.output()["model"]
    """

    def __init__(self, run: RunFolder, number: int) -> None:
        self._run = run
        self.number = number

    def __repr__(self) -> str:
        values = ", ".join(
            f"{name}={format_value(safe(name, value))}" for name, value in self.metrics.items()
        )
        settings = ", ".join(f"{name}={safe(name, value)!r}" for name, value in self.params.items())
        parts = [f"{self._run.id}:{self.number} {self.status}", settings, values]
        return f"<Trial {safe('', '; '.join(filter(None, parts)))}>"

    @property
    def _state(self) -> TrialState:
        return self._run.snapshot().state.trials[self.number]

    @property
    def _row(self) -> rows.Row:
        return rows.row(self._run, self._run.snapshot(), self.number)

    @property
    def status(self) -> Status:
        """The trial's status, such as "running", "complete" or "error"."""
        return self._state.status

    @property
    def reason(self) -> str | None:
        """Why the trial failed, stopped or is waiting. Otherwise None."""
        return self._row.reason or None

    @property
    def params(self) -> dict[str, Any]:
        """The trial's parameters. A value that is not a Python literal is shown as a text label."""
        drawn, spec = self._row.drawn, self._run.snapshot().spec
        params = spec.params(self.number, drawn)
        return spec.assembled({name: readable(value) for name, value in params.items()})

    @property
    def metrics(self) -> dict[str, Scalar]:
        """The last value of each logged metric, and the scalars that the function returned."""
        return self._row.metrics

    @property
    def warnings(self) -> list[str]:
        """The warnings about this trial, such as a GPU that it never used."""
        return list(self._row.warnings)

    @property
    def error(self) -> str | None:
        """The traceback if the trial failed. Otherwise None."""
        state = self._state
        end = state.current.end if state.current else None
        return (end.error if end else "") or state.reason if state.status in FAILED else None

    @property
    def attempts(self) -> list[Attempt]:
        """One `Attempt` for each time that the trial was started, oldest first."""
        state = self._state
        return [_attempt(attempt, state.latest) for attempt in state.attempts]

    @property
    def note(self) -> str:
        """Your note on the trial, which the view also shows. Assign to it to change it."""
        return self._run.notes().get(self.number, "")

    @note.setter
    def note(self, text: str) -> None:
        with explaining(f"save the note on {self._run.id}:{self.number}"):
            self._run.write_note(self.number, str(text or "").strip())

    def logs(self) -> str:
        """Return what the trial printed, in all its attempts."""
        texts = whole_logs(self._run, self.number)
        return "".join(
            f"--- attempt {n} ---\n{text}" if len(texts) > 1 else text for n, text in texts.items()
        )

    def output(self) -> Any:
        """Download and return what the function returned. Tensors are loaded on the CPU."""
        return load_output(self._run, self.number)

    def model(self) -> Any:
        """Return the trained model, on the CPU.

        This is the output's "model" entry. Without that entry, it is the only object in the output
        that has a `forward` or `predict` method.
        """
        return load_model(self._run, self.number)

    def history(self) -> pd.DataFrame:
        """Return a DataFrame of the logged values, with steps as rows and metrics as columns."""
        from . import dataframes

        return dataframes.history(self._run, self.number)

    def usage(self) -> pd.DataFrame:
        """Return a DataFrame of the trial's use of CPU, memory and GPU, by its running time in seconds.

        >>> run.trials[0].usage()["memory_gb"].plot()
        """
        from . import dataframes

        return dataframes.used(self._run, self.number)

    def files(self) -> list[Path]:
        """Download the trial's own files if needed, and return their paths in the project."""
        return own_files(self._run, self.number)

    def figures(self, name: str | None = None) -> pd.DataFrame:
        """Return a DataFrame of the trial's figures and texts, with the columns name, step and path.

        Their files are copied into the project first, if needed.

        Args:
            name: Only those with this name, or whose name matches a pattern such as "val/*".

        >>> last = run.best.figures("samples").path.iloc[-1]
        """
        import pandas as pd

        found = figures_of(self._run, self.number, name)
        table = pd.DataFrame(found, columns=list(KeptFigure._fields), dtype=object)
        return table.astype({"name": str, "step": "Int64"})

    def download(self) -> None:
        """Copy the trial's output, files, checkpoints and figures into the project."""
        with download_bar(self._run) as progress:
            say(
                download.describe(
                    self._run, download.download(self._run, [self.number], progress=progress)
                )
            )

    def stop(self) -> None:
        """Ask the function to return early, by setting `trial.should_stop`. Its output is kept."""
        ask(self._run, "stop", self.number)

    def cancel(self) -> None:
        """Kill the trial, or remove it from the queue. A canceled trial has no output."""
        ask(self._run, "cancel", self.number)

    def restart(self) -> None:
        """Run the trial again from the beginning, in an empty folder. It returns at once.

        If the restart gives no result, the trial keeps the one that it had.
        """
        ask(self._run, "restart", self.number)

    def discard(self) -> None:
        """Leave the trial out of the results.

        A discarded trial is never the best. Clean up deletes its files without asking.
        """
        ask(self._run, "discard", self.number)


class KeptFigure(NamedTuple):
    name: str
    step: int | None
    path: Path | None


def figures_of(run: RunFolder, number: int, pattern: str | None) -> list[KeptFigure]:
    with explaining(f"copy the figures of {run.id}:{number}"):
        every = figures.listed(run, number, run.snapshot().state.trials[number])
        names = list(dict.fromkeys(one.name for one in every))
        chosen = {pattern} if pattern in names else {*fnmatch.filter(names, pattern or "*")}
        if names and not chosen:
            raise ExpmanError(
                f"{run.id}:{number} has no figure or text named {pattern!r}. It has: {first_few([*map(repr, names)], 10)}."
            )
        found = [one for one in every if one.name in chosen]
        if lacking := fetching.copy(run, (one.file for one in found))[1]:
            say(f"Warning: {fetching.why_lacking(run, number, len(lacking))}", file=sys.stderr)
    return [
        KeptFigure(name, step, None if file in lacking else run.path / file)
        for name, step, file in found
    ]


def ask(run: RunFolder, action: ev.Action, trial: int | None = None) -> None:
    answered = stop_restart.ask(run, action, trial)
    say(summary.after_request(run, action, trial, answered=answered))


def _attempt(attempt: AttemptState, trial: TrialState) -> Attempt:
    start, end = attempt
    unrecorded = (
        trial.status
        if attempt is trial.attempts[-1] and trial.status is not Status.QUEUED
        else Status.INTERRUPTED
    )
    return Attempt(
        number=start.attempt,
        status=end.status if end else unrecorded,
        reason=end.reason if end else "",
        version=start.version,
        host=start.host,
        job_id=start.job_id,
        device=start.device,
        started=moment(start.time),
        ended=moment(end.time) if end else None,
    )
