"""The one way to send a live run's driver a request."""

from __future__ import annotations

import time
from collections.abc import Callable

from ... import files
from ...clusters import schedulers
from ...model import events as ev
from ...model.state import RunState
from ...store.run_folder import RunFolder, Snapshot
from .. import guards
from ..sync.wait import wait_until

ANSWER_S = 10.0


def new_name() -> str:
    """Requests are read in the order of their names."""
    return f"{time.time_ns()}-{files.random_name()}"


def has_driver(state: RunState) -> bool:
    """Tell whether an answer is worth waiting for."""
    if not state.launch or state.is_in_epilogue:
        return False
    if not schedulers.of(state.launch).has_queue:
        return True
    return bool(state.driver) and (not state.driver_left or bool(state.holders))


def is_settled(request: ev.Request, now: Snapshot) -> bool:
    """Tell whether a driver has recorded the request, or none ever will."""
    return request.request in now.state.requests or not now.state.live


def send(
    run: RunFolder,
    snapshot: Snapshot,
    *sent: ev.Request,
    until: Callable[[Snapshot], bool] | None = None,
) -> Snapshot:
    """Store the requests where any driver finds them. If one is at work, wait briefly for its answer."""
    state = snapshot.state
    launch, folder = guards.launch_of(run, state), guards.own_folder(run, state)
    if folder.exists():
        for request in sent:
            folder.send_request(launch.chapter, request)
    if not has_driver(state):
        return snapshot
    return wait_until(run, until or (lambda now: is_settled(sent[-1], now)), ANSWER_S)
