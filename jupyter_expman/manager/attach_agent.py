"""What the project that owns an attached run does for it. These run over there, in the SSH agent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..files import Entry
from ..model import events as ev
from ..model.errors import ExpmanError
from ..store import far_runs
from ..store.run_folder import RunFolder


@contextmanager
def _with_libraries() -> Iterator[None]:
    """Trials need fewer libraries than these functions do, so the profile's Python may lack some."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExpmanError(
            f"The profile's `python` lacks the module {error.name}. Set `python` to the Python that has jupyter-expman on the cluster. "
            "Then delete the attached runs here, and attach again."
        ) from None


def _run(path: Path, uid: str) -> RunFolder:
    run = RunFolder(path)
    if not run.exists or run.submitted.uid != uid:
        raise ExpmanError(f"The run is no longer at {path} on the cluster. The copy here is kept.")
    return run


def refreshed(
    path: Path, uid: str, ask_scheduler: bool, verify: bool
) -> tuple[list[Entry], dict[str, Any]]:
    """Return the files to copy, and what the refresh found."""
    with _with_libraries():
        from .refresh import refresh

    snapshot = refresh(_run(path, uid), ask_scheduler=ask_scheduler, verify=verify, shared=True)
    return far_runs.listing(path), asdict(snapshot.refreshed)


def ask(path: Path, uid: str, action: ev.Action, trial: int | None) -> bool:
    with _with_libraries():
        from . import control

    return control.ask(_run(path, uid), action, trial)


def places(path: Path, uid: str) -> list[Path]:
    """Return the folders that can hold the run's outputs, files and checkpoints."""
    with _with_libraries():
        from . import guards

    run = _run(path, uid)
    state = run.snapshot().state
    folder = guards.folder_of(run, guards.launch_of(run, state))
    return [run.kept.path, *[folder.path] * (not state.cleaned and not folder.transport.host)]
