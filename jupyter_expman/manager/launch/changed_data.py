"""Tells whether the data is still as a run's trials read it, so that old and new results are not mixed."""

from __future__ import annotations

import os
from typing import NamedTuple

from ... import files
from ...clusters.places import transport_of
from ...model import events as ev
from ...model.conditions import Stamp
from ...model.errors import ExpmanError
from ...model.state import RunState
from ...model.units import first_few
from ...receipts import changes
from ...store.run_folder import RunFolder
from .. import guards


class Found(NamedTuple):
    changed: list[str]
    unseen: list[str]  # as on a node's own disk


class ChangedDataError(ExpmanError):
    def __init__(self, run: str, paths: list[str], action: str) -> None:
        self.cause = (
            f"The data has changed since the trials of {run} read it: {first_few(paths, 5)}. "
            "New results could not be compared with theirs. Submit a new run, or put the data back."
        )
        super().__init__(
            f"{self.cause} To {action} the run anyway, add --again (again=True). "
            "Its new rows then get another `version`."
        )


def find(run: RunFolder, state: RunState) -> Found:
    launch, ledger = guards.launch_of(run, state), state.conditions
    stamps, folders = ledger.data()
    stamps = {**_of_running(run, state), **stamps}
    workdir, unseen = launch.workdir, list[str]()
    if (stamps or folders) and not (
        launch.profile.keys() & {"ssh", "workdir"} or guards.was_frozen_here(run, workdir)
    ):
        # The run has been moved, copied or imported, so only its files' contents can tell.
        workdir, unseen = (
            str(run.store.parent),
            [*folders, *(p for p, s in stamps.items() if not s[2])],
        )
        folders, stamps = (
            {},
            {
                workdir + path.removeprefix(launch.workdir)
                if path.startswith(f"{launch.workdir}/")
                else path: stamp
                for path, stamp in stamps.items()
                if stamp[2]
            },
        )
    if not (stamps or folders):
        return Found([], unseen)
    own = [*ledger.own, *run.manifest(launch.version).included]
    call = transport_of(launch.profile).call
    changed, lost = call(changes.since_read, stamps, folders, own, workdir)
    return Found(
        [os.path.relpath(p, workdir) if p.startswith(f"{workdir}/") else p for p in changed],
        [*unseen, *lost],
    )


def _of_running(run: RunFolder, state: RunState) -> dict[str, Stamp]:
    found: dict[str, Stamp] = {}
    for number in state.running:
        from ...metrics.reader import read_history

        found |= read_history(run, number, state.trials[number].attempts[-1].start.attempt).data
    return {
        path: stamp for path, stamp in found.items() if stamp and path not in state.conditions.own
    }


def may_have_changed(run: RunFolder, state: RunState, texts: list[str]) -> bool:
    """For a result that would be reused. `texts` may name data that compiled code has read unseen."""
    changed, unseen = find(run, state)
    if changed or (unseen and not state.live):
        return True
    launch, ledger = guards.launch_of(run, state), state.conditions
    spans = [
        [start.time, end.time if end else float("inf")]
        for trial in state.trials
        for start, end in trial.attempts
    ]
    known = [*ledger.data()[0], *ledger.own, *run.manifest(launch.version).included]
    call = transport_of(launch.profile).call
    return bool(spans and texts and call(changes.touched, texts, spans, known, launch.workdir))


def check(run: RunFolder, state: RunState, action: str, *, again: bool) -> list[ev.DataChanged]:
    """Refuse to add results on other data. With `again`, return the record that marks them."""
    guards.own_folder(run, state)  # an attached run is refused for that
    if not (changed := find(run, state).changed):
        return []
    if again:  # a driver reads requests in the order of their names, and must have this one first
        return [ev.DataChanged(paths=changed, request=f"0-{files.random_name()}")]
    raise ChangedDataError(run.id, changed, action)
