"""What a worker is told on its command line."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

from ..clusters.jobs import slot_in
from ..clusters.schedulers import SCHEDULERS
from ..model import events as ev
from ..store.job_folder import JobFolder
from .assignment import Assignment


@dataclass(frozen=True)
class Posting:
    work: Assignment
    job_id: str
    slot: int  # of a rank, its number
    place: int | None  # among the workers on its node, where it has to pick its own GPUs
    deadline: float | None  # when an attempt must be over, on the monotonic clock
    leader: str  # of a rank: the address to dial

    @classmethod
    def read(cls, folder: str, chapter: str, *told_and_name: str) -> Posting:
        started = time.monotonic()
        *words, name = told_and_name
        told = dict(word.split("=", 1) for word in words)
        work = Assignment.read(JobFolder(Path(folder)), int(chapter))
        place = int(told["place"]) if "place" in told else None
        deadline = _find_deadline(work.launch, told, started)
        return cls(work, told["job"], slot_in(name) or 0, place, deadline, told.get("leader", ""))


def _find_deadline(launch: ev.Launched, told: dict[str, str], started: float) -> float | None:
    """Return when an attempt must be over, leaving a moment to report it."""
    if "leader" in told:  # whose deadline it is, and who ends the ranks' attempts
        return None
    if "left" in told:
        end = started + float(told["left"])
    # The job's prologue may have used some of the walltime.
    elif (left_s := SCHEDULERS[launch.scheduler].time_left_s(told["job"])) is not None:
        end = time.monotonic() + left_s
    elif launch.walltime_s:
        end = started + launch.walltime_s
    else:
        return None
    return end - min(10, launch.grace_s / 10)
