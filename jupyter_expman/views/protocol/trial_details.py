"""One trial's details: its parameters, attempts, log, figures and downloaded files."""

from __future__ import annotations

from pathlib import Path

from ... import files
from ...model.errors import NotFoundError
from ...model.spec import parent_of, shown
from ...model.state import TrialState
from ...model.units import format_size
from ...store import figures, rows, transfer
from ...store import usage as job_usage
from ...store.logs import read_log
from ...store.run_folder import RunFolder
from ..text import summary, usage
from . import reply_types as rt
from .figures import named
from .reply_types import wire

LOG_TAIL = 20_000
_MAX_FILES = 500


def trial(run: RunFolder, number: int) -> rt.TrialDetails:
    snapshot = run.snapshot()
    known, state = rows.row(run, snapshot, number), snapshot.state.trials[number]
    end = state.attempts[-1].end if state.attempts else None
    had = resources(run, number)
    return {
        "params": params(run, number, state),
        "seed": wire(snapshot.spec.trial_seed(number, state.drawn)),
        "parent": parent.trial if (parent := parent_of(state.drawn)) else None,
        "thinned_by": snapshot.state.thinned[number].keep_best
        if snapshot.state.was_thinned(number)
        else None,
        "reason": known.reason,
        "warnings": known.warnings,
        "error": end.error if end else "",
        "attempts": [
            {
                "attempt": start.attempt,
                "version": snapshot.state.conditions.mark(start, start.version),  # as in the table
                "host": start.host,
                "job_id": start.job_id,
                "device": start.device,
                "status": end.status if end else None,
                "reason": end.reason if end else "",
                "elapsed_s": end.time - start.time if end else None,
                "resources": had[start.attempt],
                "usage": summary.usage(end, end.time - start.time) if end else "",
            }
            for start, end in state.attempts
        ],
        "log": log_tail(run, number, state),
        "files": [
            {"name": name, "size": format_size(files.size_of(path)), "path": run.shown(path)}
            for name, path in list(downloaded_files(run, number).items())[:_MAX_FILES]
        ],
        "figures": _without_steps(run, number, state),
    }


def resources(run: RunFolder, number: int) -> dict[int, str]:
    """Word what each attempt of a trial ran with."""
    state = run.snapshot().state
    starts = [start for start, _ in state.trials[number].attempts]
    # A large run's journal takes long to read, and most runs have one launch.
    events = [state.launch, *starts] if state.launch and state.launch.chapter == 1 else None
    had = job_usage.launches_by_attempt(events or run.read_events())
    return {
        start.attempt: usage.of_trial(own) if (own := had.get((number, start.attempt))) else ""
        for start in starts
    }


def log_tail(run: RunFolder, number: int, state: TrialState) -> str:
    log = read_log(run, number, state.attempts[-1].start.attempt) if state.attempts else ""
    return as_on_screen(log[-LOG_TAIL:])


def params(run: RunFolder, number: int, state: TrialState) -> rt.Params:
    return [
        (name, wire(shown(v)))
        for name, v in run.snapshot().spec.params(number, state.drawn).items()
    ]


def _without_steps(run: RunFolder, number: int, state: TrialState) -> list[rt.Figure]:
    return [
        named(name, file, data)
        for name, _, file in figures.without_steps(run, number, state)
        if (data := figures.read(run, file))
    ]


def as_on_screen(log: str) -> str:
    """Keep only the last state of each line that a progress bar drew again and again."""
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))


def downloaded_files(run: RunFolder, number: int) -> dict[str, Path]:
    """Return, by name, the trial's files in the project. A link that leads out of them is none."""
    state = run.snapshot().state.trials[number]
    beside = run.kept.files_dir(number, state.folder).parent
    own = files.entries(transfer.kept_places(run, number, state))
    found = {entry.path.relative_to(beside).as_posix(): entry.path for entry in own}
    if end := state.result:
        found = {"output": run.kept.attempt_file(number, end.attempt, "output"), **found}
    home = run.kept.path.resolve()
    return {
        name: path
        for name, path in found.items()
        if path.is_file() and path.resolve().is_relative_to(home)
    }


def downloaded_file(run: RunFolder, number: int, name: str) -> Path:
    if path := downloaded_files(run, number).get(name):
        return path
    raise NotFoundError(
        f"The project has no file {name!r} of {run.id}:{number}. Download the trial first."
    )


def saved_name(run: RunFolder, number: int, name: str) -> str:
    """Name a downloaded file for the user's own computer. An output says whose it is."""
    if name == "output":
        return f"{run.id.replace('/', '-')}-{number}.output"
    return name.rpartition("/")[2]
