"""Reaches the project that owns an attached run, and copies from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from ...clusters import places
from ...clusters.ssh.calls import name_of
from ...model.errors import ExpmanError
from ...model.state import RunState
from ...store import changes, mirror, transfer
from ...store.job_folder import JobFolder
from ...store.layout import STORE_NAME
from ...store.origin import Origin
from ...store.run_folder import Refreshed, RunFolder, Snapshot
from ...store.transport import UnreachableError
from .. import guards
from . import attach_agent
from .visits import Depth, Visit

Result = TypeVar("Result")


def folder_of(origin: Origin) -> JobFolder:
    transport = places.transport_of({"ssh": origin.ssh, "python": origin.python})
    return JobFolder(Path(origin.project) / STORE_NAME / origin.id, transport)


def _far(run: RunFolder) -> JobFolder:
    assert run.origin
    return folder_of(run.origin)


def ask_owner(run: RunFolder, action: Callable[..., Result], *arguments: Any) -> Result:
    """Call `action(run, *arguments)` over there."""
    far, uid = _far(run), run.submitted.uid
    return cast(Result, far.call(attach_agent.perform, name_of(action), far.path, uid, *arguments))


def copy(far: JobFolder, run: RunFolder, last: Refreshed, *, verify: bool = False) -> Refreshed:
    """Copy what is new, in one round trip."""
    cursor = mirror.cursor_of(run, mirror.WHOLE_RUN, last, verify=verify)
    with far.transport.ahead(places.survey, [], [(far, cursor)]):
        return mirror.mirror(far, run, cursor, last)


def visit(
    run: RunFolder, before: Snapshot, depth: Depth, refresh_there: Callable[..., dict[str, Any]]
) -> Visit:
    def look(_: Visit, found: Refreshed) -> Refreshed:
        """A failure is noted on the run, as for any other, and what was copied before stays."""
        try:
            there = ask_owner(run, refresh_there, list(depth))
            found = copy(_far(run), run, found, verify=depth.verify or before.damaged)
        except ExpmanError as error:
            lead = "The cluster cannot be reached, so this is the last copy of the run. "
            said = f"{lead * isinstance(error, UnreachableError)}{error}"
            return replace(before.refreshed, error=said)
        if run.recorded().objectives != before.recorded.objectives:  # it was ranked over there
            changes.forget_rankings(run.path, before.changes.stamp)
        return replace(
            found, **{k: there[k] for k in ("error", "note", "verdict", "journal_bytes")}
        )

    return Visit(run, before, look, _far(run).transport)


def items(run: RunFolder, state: RunState, numbers: list[int]) -> dict[int, list[transfer.Item]]:
    """List what the job folder holds of these trials, and what the owner has downloaded."""
    found: dict[int, dict[Path, transfer.Item]] = {number: {} for number in numbers}
    for path in ask_owner(run, _places):
        folder = JobFolder(path, _far(run).transport)
        for number, held in transfer.items(folder, run, state, numbers, is_there=True).items():
            found[number] |= {
                i.target: i for i in held if i.source or i.target not in found[number]
            }
    return {number: list(held.values()) for number, held in found.items()}


def figure_sources(run: RunFolder) -> list[JobFolder]:
    """Return the job folder if the owner still has it, and then the owner's own folder."""
    far = _far(run)
    return [*(JobFolder(path, far.transport) for path in ask_owner(run, _places)[1:]), far]


def _places(run: RunFolder) -> list[Path]:
    """Return the folders that can hold downloads. The job folder comes last, as it has the newest."""
    state = run.snapshot().state
    folder = guards.folder_of(run, guards.launch_of(run, state))
    return [run.kept.path, *[folder.path] * (not state.cleaned and not folder.transport.host)]
