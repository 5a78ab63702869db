"""Refresh, Download, stop and cancel for an attached run, through the project that owns it."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..clusters.places import transport_of
from ..log import logged
from ..model import events as ev
from ..model.errors import ExpmanError, explaining
from ..model.state import RunState
from ..store import far_runs, table_cache, transfer
from ..store.job_folder import JobFolder
from ..store.layout import STORE_NAME, Layout
from ..store.origin import Origin
from ..store.run_folder import Refreshed, RunFolder, Snapshot
from ..store.transport import Transport, UnreachableError

# By name, as the functions there import the modules that import this one.
_OWNER = f"{__package__}.attach_agent"


def folder_of(origin: Origin) -> Layout:
    transport = transport_of({"ssh": origin.ssh, "python": origin.python})
    return Layout(Path(origin.project) / STORE_NAME / origin.id, transport)


def _far(run: RunFolder) -> Layout:
    assert run.origin
    return folder_of(run.origin)


def _ask_owner(run: RunFolder, function: str, *arguments: Any) -> Any:
    far = _far(run)
    return far.transport.call_named(f"{_OWNER}:{function}", far.path, run.submitted.uid, *arguments)


def refresh(run: RunFolder, *, ask_scheduler: bool, verify: bool) -> Snapshot:
    """A failure is noted on the run, as for any other, and what was copied before stays."""
    with explaining(f"refresh {run.id}"):
        _noting(run, _copy(run, ask_scheduler, verify))
        table_cache.keep(run, snapshot := run.snapshot())
        return snapshot


def refresh_all(runs: list[RunFolder]) -> None:
    """A host that does not answer is waited for once."""
    silent: dict[Transport, UnreachableError] = {}
    for run in runs:
        with logged(f"refresh {run.id}", ExpmanError), explaining(f"refresh {run.id}"):
            host = _far(run).transport
            _noting(run, error := silent.get(host) or _copy(run, True, False))
            if isinstance(error, UnreachableError):
                silent[host] = error


def _copy(run: RunFolder, ask_scheduler: bool, verify: bool) -> ExpmanError | None:
    try:
        entries, found = _ask_owner(run, "refreshed", ask_scheduler, verify)
        far_runs.mirror(_far(run), run, entries)
    except ExpmanError as error:
        return error
    run.write_refreshed(Refreshed(**{**found, "time": time.time(), "unchanged": {}}))
    return None


def _noting(run: RunFolder, error: ExpmanError | None) -> None:
    if error:
        lead = "The cluster cannot be reached, so this is the last copy of the run. "
        said = f"{lead * isinstance(error, UnreachableError)}{error}"
        run.write_refreshed(replace(run.snapshot().refreshed, error=said))


def ask(run: RunFolder, action: ev.Action, trial: int | None) -> bool:
    if action not in ("stop", "cancel"):
        raise run.belongs_elsewhere()
    with explaining(f"{action} {run.id}"):
        answered: bool = _ask_owner(run, "ask", action, trial)
    refresh(run, ask_scheduler=False, verify=False)
    return answered


def items(run: RunFolder, state: RunState, numbers: list[int]) -> dict[int, list[transfer.Item]]:
    """List what the job folder holds of these trials, and what the owner has downloaded."""
    found: dict[int, dict[Path, transfer.Item]] = {number: {} for number in numbers}
    for path in _ask_owner(run, "places"):  # the job folder comes last, as it has the newest
        folder = JobFolder(path, _far(run).transport)
        for number, held in transfer.items(folder, run, state, numbers, is_there=True).items():
            found[number] |= {
                i.target: i for i in held if i.source or i.target not in found[number]
            }
    return {number: list(held.values()) for number, held in found.items()}
