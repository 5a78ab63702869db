"""What a run's jobs have held. Each job counts for itself, by its own clock."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import files
from ..log import logged
from ..model import events as ev
from .layout import Layout


class Held(NamedTuple):
    seconds: float
    cores: float
    gpus: float
    busy_share: float  # of its workers' time, the part in trials


def write(path: Path, held: Held) -> None:
    with logged("record what this job holds", OSError):
        files.write_json(path, held._asdict())


def total(run: Layout) -> dict[str, float]:
    held = [one for launch in _launches(run) for one in _held_by(run, *launch)]
    core_s = sum(one.seconds * one.cores for one in held)
    busy_s = sum(one.seconds * one.cores * one.busy_share for one in held)
    return {
        "core_hours": core_s / 3600,
        "gpu_hours": sum(one.seconds * one.gpus for one in held) / 3600,
        "busy_share": busy_s / core_s if core_s else 0.0,
    }


def _launches(run: Layout) -> list[tuple[ev.Launched, list[ev.Event]]]:
    found: list[tuple[ev.Launched, list[ev.Event]]] = []
    for event in run.read_events():
        if isinstance(event, ev.Launched):
            found.append((event, []))
        elif found:
            found[-1][1].append(event)
    return found


def _held_by(run: Layout, launch: ev.Launched, events: list[ev.Event]) -> Iterator[Held]:
    if not launch.per_job:
        yield from _by_attempts(launch, events)
    for path in run.job_logs_dir(launch.chapter).glob(run.job_usage(0, "*", "*").name):
        with logged(f"read {path}", files.DamagedError, KeyError):
            given = files.read_json(path) or {}
            yield Held(*(given[name] for name in Held._fields))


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
