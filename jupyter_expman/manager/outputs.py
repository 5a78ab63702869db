"""Hands back what a trial returned. This is the only place outside a trial that unpickles."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .. import files
from ..freezing import result_pickles
from ..model.errors import ExpmanError
from ..model.status import LIVE
from ..store.run_folder import RunFolder
from ..trial import output
from .download import download


def load_output(run: RunFolder, number: int) -> Any:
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
    try:
        manifest = run.manifest(trial.attempts[-1].start.version)
        return result_pickles.load_output(path, manifest, end)
    except ImportError as error:
        raise ExpmanError(
            f"The output of {run.id}:{number} needs a package that this Python lacks: {error}."
        ) from error
    except ExpmanError as error:
        raise ExpmanError(f"The output of {run.id}:{number} cannot be loaded: {error}") from None


def load_model(run: RunFolder, number: int) -> Any:
    return output.model_in(load_output(run, number), f"{run.id}:{number}")
