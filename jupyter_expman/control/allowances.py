"""The terms on which a job spends a budget. All are pure functions.

Under a budget, a job may hold its resources for so many seconds from its start, and leaves by
itself when they are over. It begins with enough to find a driver. Only a driver can allow it more.
"""

from __future__ import annotations

import math

from ..clusters import schedulers
from ..files import LATE_FILE_S
from ..model import events as ev
from ..model.costs import Cost
from ..model.units import parse_gpus

_LONGEST_START_S = 240.0  # in which a job can replace a silent driver
_SHORTEST_LOCAL_START_S, _SHORTEST_QUEUED_START_S = 8.0, 20.0


def asked_rate(launch: ev.Launched, role: ev.Role = "worker") -> Cost:
    """What a job asks for. It may get more, and knows that once it has started."""
    if role == "driver":
        own = launch.profile.get("driver", {})
        return Cost(int(own.get("cores", 1)), math.ceil(parse_gpus(own.get("gpus", 0))[1]))
    workers = launch.per_job * launch.ranks
    gpus = launch.gpus * workers / (launch.gpu_sharers or 1)
    return Cost(
        launch.cores * workers, math.ceil(gpus) if schedulers.of(launch).has_queue else gpus
    )


def shortest_start_s(launch: ev.Launched) -> float:
    has_queue = schedulers.of(launch).has_queue
    return _SHORTEST_QUEUED_START_S if has_queue else _SHORTEST_LOCAL_START_S


def share_s(launch: ev.Launched, rate: Cost) -> float:
    """Return how long each of the launch's first jobs could run, if they divided its budget."""
    return Cost.of_hours(launch.budget).buys(rate) / launch.first_jobs


def start_s(launch: ev.Launched, rate: Cost) -> float:
    """Return how long a job may look for a driver. All the first jobs get at most half of the budget."""
    share = share_s(launch, rate)
    # It has to see the driver's address.
    wanted_s = shortest_start_s(launch) + LATE_FILE_S * launch.may_lag
    return min(_LONGEST_START_S, max(wanted_s, share / 10), share / 2)


def first_s(launch: ev.Launched, rate: Cost, prologue_s: float) -> float:
    """Return what a job is allowed by itself, with the time before its program began."""
    if not launch.budget:
        return math.inf
    return min(prologue_s + start_s(launch, rate), share_s(launch, rate))


def margin_s(launch: ev.Launched) -> float:
    """Return the end of an allowance that is for leaving. No trial runs in it."""
    return min(15.0, max(2.0, start_s(launch, asked_rate(launch)) / 8))
