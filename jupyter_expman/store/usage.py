"""What a run's jobs have held, and its trials have used. Each job counts for itself, by its own clock."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import files
from ..log import logged
from ..metrics import usage_curves
from ..model import events as ev
from ..model.trial_state import TrialState
from .layout import Layout

RECORD_EVERY_S = 120.0


class Held(NamedTuple):
    seconds: float
    cores: float
    gpus: float
    busy_share: float  # of its workers' time, the part in trials
    is_last: bool = False  # the job has left, so this will not grow


class Bill(NamedTuple):
    """Of one job on one node."""

    launch: ev.Launched  # at the job's own size
    role: ev.Role
    held: Held


class Sample(NamedTuple):
    attempt: int
    seconds: float  # that the trial had run by then, in all its attempts
    point: usage_curves.Point


def write(path: Path, held: Held) -> None:
    with logged("record what this job holds", OSError):
        files.write_json(path, held._asdict())


def total(run: Layout) -> dict[str, float]:
    held = [bill.held for bill in bills(run, run.read_events())]
    core_s = sum(one.seconds * one.cores for one in held)
    busy_s = sum(one.seconds * one.cores * one.busy_share for one in held)
    return {
        "core_hours": core_s / 3600,
        "gpu_hours": sum(one.seconds * one.gpus for one in held) / 3600,
        "busy_share": busy_s / core_s if core_s else 0.0,
    }


def bills(run: Layout, events: Iterable[ev.Event]) -> list[Bill]:
    return [bill for launch in _launches(events) for bill in _bills_of(run, *launch)]


def of_jobs(
    run: Layout, chapter: int, only: Container[str] | None = None
) -> dict[str, dict[str, Held]]:
    """Return what a launch's jobs have recorded, by job and by its part."""
    found: dict[str, dict[str, Held]] = {}
    for path in run.job_logs_dir(chapter).glob(run.job_usage(0, "*", "*").name):
        job_id, part = run.job_of_usage(path)
        if only is None or job_id in only:
            with logged(f"read {path}", files.DamagedError, TypeError):
                given = files.read_json(path) or {}
                held = Held(**{name: given[name] for name in Held._fields if name in given})
                found.setdefault(job_id, {})[part] = held
    return found


def launches_by_attempt(events: Iterable[ev.Event]) -> dict[tuple[int, int], ev.Launched]:
    """Return the resources that each attempt ran with: its launch, at its job's size."""
    found: dict[tuple[int, int], ev.Launched] = {}
    for launch, own in _launches(events):
        sized = cache(launch.sized)
        starts = (event for event in own if isinstance(event, ev.AttemptStarted))
        found |= {(start.trial, start.attempt): sized(start.size) for start in starts}
    return found


def seconds_of(start: ev.AttemptStarted, end: ev.AttemptEnded | None) -> float:
    return max(0.0, end.time - start.time) if end else 0.0


def samples(run: Layout, trial: TrialState) -> list[Sample]:
    """Return a trial's usage curves. Each attempt goes on where the one before ended."""
    found, before_s = [], 0.0
    for start, end in trial.counted:
        points = usage_curves.read(run.attempt_file(start.trial, start.attempt, "usage"))
        # The driver's clock may be a little ahead of the worker's.
        zero, seconds = min([start.time, *(point.time for point in points)]), 0.0
        for point in points:
            seconds = max(seconds, point.time - zero)
            found.append(Sample(start.attempt, before_s + seconds, point))
        # The end of an attempt that was lost is when that was noticed.
        before_s += max(seconds, seconds_of(start, end) if end and end.usage else 0)
    return found


def _launches(events: Iterable[ev.Event]) -> list[tuple[ev.Launched, list[ev.Event]]]:
    found: list[tuple[ev.Launched, list[ev.Event]]] = []
    for event in events:
        if isinstance(event, ev.Launched):
            found.append((event, []))
        elif found:
            found[-1][1].append(event)
    return found


def _bills_of(run: Layout, launch: ev.Launched, events: list[ev.Event]) -> Iterator[Bill]:
    if not launch.per_job:
        yield from (Bill(launch, "worker", held) for held in _by_attempts(launch, events))
    sizes = {e.job_id: e.size for e in events if isinstance(e, ev.JobSubmitted | ev.JobStarted)}
    roles = {e.job_id: e.role for e in events if isinstance(e, ev.JobSubmitted)}
    for job_id, parts in of_jobs(run, launch.chapter).items():
        sized, role = launch.sized(sizes.get(job_id, "")), roles.get(job_id, "worker")
        yield from (Bill(sized, role, held) for held in parts.values())


def _by_attempts(launch: ev.Launched, events: list[ev.Event]) -> Iterator[Held]:
    """The jobs of format 1 kept no count. Each was held at least from its first trial to its last."""
    starts = {(e.trial, e.attempt): e for e in events if isinstance(e, ev.AttemptStarted)}
    spans: dict[str, list[tuple[float, float]]] = {}
    for end in events:
        if isinstance(end, ev.AttemptEnded) and (start := starts.get((end.trial, end.attempt))):
            spans.setdefault(start.job_id, []).append((start.time, max(start.time, end.time)))
    for own in spans.values():
        if (seconds := own[-1][1] - own[0][0]) > 0:
            busy_share = min(1.0, sum(end - start for start, end in own) / seconds)
            yield Held(seconds, launch.cores * launch.ranks, launch.gpus * launch.ranks, busy_share)
