"""A trial's files that the project has, by the names that the view asks for."""

from __future__ import annotations

from pathlib import Path

from ..model.errors import NotFoundError
from ..store import files
from ..store.run_folder import RunFolder


def downloaded_files(run: RunFolder, number: int) -> dict[str, Path]:
    """Return, by name, the trial's files in the project. A link that leads out of them is none."""
    folder, end = run.kept.files_dir(number), run.snapshot().state.trials[number].result
    found = {f"files/{path.relative_to(folder).as_posix()}": path for path in files.walk(folder)}
    if end:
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
