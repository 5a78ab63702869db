"""Hands back what a trial returned, saved and printed. This is the only place outside a trial that unpickles."""

from __future__ import annotations

import functools
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import files
from ...freezing.restore import result_pickles
from ...log import logged
from ...model import thinned
from ...model.errors import ExpmanError
from ...model.status import LIVE
from ...store import logs, saved_paths, transfer
from ...store.run_folder import RunFolder
from ...store.transport import UnreachableError
from ...trial import output
from .download import download


def load_output(run: RunFolder, number: int) -> Any:
    @functools.cache
    def with_files() -> Path:
        with logged(f"download the files that the output of {run.id}:{number} names", ExpmanError):
            own_files(run, number)
        return run.kept.trial_dir(number)

    return saved_paths.relocated(_as_returned(run, number), number, with_files)


def _as_returned(run: RunFolder, number: int) -> Any:
    trial = run.recorded().trials[number]
    if not trial.result:  # a refresh may have found one that no driver was left to record
        trial = run.snapshot().state.trials[number]
    end = trial.result
    if end is None:
        advice = "Refresh the run once it has finished." if trial.status in LIVE else trial.reason
        raise ExpmanError(
            f"{run.id}:{number} has no output: its status is {trial.status}. {advice}".strip()
        )
    if end.output != "file":
        return output.from_columns(end, f"{run.id}:{number}")
    path = run.kept.attempt_file(number, end.attempt, "output")
    is_good = False
    with suppress(FileNotFoundError):
        is_good = files.checksum(path) == end.output_sha256
    if not is_good:
        download(run, [number], kind="output")
        if (state := run.recorded()).was_thinned(number):  # and its download is damaged
            raise thinned.gone(state, number, run.id)
    try:
        manifest = run.manifest(trial.counted[-1].start.version)
        return result_pickles.load_output(path, manifest, end)
    except ImportError as error:
        raise ExpmanError(
            f"The output of {run.id}:{number} needs a package that this Python lacks: {error}."
        ) from error
    except ExpmanError as error:
        raise ExpmanError(f"The output of {run.id}:{number} cannot be loaded: {error}") from None


def load_model(run: RunFolder, number: int) -> Any:
    return output.model_in(load_output(run, number), f"{run.id}:{number}")


def own_files(run: RunFolder, number: int) -> list[Path]:
    """Return the trial's files in the project. Only those that are not there yet need a connection."""

    def here() -> list[files.Entry]:
        return files.entries(transfer.kept_places(run, number, run.snapshot().state.trials[number]))

    trial, found = run.snapshot().state.trials[number], here()
    end = trial.current.end if trial.current and trial.status not in LIVE else None
    size = sum(entry.size for entry in found)
    is_whole = bool(
        end and end.sizes and not end.may_still_run and size >= end.sizes.get("files", 0)
    )
    is_same = end and max((e.mtime_ns for e in found), default=0) == end.files_stamp
    # A later trial that writes the same path adds this one's version to its files.
    if not (is_whole and is_same and end and not end.wrote):
        if not (is_whole and found) and (state := run.recorded()).was_thinned(number):
            raise thinned.gone(state, number, run.id)
        with suppress(*[UnreachableError] * is_whole):
            download(run, [number], kind="file", passes_over_thinned=is_whole)
        found = here()
    return [entry.path for entry in found]


def whole_logs(run: RunFolder, number: int) -> dict[int, str]:
    """Return what each attempt printed. Where a log's middle cannot be had, the log says so."""
    attempts = run.snapshot().state.trials[number].attempts
    if any(
        files.size_of(run.kept.attempt_file(number, end.attempt, "middle"))
        < end.sizes.get("middle", 0)
        for _, end in attempts
        if end
    ):
        with logged(f"download the log of {run.id}:{number}", ExpmanError):
            download(run, [number], kind="log")
    return {
        start.attempt: logs.read_whole_log(run, run.kept, number, start.attempt)
        for start, _ in attempts
    }
