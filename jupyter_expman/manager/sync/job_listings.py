"""The schedulers' answers, which requests that come at about the same time can share."""

from __future__ import annotations

import threading
import time
from collections import defaultdict

from ...clusters import schedulers
from ...clusters.places import Server, scheduler_of, transport_of
from ...clusters.schedulers.base import NO_ANSWER, Job, of_launch
from ...model import events as ev
from ...model.errors import ExpmanError
from ...store.transport import Transport

SHARED_FOR_S = 3.0
_SURELY_LISTED_AFTER_S = 3600.0

Listing = list[Job] | ExpmanError
Place = tuple[Transport, Server]

_last: dict[Place, tuple[float, Listing]] = {}
turns: defaultdict[Transport, threading.Lock] = defaultdict(threading.Lock)


def place_of(launch: ev.Launched) -> Place:
    return transport_of(launch.profile), Server.of(launch)


def ask(launch: ev.Launched) -> Listing:
    """Ask the scheduler that has this launch's jobs, about all of this user's."""
    listing: Listing
    try:
        listing = scheduler_of(launch).jobs()
    except NO_ANSWER as error:
        listing = error
    _last[place_of(launch)] = time.monotonic(), listing
    return listing


def recent(launches: list[ev.Launched]) -> Listing | None:
    """Return an answer of the last few seconds, if it serves for all these launches of one place."""
    answered_at, listing = _last.get(place_of(launches[0]), (0.0, None))
    if time.monotonic() > answered_at + SHARED_FOR_S or not schedulers.of(launches[0]).has_queue:
        return None
    # An answer from just before a submission would make that run read as dead.
    young = (launch for launch in launches if time.time() < launch.time + _SURELY_LISTED_AFTER_S)
    if isinstance(listing, list) and not all(of_launch(listing, launch) for launch in young):
        return None
    return listing
